import numpy as np
import oracles
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from samples import random_split

from yolojax.data.records import box_areas
from yolojax.metrics.scoring import Rules, evaluate
from yolojax.metrics.tables import Detections, GroundTruth


def scores(detections, truths, *rules):
    return evaluate(detections, truths, "abcd", Rules(*rules)).overall


def pycocotools_evaluation(detections, truths):
    def annotations(table):
        for number, (image, box, label) in enumerate(zip(*table[:3], strict=True), start=1):
            x1, y1, x2, y2 = map(float, box)
            yield {
                "id": number,
                "image_id": int(image),
                "category_id": int(label),
                "bbox": [x1, y1, x2 - x1, y2 - y1],
            }

    def every(column):
        values = np.union1d(getattr(truths, column), getattr(detections, column))
        return [{"id": int(value)} for value in values]

    labelled = COCO()
    labelled.dataset = {
        "images": every("image"),
        "categories": every("labels"),
        "annotations": [
            each | {"area": area, "iscrowd": int(crowd)}
            for each, area, crowd in zip(
                annotations(truths), truths.areas, truths.crowd, strict=True
            )
        ],
    }
    labelled.createIndex()
    scored = zip(annotations(detections), detections.scores.tolist(), strict=True)
    found = labelled.loadRes([each | {"score": score} for each, score in scored])
    evaluation = COCOeval(labelled, found, "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("grid", [1e-3, 8])
@pytest.mark.parametrize("sizes", [(20, 80, 300), (2, 150, 900), (5, 3, 2)], ids=str)
def test_equals_pycocotools(seed, grid, sizes):
    detections, truths = random_split(seed, *sizes, grid)
    official = pycocotools_evaluation(detections, truths)
    wanted = [None if figure == -1 else figure for figure in official.stats]
    assert list(scores(detections, truths).values()) == pytest.approx(wanted, abs=1e-9)


def test_each_class_and_threshold_equals_pycocotools():
    detections, truths = random_split(0, 20, 80, 300, 1e-3)
    precision = pycocotools_evaluation(detections, truths).eval["precision"][:, :, :3, 0, -1]
    found = evaluate(detections, truths, "abcd", Rules())
    by_class = [each["AP"] for each in found.by_class.values()]
    assert by_class == pytest.approx([*precision.mean(axis=(0, 1)), None])
    assert list(found.by_threshold.values()) == pytest.approx(precision.mean(axis=(1, 2)))
    at_one = scores(detections, truths, "coco", "iou", 0.6)
    assert (at_one["AP"], at_one["AP50"]) == (pytest.approx(precision[2].mean()), None)


def test_giou_equals_pycocotools_given_that_overlap(monkeypatch):
    def overlaps(found, wanted, crowd):
        def xyxy(box):
            return *box[:2], box[0] + box[2], box[1] + box[3]

        pairs = [[(xyxy(f), xyxy(w), c) for w, c in zip(wanted, crowd, strict=True)] for f in found]
        values = [[oracles.coco_giou(*pair) for pair in row] for row in pairs]
        return np.array(values) if found and wanted else []

    detections, truths = random_split(1, 20, 80, 300, 1e-3)
    by_iou = pycocotools_evaluation(detections, truths).stats
    monkeypatch.setattr("pycocotools.cocoeval.maskUtils.iou", overlaps)
    wanted = pycocotools_evaluation(detections, truths).stats
    assert wanted[0] < by_iou[0]
    found = [
        -1 if each is None else each for each in scores(detections, truths, "coco", "giou").values()
    ]
    assert found == pytest.approx(wanted, abs=1e-9)


@pytest.mark.parametrize("measure", ["iou", "giou"])
@pytest.mark.parametrize("protocol", ["voc07", "voc12"])
@pytest.mark.parametrize("sizes", [(0, 20, 80, 300, 1e-3), (1, 2, 60, 200, 8)], ids=str)
def test_voc_equals_a_loop_over_the_detections(sizes, protocol, measure):
    detections, truths = random_split(*sizes)
    truths = truths._replace(difficult=truths.crowd, crowd=truths.difficult)
    wanted = [
        np.mean(
            [oracles.voc_ap(detections, truths, c, at / 100, measure, protocol) for c in range(3)]
        )
        for at in range(50, 100, 5)
    ]
    found = scores(detections, truths, protocol, measure)
    assert found == pytest.approx({"AP": np.mean(wanted), "AP50": wanted[0], "AP75": wanted[5]})


def one_image(truths, found, flag=None):
    """The first truth has the flag, and the detections fall in score."""
    truths, found = (np.array(each, np.float32).reshape(-1, 4) for each in (truths, found))
    zeros, first = np.zeros(len(truths), int), np.arange(len(truths)) == 0
    flags = (first & (flag == name) for name in ("difficult", "crowd"))
    labels = np.zeros(len(found), int)
    return (
        Detections(labels, found, labels, np.linspace(0.9, 0.8, len(found))),
        GroundTruth(zeros, truths, zeros, *flags, box_areas(truths)),
    )


LARGE, SMALL = (0, 0, 100, 100), (200, 200, 250, 250)


@pytest.mark.parametrize(
    ("protocol", "half"), [("coco", 51 / 101), ("voc07", 6 / 11), ("voc12", 0.5)]
)
def test_half_the_truths_found_depends_on_the_protocol_and_none_found_is_0(protocol, half):
    assert scores(*one_image([LARGE, SMALL], [LARGE]), protocol)["AP"] == pytest.approx(half)
    assert scores(*one_image([LARGE, SMALL], []), protocol)["AP"] == 0


@pytest.mark.parametrize("protocol", ["coco", "voc07", "voc12"])
def test_a_difficult_truth_is_neither_required_nor_a_source_of_false_positives(protocol):
    for found in ([LARGE, SMALL], [SMALL]):
        assert scores(*one_image([LARGE, SMALL], found, "difficult"), protocol)["AP"] == 1
    assert scores(*one_image([SMALL], [LARGE, SMALL]), protocol)["AP"] == 0.5


def test_a_crowd_absorbs_every_detection_inside_it():
    found = [(10, 10, 30, 30), (50, 50, 60, 60), SMALL]
    assert scores(*one_image([LARGE, SMALL], found, "crowd"))["AP"] == 1


def test_an_overlap_on_the_threshold_is_a_hit_for_coco_alone():
    half = one_image([LARGE], [(0, 0, 100, 50)])
    assert (scores(*half, "coco")["AP50"], scores(*half, "voc12")["AP50"]) == (1, 0)
