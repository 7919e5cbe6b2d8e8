"""Experiments that only count, time and score networks."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import read_results, write_timm

from yolojax.cli import main
from yolojax.data.class_folders import read_class_folders
from yolojax.errors import InputError
from yolojax.measuring.classifiers import accuracy, central_crop
from yolojax.models.classifier import read_classifier

STORED = Path(__file__).parent / "formats/2"


def write_classes(root, names, shape=(40, 60, 3)):
    rng = np.random.default_rng(0)
    for number, name in enumerate(names):
        (root / name).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(root / name / f"{number}.png"), rng.integers(0, 256, shape, np.uint8))
    return root


def write_classifier(folder, bias):
    """It ranks the classes by their bias, whatever the image."""
    layer = {"fc.weight": np.zeros((len(bias), 512), np.float32), "fc.bias": np.float32(bias)}
    return write_timm(folder, "resnet18", lambda tensors: tensors | layer)


def test_the_backbone_table_counts_times_and_scores(tmp_path):
    data = write_classes(tmp_path / "data/val", ["6", "6", "2", "1", "0"]).parent
    flags = ["--data", data, "--models", write_classifier(tmp_path, range(7)), "--size", 32]
    flags += ["--model.backbone", "darknet53", "--out", tmp_path / "out"]
    assert main(["run", "yolov3_backbones", *map(str, flags)]) == 0
    darknet, resnet = read_results(tmp_path / "out")
    assert (resnet["Network"], resnet["Top-1"], resnet["Top-5"]) == ("resnet18", "0.4", "0.6")
    assert (darknet["Parameters"], darknet["Top-1"]) == ("41609928", "")  # As Darknet's file has.
    assert float(darknet["FPS"]) * float(darknet["ms"]) == pytest.approx(1000)
    table = (tmp_path / "out/table.md").read_text(encoding="utf-8")
    assert "They do not reproduce table 2" in table
    assert "Published" not in table  # Those figures are of another size.


def test_a_tie_counts_against_the_right_class(tmp_path):
    folders = read_class_folders(write_classes(tmp_path / "data", ["0"]))
    classifier = read_classifier(write_classifier(tmp_path, np.zeros(7)))
    scores = accuracy(classifier, folders.pictures, folders.labels(None, 7), 32, print)
    assert scores == {"Top-1": 0, "Top-5": 0}


def test_the_crop_is_the_central_square(tmp_path):
    (picture,) = read_class_folders(write_classes(tmp_path, ["0"])).pictures
    assert_array_equal(central_crop(picture, 40), picture.pixels()[:, 10:50])


def test_folders_get_their_labels_from_numbers_synsets_or_a_list_and_never_by_a_guess(tmp_path):
    def labels(names, classes, order=None):
        root = write_classes(tmp_path / "-".join(names), names)
        folders = read_class_folders(root)
        return dict(zip(folders.folders, folders.labels(order, classes).tolist(), strict=True))

    assert labels(["10", "9"], 11) == {"10": 10, "9": 9}
    assert labels(["n02000000", "n01000000"], 2) == {"n02000000": 1, "n01000000": 0}
    assert labels(["cat", "dog"], 3, ["dog", "eel", "cat"]) == {"cat": 2, "dog": 0}
    for names, classes in ((["n02000000", "n01000000"], 3), (["cat", "dog"], 2)):
        with pytest.raises(InputError, match="--names"):
            labels(names, classes)
    with pytest.raises(InputError, match="none of the network's 11 classes"):
        labels(["11"], 11)
    with pytest.raises(InputError, match="a folder of images for each class"):
        read_class_folders(tmp_path / "11/11")


def test_the_speed_table_scores_a_run_as_eval_does(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))
    model, flags = "sweep/iou/seed-0", ["--size", "96", "--nms.max-detections", "300"]
    assert main(["eval", model, "--json", *flags]) == 0
    wanted = json.loads(capsys.readouterr().out)["AP50"]
    assert main(["run", "yolov3_speed", "--models", model, *flags]) == 0
    (row,) = read_results(out := Path("runs/yolov3_speed"))
    assert float(row["AP50"]) == wanted > 0
    assert "do not reproduce" in (out / "table.tex").read_text(encoding="utf-8")
    assert (out / "speed.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("yolov3_speed --seeds 2", "trains nothing"),
        ("yolov3_speed --steps 2", "no use for steps"),
        ("yolov3_speed --size 100", "multiple of 32"),
        ("yolov3_backbones --cfg a.cfg --models a.weights", "Leave --cfg out"),
        ("yolov3_speed --cfg a.cfg", "--models"),
        ("yolov3_speed --protocol voc07", "--models"),
        ("yolov3_backbones --data somewhere", "--models"),
        ("yolov3_speed --data somewhere", "--models"),
        ("quickstart --models a.weights", "trains its own"),
    ],
)
def test_a_flag_that_would_be_ignored_is_refused(arguments, complaint, tmp_path, capsys):
    assert main(["run", *arguments.split(), "--out", str(tmp_path / "out")]) == 2
    assert complaint in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
