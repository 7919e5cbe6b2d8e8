"""`eval`, `detect` and `export`, and the same from Python."""

import json
import re
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image
from samples import TINY, write_coco, write_voc

from yolojax import process
from yolojax.boxes import iou
from yolojax.cli import main
from yolojax.config import override
from yolojax.errors import InputError
from yolojax.inference import load
from yolojax.training.loop import train
from yolojax.training.run_folder import RunFolder


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_voc(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    changes = {"steps": 400, "size": 64, "model.width": 1 / 8, "augment.flip": 0, "data": str(data)}
    changes |= {"protocol": "voc07", "measure": "giou", "runtime.log_every": 100}
    out = tmp_path_factory.mktemp("run")
    train(override(TINY, changes), out, devices=jax.devices()[:1])
    return out


@pytest.fixture
def command(capsys, monkeypatch):
    monkeypatch.setattr(process, "tune_for_jax", lambda: None)

    def call(*arguments):
        status, printed = main(list(map(str, arguments))), capsys.readouterr()
        assert status in (0, 2)
        return printed.err if status else json.loads(printed.out or "null")

    return call


def headline(found):
    return {name: found[name] for name in ("AP", "AP50", "AP75")}


def test_eval_repeats_the_runs_own_score_and_so_does_score_on_its_files(
    run, data, command, tmp_path
):
    own = RunFolder(run).result()
    assert (str(own.rules), own.scores["AP50"] > 0.5) == (
        "VOC 11-point protocol matched by GIoU",
        True,
    )
    found = command("eval", run, "--out", tmp_path, "--json")
    assert (headline(found), found["protocol"]) == (pytest.approx(own.scores), "voc07")
    for detections in ("detections.json", "comp4"):
        flags = "--protocol", "voc07", "--measure", "giou", "--json"
        again = command("score", "--data", data, "--detections", tmp_path / detections, *flags)
        assert again["by_class"] == found["by_class"]


def test_another_nms_or_format_needs_no_training(run, pets, command, tmp_path):
    before = {file: file.read_bytes() for file in run.rglob("*") if file.is_file()}
    coco, counts = write_coco(tmp_path / "coco", pets), []
    for method in ("greedy", "soft"):
        flags = "--nms.method", method, "--protocol", "coco", "--out", tmp_path / "out", "--json"
        found = command("eval", run, "--data", coco, *flags)
        assert (found["nms"]["method"], found["AR100"] > 0.2) == (method, True)
        written = json.loads((tmp_path / "out/detections.json").read_text())
        assert {each["category_id"] for each in written} == {13, 90}
        counts.append(len(written))
    assert counts[0] < counts[1]
    assert {file: file.read_bytes() for file in run.rglob("*") if file.is_file()} == before


def test_an_unlabelled_split_gets_files_and_no_score(run, data, command, tmp_path):
    root = shutil.copytree(data, tmp_path / "data")
    for file in root.glob("Annotations/val*"):
        file.unlink()
    assert "no labelled objects" in command("eval", run, "--data", root)
    assert "AP" not in command("eval", run, "--data", root, "--out", tmp_path / "out", "--json")
    assert "val0 " in (tmp_path / "out/comp4/comp4_det_val_dog.txt").read_text()


def test_a_copy_of_the_data_is_scored_on_the_runs_own_split(command, tmp_path):
    root = write_voc(tmp_path / "data")
    (root / "ImageSets/Main/test.txt").write_text("val0\nval1")
    (root / "ImageSets/Main/val.txt").write_text("val2\nval3\nval4")
    changes = {"data": str(root), "train_split": "trainval", "eval_split": "test"}
    train(override(TINY, changes), tmp_path / "run", devices=jax.devices()[:1])
    flags = "eval", tmp_path / "run", "--data", root.rename(tmp_path / "moved"), "--json"
    assert command(*flags)["split"] == "test"
    assert "trained on the split 'trainval'" in command(*flags, "--split", "val")["notes"][0]


def test_a_held_out_split_is_never_drawn_again_from_other_images(command, tmp_path):
    root, run = write_voc(tmp_path / "data"), tmp_path / "run"
    shutil.rmtree(root / "ImageSets")
    train(override(TINY, {"data": str(root)}), run, devices=jax.devices()[:1])
    assert command("eval", run, "--json")["images"] == 3
    assert command("eval", run, "--split", "train", "--json")["images"] == 10
    assert "could have images that the run trained on" in command("eval", run, "--holdout-seed", 1)
    (root / "Annotations/train0.xml").unlink()
    assert "could have images that the run trained on" in command("eval", run)


def test_an_export_detects_what_its_run_does(run, data, command, tmp_path):
    command("export", run, "--out", tmp_path / "v1.2.weights")
    image = data / "JPEGImages/train0.png"
    wanted, found = (
        load(model).detect(image).detections for model in (run, tmp_path / "v1.2.weights")
    )
    assert [each.label for each in found] == [each.label for each in wanted] != []
    assert [each.box for each in found] == [pytest.approx(each.box, abs=1e-3) for each in wanted]
    assert "exists already" in command("export", run, "--out", tmp_path / "v1.2.weights")
    assert "Name one with --data" in command("eval", tmp_path / "v1.2.weights")
    (tmp_path / "v1.2.names").write_text("cat")
    assert "has 1 names" in command("detect", tmp_path / "v1.2.weights", image)


def test_detect_finds_the_objects_and_touches_no_original(run, data, pets, command, tmp_path):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        shutil.copy(data / "JPEGImages/train0.png", tmp_path / folder / "same.png")
    named = tmp_path / "b/../a/same.png", tmp_path
    for _ in range(2):  # The second time, the drawings lie among the images.
        found = command("detect", run, *named, "--out", tmp_path, "--json")["detections"]
        assert [Path(each["image"]).parent.name for each in found] == list("aabb")
    boxes = [each["box"] for each in sorted(found[:2], key=lambda each: each["label"])]
    assert iou(np.array(boxes), pets.splits["train"][0].boxes).min() > 0.6
    assert (tmp_path / "a/same.png").read_bytes() == (data / "JPEGImages/train0.png").read_bytes()
    drawn, plain = (
        np.asarray(Image.open(tmp_path / "b" / name)) for name in ("same.boxes.png", "same.png")
    )
    assert 0.02 < (drawn != plain).any(axis=2).mean() < 0.6


def test_the_manuals_three_lines_run_and_an_array_is_like_its_file(
    run, data, tmp_path, monkeypatch
):
    page = (Path(__file__).parents[1] / "docs/python.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(run, "runs/bccd")
    Image.open(data / "JPEGImages/train0.png").save("cells.png")
    names = {}
    exec(re.search(r"```python\n(from yolojax.inference.*?)```", page, re.DOTALL)[1], names)
    assert Path("cells.boxes.png").exists()

    detector, pixels = load(run), np.asarray(Image.open("cells.png"))
    assert detector.detect(pixels).detections == names["found"].detections != []
    assert detector.detect(pixels, min_score=0.99999).detections == []
    eager = load(run, settings={"nms.score_threshold": 1e-4, "nms.max_detections": 3}).detect(
        pixels
    )
    assert (len(eager.detections), eager.truncated, names["found"].truncated) == (3, True, False)
    with pytest.raises(InputError, match="uint8 RGB"):
        detector.detect(pixels / 255)
    with pytest.raises(InputError, match="Only size and nms"):
        load(run, settings={"model.width": 1})


@pytest.mark.usefixtures("optimised")
def test_a_real_detector_finds_what_opencv_does(shared, command, tmp_path):
    folder = shared / "data/darknet"
    model = folder / "yolo-fastest.weights", "--names", folder / "voc.names"
    images = folder / "dog.jpg", folder / "person.jpg"
    found = command("detect", model[0], *images, *model[1:], "--out", tmp_path, "--json")
    wanted = [
        ("bicycle", 0.995, 149.9, 118.0, 565.9, 502.9),
        ("car", 0.620, 478.2, 66.6, 701.7, 179.0),
        ("person", 0.999, 197.7, 99.1, 267.0, 354.6),
        ("sheep", 0.997, 402.5, 143.6, 607.0, 323.1),
        ("dog", 0.915, 70.2, 263.4, 204.6, 346.9),
    ]
    assert found["detections"] == [
        {
            "image": str(images[number > 1]),
            "label": label,
            "score": pytest.approx(score, abs=2e-3),
            "box": pytest.approx(box, abs=0.2),
        }
        for number, (label, score, *box) in enumerate(wanted)
    ]

    data = "--data", shared / "data/voc2007_small", "--split", "val", "--json"
    eleven = command("eval", *model, *data, "--protocol", "voc07", "--out", tmp_path / "eval")
    every = command("score", *data, "--protocol", "voc12", "--detections", tmp_path / "eval")
    assert [eleven["AP50"], every["AP50"]] == pytest.approx([0.643, 0.658], abs=2e-3)
