import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from samples import random_boxes

from yolojax.metrics.coco import coco_scores
from yolojax.metrics.tables import Detections, GroundTruth


def pycocotools_scores(detections, truths):
    def annotations(table):
        for number, (image, box, label) in enumerate(zip(*table[:3], strict=True), start=1):
            x1, y1, x2, y2 = map(float, box)
            yield {
                "id": number,
                "image_id": int(image),
                "category_id": int(label),
                "bbox": [x1, y1, x2 - x1, y2 - y1],
                "area": (x2 - x1) * (y2 - y1),
                "iscrowd": 0,
            }

    def every(column):
        values = np.union1d(getattr(truths, column), getattr(detections, column))
        return [{"id": int(value)} for value in values]

    labelled = COCO()
    labelled.dataset = {
        "images": every("image"),
        "categories": every("labels"),
        "annotations": list(annotations(truths)),
    }
    labelled.createIndex()
    scored = zip(annotations(detections), detections.scores.tolist(), strict=True)
    found = labelled.loadRes([each | {"score": score} for each, score in scored])
    evaluation = COCOeval(labelled, found, "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return [None if figure == -1 else figure for figure in evaluation.stats[:6]]


def random_split(seed, images, objects, guesses, grid):
    """A coarse `grid` gives tied overlaps, and overlaps and areas exactly on a limit."""
    rng = np.random.default_rng(seed)
    boxes = random_boxes(rng, objects, side=200, smallest=17, largest=rng.choice([60, 150]))
    image, labels = rng.integers(images, size=objects), rng.integers(3, size=objects)
    source = rng.integers(objects, size=guesses)
    near = np.sort((boxes[source] + rng.normal(0, 5, (guesses, 4))).reshape(-1, 2, 2), axis=1)
    boxes, near = (
        np.float32(np.round(each.reshape(-1, 4) / grid) * grid) for each in (boxes, near)
    )
    guessed = np.where(rng.random(guesses) < 0.8, labels[source], rng.integers(4, size=guesses))
    where = np.where(
        rng.random(guesses) < 0.9, image[source], rng.integers(images + 2, size=guesses)
    )
    return (
        Detections(where, near, guessed, rng.random(guesses).round(2)),
        GroundTruth(image, boxes, labels, np.zeros(objects, bool)),
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("grid", [1e-3, 8])
@pytest.mark.parametrize("sizes", [(20, 80, 300), (2, 150, 900), (5, 3, 2)], ids=str)
def test_equals_pycocotools(seed, grid, sizes):
    detections, truths = random_split(seed, *sizes, grid)
    wanted = pycocotools_scores(detections, truths)
    assert list(coco_scores(detections, truths).values()) == pytest.approx(wanted, abs=1e-9)


def test_equals_pycocotools_on_real_detections(shared):
    def columns(records):
        image, box, label = (
            [each[k] for each in records] for k in ("image_id", "bbox", "category_id")
        )
        corners = np.array(box, np.float32).reshape(-1, 2, 2).cumsum(axis=1).reshape(-1, 4)
        return np.array(image), corners, np.array(label)

    folder = shared / "data/coco_val2014_100"
    labels = json.loads((folder / "instances_val2014_100.json").read_text())["annotations"]
    found = json.loads((folder / "instances_val2014_fakebbox100_results.json").read_text())
    truths = GroundTruth(*columns(labels), np.zeros(len(labels), bool))
    detections = Detections(*columns(found), np.array([each["score"] for each in found]))
    wanted = pycocotools_scores(detections, truths)
    assert list(coco_scores(detections, truths).values()) == pytest.approx(wanted, abs=1e-9)


BOXES = np.array([(0, 0, 100, 100), (200, 200, 250, 250)], np.float32)
ZEROS = np.zeros(2, int)


def test_half_the_truths_found_is_51_of_101_and_none_found_is_0():
    truths = GroundTruth(ZEROS, BOXES, ZEROS, np.zeros(2, bool))
    for count, wanted in ((1, 51 / 101), (0, 0)):
        found = Detections(ZEROS[:count], BOXES[:count], ZEROS[:count], np.ones(count))
        scores = coco_scores(found, truths)
        assert (scores["AP"], scores["APs"]) == (pytest.approx(wanted), None)


def test_a_difficult_truth_is_neither_required_nor_a_source_of_false_positives():
    truths = GroundTruth(ZEROS, BOXES, ZEROS, np.array([True, False]))
    both = Detections(ZEROS, BOXES, ZEROS, np.array([0.9, 0.8]))
    assert coco_scores(both, truths)["AP"] == 1
    assert coco_scores(Detections(*(column[1:] for column in both)), truths)["AP"] == 1
