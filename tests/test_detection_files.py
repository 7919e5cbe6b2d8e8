"""`score`, and the two formats of detections."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import coco_labels, read, voc_object, voc_xml, write_coco, write_voc, write_yolo

from yolojax.cli import main
from yolojax.errors import InputError
from yolojax.metrics.detection_files import EvaluationFolder, read_detections
from yolojax.metrics.identities import Identities
from yolojax.metrics.relabelling import Relabelling
from yolojax.metrics.tables import Detections, ground_truth


@pytest.fixture
def score(capsys):
    def run(data, detections, *flags):
        arguments = "score", "--data", data, "--detections", detections, "--json", *flags
        status, printed = main(list(map(str, arguments))), capsys.readouterr()
        assert status in (0, 2)
        return printed.err if status else json.loads(printed.out)

    return run


def saved(folder, content):
    (folder / "found.json").write_text(json.dumps(content))
    return folder / "found.json"


@pytest.fixture
def exact(pets):
    return [each | {"score": 0.9} for each in coco_labels(pets.splits["val"])["annotations"]]


def test_ids_from_0_and_an_empty_list_need_no_images(tmp_path, pets, score, exact):
    root = write_coco(tmp_path / "coco", pets)
    shutil.rmtree(root / "val2017")
    found = score(root, saved(tmp_path, exact))
    assert (found["AP"], found["AR1"], found["protocol"], found["split"]) == (1, 1, "coco", "val")
    assert score(root, saved(tmp_path, []), "--protocol", "voc07")["AP"] == 0


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"image_id": 1}, "1 images, such as 1, that are not in the split 'val'"),
        ({"category_id": 1}, "category_id 1, which is not in the dataset's ids, 13, 90"),
        ({"bbox": [5, 5, -2, 2]}, "result [3] has a box of negative size"),
        ({"score": "nan"}, "result [3] has a number that is not finite"),
        ({"score": None}, "[3].score"),
    ],
)
def test_detections_that_are_not_the_datasets_are_refused(
    tmp_path, pets, score, exact, change, complaint
):
    exact[3] |= change
    assert complaint in score(write_coco(tmp_path / "coco", pets), saved(tmp_path, exact))


def test_a_file_with_its_own_tables_is_joined_by_name_not_by_id(tmp_path, pets, score):
    own = coco_labels(pets.splits["val"][::-1])  # The same ids, for other images.
    own["annotations"] = [each | {"score": 0.9} for each in own["annotations"]]
    for root in (write_coco(tmp_path / "coco", pets), write_voc(tmp_path / "voc")):
        assert score(root, saved(tmp_path, own))["AP"] == 1
    own["categories"][0]["name"] = "wolf"
    assert "the class 'wolf', which the dataset does not" in score(root, saved(tmp_path, own))


def test_ids_that_may_count_from_1_are_never_guessed(tmp_path, pets, score, exact):
    cats = [each | {"image_id": f"val{n}", "category_id": 1} for n, each in enumerate(exact[::2])]
    root, file = write_yolo(tmp_path / "yolo", pets), saved(tmp_path, cats)
    assert "may count from 1" in score(root, file)
    assert score(root, file, "--first-class", 0)["AP"] == 0
    for labels in (root, write_voc(tmp_path / "voc")):
        assert score(labels, file, "--first-class", 1)["by_class"]["cat"]["AP"] == 1


@pytest.mark.parametrize(
    ("folders", "is_joined"),
    [
        (["/x/images/valid"] * 2, True),
        (["C:\\train\\x\\y\\images"] * 2, True),
        (["images/train"] * 2, False),
        (["day", "night"], False),
    ],
)
def test_a_name_from_another_folder_is_another_image(
    tmp_path, pets, score, exact, folders, is_joined
):
    found = [
        each | {"file_name": f"{own}/val0.png"} for each, own in zip(exact, folders, strict=False)
    ]
    outcome = score(write_coco(tmp_path / "coco", pets), saved(tmp_path, found))
    assert outcome["AP"] > 0 if is_joined else "not in the split 'val'" in outcome


def test_bare_category_ids_mean_nothing_to_voc_labels(tmp_path, score):
    found = [{"image_id": "val0", "category_id": 1, "bbox": [1, 1, 9, 9], "score": 1}]
    assert "have only names" in score(write_voc(tmp_path / "voc"), saved(tmp_path, found))


def test_vocs_extra_pixel_is_counted_once(tmp_path, score):
    root = write_voc(tmp_path / "voc", train=1, val=1)
    (root / "Annotations/val0.xml").write_text(voc_xml(voc_object("cat", (1, 1, 6, 6))))
    shutil.rmtree(root / "JPEGImages")
    (tmp_path / "found").mkdir()
    (tmp_path / "found/comp4_1a2b_det_test_cat.txt").write_text("\ufeffval0\t0.9 1 1 6 3.4\r\n\r\n")
    (tmp_path / "found/dog.txt").write_text("val0.jpg 0.5 1 1 6 6")  # Only `train` has dogs.
    flags = "--protocol", "voc12", "--threshold"
    assert score(root, tmp_path / "found", *flags, 0.566)["AP"] == 1
    assert score(root, tmp_path / "found", *flags, 0.567)["AP"] == 0

    (tmp_path / "found/dog.txt").write_text("val0 0.5 1 1 6")
    assert "dog.txt, line 1" in score(root, tmp_path / "found")
    (tmp_path / "found/dog.txt").rename(tmp_path / "found/cat.txt")
    assert "for the same class" in score(root, tmp_path / "found")


@pytest.mark.parametrize("kind", ["voc", "coco", "yolo"])
def test_what_is_written_reads_back_in_both_formats(tmp_path, pets, kind):
    writer = {"voc": lambda root, _: write_voc(root), "coco": write_coco, "yolo": write_yolo}[kind]
    known = Identities(read(writer(tmp_path / "data", pets), "val"), "val")
    truths, rng = ground_truth(known.examples), np.random.default_rng(0)
    boxes, scores = truths.boxes + rng.random((10, 4), np.float32), rng.random(10, np.float32)
    written = Detections(truths.image, boxes, truths.labels, scores)
    folder = EvaluationFolder(tmp_path / "out")
    folder.write(written, known, {})

    for path in (folder.coco_file, folder.comp4, folder.path):
        back = read_detections(path, known)
        back = back.take(np.lexsort((back.labels, back.image)))
        assert_array_equal([back.image, back.labels], [written.image, written.labels])
        assert_allclose(back.boxes, boxes, atol=1e-6)
        assert_array_equal(back.scores.astype(np.float32), scores)
    last = json.loads(folder.coco_file.read_text())[-1]
    ids = {"voc": ("val4", 2), "coco": (28, 90), "yolo": ("val4", 1)}
    assert (last["image_id"], last["category_id"]) == ids[kind]
    first_line = (folder.comp4 / "comp4_det_val_cat.txt").read_text().split("\n")[0].split()
    assert_allclose(list(map(float, first_line[2:])), boxes[0] + (1, 1, 0, 0), atol=1e-5)


def test_a_class_name_is_never_a_path_and_other_work_is_never_replaced(tmp_path, pets):
    root = write_yolo(tmp_path / "data", pets)
    (root / "data.yaml").write_text("val: images/val\nnames: ['../../a_b', 'c%20 d']")
    known = Identities(read(root, "val"), "val")
    truths = ground_truth(known.examples)
    folder = EvaluationFolder(tmp_path / "out")
    folder.write(Detections(*truths[:3], np.ones(10)), known, {})
    assert len(list(folder.comp4.iterdir())) == 2
    assert np.bincount(read_detections(folder.comp4, known).labels).tolist() == [5, 5]
    folder.record_file.unlink()
    with pytest.raises(InputError, match="could destroy other work"):
        EvaluationFolder(folder.path)


def test_a_models_classes_meet_the_datasets_by_name(pets):
    found = Detections(np.arange(3), np.zeros((3, 4)), np.arange(3), np.ones(3))
    relabel = Relabelling(["Dog", "yak", "cat"], pets, "val")
    assert (relabel(found).image.tolist(), relabel(found).labels.tolist()) == ([0, 2], [1, 0])
    assert relabel.dataset.notes == ("Classes that the dataset lacks, left out: 'yak'",)
    assert "score 0: 'dog'" in Relabelling(["cat"], pets, "val").dataset.notes[0]
    with pytest.raises(InputError, match=r"'hound' are not in the dataset.*'dog' are not in"):
        Relabelling(["cat", "hound"], pets, "val")


def test_the_twelve_official_figures(shared, score):
    folder = shared / "data/coco_val2014_100"
    found = score(folder, folder / "instances_val2014_fakebbox100_results.json")
    wanted = [0.504581, 0.696973, 0.572982, 0.585626, 0.519400, 0.501398]
    wanted += [0.386813, 0.593680, 0.595353, 0.639811, 0.566421, 0.564291]
    assert list(found.values())[:12] == pytest.approx(wanted, abs=1e-6)


def test_real_detections_with_their_own_ids_score_alike_against_each_set_of_labels(shared, score):
    root = shared / "data/voc2012_100"
    found = [
        score(root / "gts" / labels, root / "dets/coco_format/coco_dets.json")["AP50"]
        for labels in ("coco_format_v1", "coco_format_v2", "yolo_format")
    ]
    assert found[0] > 0.5
    assert found == pytest.approx([found[0]] * 3, abs=1e-4)
