"""Every shipped experiment, end to end at toy size; and the scripts that prepare their data."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from samples import (
    TINY_FLAGS,
    launch,
    read,
    read_results,
    voc_object,
    voc_xml,
    write_coco,
    write_timm,
    write_voc,
)

from yolojax.cli import main
from yolojax.studies.experiment_files import load_experiment, shipped_experiments

SCRIPTS = Path(__file__).parents[1] / "experiments/data"
ELSEWHERE = ("quickstart", "box_losses", "yolov3_speed", "yolov3_backbones")
"""test_commands and test_measuring run these."""
REDUCED = sorted(shipped_experiments().keys() - {*ELSEWHERE, "giou_voc", "pretrained_losses"})


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_voc(tmp_path_factory.mktemp("data"))


def run(name, data, out, *flags):
    """One worker compiles each step only once."""
    done = launch("run", name, "--data", data, "--out", out, "--seeds", 1, "--workers", 1, *flags)
    assert done.returncode == 0, done.stderr
    assert {row["status"] for row in read_results(out)} == {"finished"}
    return (out / "table.md").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("name", REDUCED)
def test_a_reduced_experiment_runs_all_its_rows_and_poses_as_no_reproduction(name, data, tmp_path):
    table = run(name, data, tmp_path, "--reduced", *TINY_FLAGS, "--augment.sizes")
    assert "Reduced scale: this is not a reproduction" in table
    assert "Published" not in table
    rows = load_experiment(name).overridden({"size": 32, "augment.sizes": ()}).rows()
    assert [row["variant"] for row in read_results(tmp_path)] == [row.name for row in rows]


@pytest.mark.slow
def test_a_papers_own_protocol_runs_and_reports_beside_its_figures(data, tmp_path):
    smaller = (
        "--train-split train --eval-split val --micro-batches 1 --model.batch-norm-group 0 "
        "--optimizer.name adamw --model.batch-norm-momentum 0.9 --augment.sizes --model.pretrained="
    )
    table = run("giou_voc", data, tmp_path, *smaller.split(), *TINY_FLAGS)
    assert "Not a reproduction of YOLOv3's Pascal VOC table" in table
    row = next(line for line in table.splitlines() if "giou" in line and "| 0.25 |" in line)
    assert row.split(" | ")[5::2] == ["0.477", "0.469", "0.513", "0.499 |"]
    assert main(["report", str(tmp_path)]) == 0
    assert "& 0.499" in (tmp_path / "report/tables.tex").read_text(encoding="utf-8")
    assert (tmp_path / "report/thresholds.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_the_pretrained_study_tunes_trains_and_rescores(data, tmp_path):
    flags = "--model.pretrained", write_timm(tmp_path, "resnet18"), "--weights", 1, 9
    table = run("pretrained_losses", data, tmp_path / "out", *flags, *TINY_FLAGS, "--steps", 2)
    assert len(read_results(tmp_path / "out/_tuning")) == 10
    assert "These differ only in scoring: ciou; ciou with DIoU-NMS." in table


def test_the_coco_script_splits_off_the_listed_images(pets, tmp_path):
    coco = write_coco(tmp_path / "coco", pets)
    for path in list(coco.rglob("*2017*")):
        path.rename(str(path.with_name(path.name.replace("2017", "2014"))))
    (tmp_path / "5k.txt").write_bytes(b"/data/val2014/val3.png\r\n\r\n./val2014/val1.png\r\n")
    split = runpy.run_path(SCRIPTS / "coco_5k.py")["main"]
    split(coco, tmp_path / "5k.txt", tmp_path / "out")
    config = load_experiment("giou_coco").base
    train, scored = read(tmp_path / "out", config.train_split, config.eval_split).splits.values()
    assert [(each.name, len(each.boxes)) for each in scored] == [("val1", 2), ("val3", 2)]
    assert [each.name for each in train if "val" in each.name] == ["val0", "val2", "val4"]
    assert len(train) == 11

    (tmp_path / "5k.txt").write_text("val9.png\n")
    with pytest.raises(SystemExit, match="val9"):
        split(coco, tmp_path / "5k.txt", tmp_path / "other")


def test_the_subset_script_shrinks_images_and_boxes_alike(tmp_path):
    voc = write_voc(tmp_path / "voc")
    for file in list((voc / "JPEGImages").iterdir()):
        Image.new("RGB", (640, 400)).save(file.with_suffix(".jpg"))
        labels = voc_xml(voc_object(box=(101, 41, 640, 300)), size=(640, 400))
        (voc / f"Annotations/{file.stem}.xml").write_text(labels)
    runpy.run_path(SCRIPTS / "voc2007_subset.py")["main"](voc, tmp_path / "out", scored=3)
    train, val = read(tmp_path / "out", "train", "val").splits.values()
    assert (len(train), len(val), val[0].picture.pixels().shape) == (8, 3, (200, 320, 3))
    assert_allclose(val[0].boxes, np.array([[100, 40, 640, 300]]) / 2)
