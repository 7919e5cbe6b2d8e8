"""Finding a dataset's parts: never a neighbour's, never another split's, and none left unseen."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from samples import (
    coco_labels,
    contents,
    copy_images,
    read,
    write_coco,
    write_voc,
    write_yolo,
    write_yolo_labels,
)

from yolojax.cli import main
from yolojax.config import Source
from yolojax.data import cache
from yolojax.data.fitness import open_for_training
from yolojax.data.sources import StoredDataset
from yolojax.errors import InputError

NAMES = "names: [cat, dog]\n"


def split_names(root):
    return StoredDataset(Source(str(root))).split_names


def roboflow(
    root, pets, text="train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
):
    for split, folder in (("train", root / "train"), ("val", root / "valid")):
        copy_images(pets.splits[split], folder / "images")
        write_yolo_labels(pets.splits[split], folder / "labels")
    (root / "data.yaml").write_text(text + NAMES)
    return root


def test_a_copy_reads_its_own_files_and_not_the_originals(tmp_path, pets):
    stale = "".join(f"{k}: /content/pets/{k}/images\n" for k in ("train", "valid", "test"))
    original = roboflow(tmp_path / "pets", pets, stale)
    copy = shutil.copytree(original, tmp_path / "pets-fixed")
    shutil.copytree(original / "valid", original / "test")
    assert Path(read(copy, "val").splits["val"][0].picture.place).is_relative_to(copy)
    assert split_names(copy) == ["train", "val"]


def test_a_path_that_fits_two_datasets_is_refused(tmp_path, pets):
    inner = roboflow(roboflow(tmp_path, pets) / "second", pets)
    with pytest.raises(InputError, match=r"its own folder has .* write train/images"):
        read(inner, "val")


@pytest.mark.parametrize("path", ["pets", "/content/pets", "../pets"])
def test_an_index_may_lie_in_a_folder_beside_its_data(tmp_path, pets, path):
    write_yolo(tmp_path / "pets", pets)
    (tmp_path / "cfg").mkdir()
    (tmp_path / "cfg/a.yaml").write_text(
        f"path: {path}\ntrain: images/train\nval: images/val\n{NAMES}"
    )
    assert contents(read(tmp_path / "cfg/a.yaml", "train", "val")) == contents(pets)


@pytest.mark.parametrize("val", ["../valid/images", "~", "[]", "null"])
def test_a_split_that_is_not_there_is_not_the_training_images(tmp_path, pets, val):
    copy_images(pets.splits["train"], tmp_path / "images")
    write_yolo_labels(pets.splits["train"], tmp_path / "labels")
    (tmp_path / "data.yaml").write_text(f"train: images\nval: {val}\ntest: ../test/images\n{NAMES}")
    assert split_names(tmp_path) == ["train"]
    assert "are held out" in read(tmp_path, "val").notes[0]


@pytest.mark.parametrize("folder", ["test/images", "extra/images"])
def test_unlabelled_images_do_not_take_the_labels_of_their_namesakes(tmp_path, pets, folder):
    for images in ("images", folder):
        copy_images(pets.splits["train"], tmp_path / images)
    write_yolo_labels(pets.splits["train"], tmp_path / "labels")
    (tmp_path / "data.yaml").write_text(f"train: images\ntest: {folder}\n{NAMES}")
    assert not any(len(each.boxes) for each in read(tmp_path, "test").splits["test"])


def test_images_in_split_folders_go_with_their_own_split(tmp_path, pets):
    root, images = write_coco(tmp_path / "coco", pets), tmp_path / "elsewhere"
    copy_images(pets.splits["val"], images / "train")
    with pytest.raises(InputError, match="no such image"):
        read(root, "val", images=str(images))
    copy_images(pets.splits["val"], images / "valid")
    example = read(root, "val", images=str(images)).splits["val"][0]
    assert example.picture.place == str(images / "valid/val0.png")


@pytest.mark.parametrize(
    ("labels", "images"),
    [("annotations/{}.json", "{}/images"), ("{}/labels.json", "{}/data")],
)
def test_other_layouts_of_coco_files(tmp_path, pets, labels, images):
    for split, examples in pets.splits.items():
        copy_images(examples, tmp_path / images.format(split))
        (file := tmp_path / labels.format(split)).parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(coco_labels(examples)))
    assert contents(read(tmp_path, "train", "val")) == contents(pets)


def test_a_folder_above_the_dataset_does_not_name_its_split(tmp_path, pets):
    (root := tmp_path / "test/pets").mkdir(parents=True)
    (root / "labels.json").write_text(json.dumps(coco_labels(pets.splits["train"])))
    assert split_names(root) == ["train"]


@pytest.mark.parametrize("kind", ["voc", "yolo"])
def test_lists_beside_a_flat_folder_are_its_splits(tmp_path, pets, kind):
    write_voc(tmp_path)
    for split, examples in pets.splits.items():
        (tmp_path / f"{split}.txt").write_text(
            "".join(f"./JPEGImages/{e.name}.png\n" for e in examples)
        )
        write_yolo_labels(examples, tmp_path / "labels")
    shutil.rmtree(tmp_path / "ImageSets")
    (tmp_path / "classes.txt").write_text("cat\ndog")
    assert contents(read(tmp_path, "train", "val", format=kind)) == contents(pets)


@pytest.mark.parametrize(
    ("first", "second", "wanted"),
    [
        (".", "test", {"train": 8, "test": 5}),
        ("train", "eval", {"train": 8, "eval": 5}),
        ("train", ".", {"train": 8, "unsplit": 5}),
        ("annotations", "annotations/batch2", {"train": 13}),
        ("annotations/train", "annotations/later", {"train": 8, "later": 5}),
    ],
)
def test_no_xml_file_goes_unseen(tmp_path, first, second, wanted):
    source, root = write_voc(tmp_path / "source"), tmp_path / "new/pets"
    for split, folder in (("train", root / first), ("val", root / second)):
        folder.mkdir(parents=True, exist_ok=True)
        for file in source.glob(f"Annotations/{split}*"):
            shutil.copy(file, folder)
    shutil.copytree(source / "JPEGImages", root / "images")
    assert {k: len(v) for k, v in read(root, *split_names(root)).splits.items()} == wanted


def test_cvats_export_with_subfolders(tmp_path, pets):
    write_voc(tmp_path)
    shutil.rmtree(lists := tmp_path / "ImageSets/Main")
    for kind, suffix in (("Annotations", "xml"), ("JPEGImages", "png")):
        for folder, name in (("day", "train0"), ("night", "val0")):
            (tmp_path / kind / folder).mkdir()
            (tmp_path / kind / f"{name}.{suffix}").rename(tmp_path / kind / folder / f"0.{suffix}")
    lists.mkdir()
    (lists / "default.txt").write_text("night/0\nday/0\n")
    wanted = [
        ("day/0", *contents(pets)["train"][0][1:]),
        ("night/0", *contents(pets)["val"][0][1:]),
    ]
    assert contents(read(tmp_path, "train"))["train"] == wanted


def test_names_that_look_like_files_or_class_lists_are_names(tmp_path, pets):
    write_voc(tmp_path)
    for old, new in (("val0", "a 1"), ("val1", "a 1.png")):
        for kind, suffix in (("Annotations", "xml"), ("JPEGImages", "png")):
            (tmp_path / kind / f"{old}.{suffix}").rename(tmp_path / kind / f"{new}.{suffix}")
    (tmp_path / "ImageSets/Main/my_val.txt").write_text("a 1\na 1.png\n")
    (tmp_path / "ImageSets/Main/test.txt").write_text("")
    assert split_names(tmp_path) == ["train", "val", "my_val"]
    found = contents(read(tmp_path, "my_val"))["my_val"]
    assert [each[1:] for each in found] == [each[1:] for each in contents(pets)["val"][:2]]


def test_a_devkit_below_does_not_replace_the_dataset_that_was_named(tmp_path, pets):
    write_voc(write_yolo(tmp_path, pets) / "old/VOC2007")
    with pytest.raises(InputError, match=r"--format voc\|yolo"):
        read(tmp_path, "val")
    write_yolo((tmp_path / "old").rename(tmp_path / "VOCdevkit"), pets)
    assert read(tmp_path / "VOCdevkit", "val").format == "voc"


def test_one_file_in_both_splits_is_refused_however_it_is_spelt(tmp_path, pets, monkeypatch):
    monkeypatch.chdir(write_yolo(tmp_path, pets))
    Path("val.txt").write_text(f"{tmp_path}/images/val/../train/train0.png")
    Path("data.yaml").write_text(f"train: images/train\nval: val.txt\n{NAMES}")
    with pytest.raises(InputError, match="are in both"):
        open_for_training(Source("."), "val")


def test_the_contact_sheet_and_a_link_in_a_circle_add_no_image(tmp_path, pets, monkeypatch):
    copy_images(pets.splits["train"], tmp_path)
    write_yolo_labels(pets.splits["train"], tmp_path)
    (tmp_path / "classes.txt").write_text("cat\ndog")
    (tmp_path / "again").symlink_to(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert main(["data", "."]) == 0
    assert contents(read(".", "train"))["train"] == contents(pets)["train"]


def test_a_link_to_nothing_in_a_large_split_is_named(tmp_path, pets, monkeypatch):
    monkeypatch.setattr(cache, "LARGE", 3)
    (write_yolo(tmp_path, pets) / "images/val/gone.png").symlink_to("nowhere.png")
    with pytest.raises(InputError, match=r"gone\.png cannot be read"):
        read(tmp_path, "val")


def test_a_reader_that_stops_early_causes_no_traceback(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, Path(__file__).parents[1] / "launch.py", "data", write_voc(tmp_path)]
    ended = subprocess.run(
        [*command, "--labels-only", "--json"], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (ended.returncode, b"Traceback" in ended.stderr) == (141, False)


def test_anchors_of_a_held_out_split(tmp_path, capsys):
    (write_voc(tmp_path, train=30) / "ImageSets/Main/val.txt").unlink()
    assert main(["anchors", "--data", str(tmp_path), "--split", "val"]) == 0
    assert "val 6 images" in capsys.readouterr().err
