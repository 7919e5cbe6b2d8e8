import shutil

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import contents, copy_images, read, write_yolo, write_yolo_labels

from yolojax.data.formats.yolo_txt import read_rows
from yolojax.detection.anchors import YOLOV3_ANCHORS
from yolojax.detection.matching import Truths, match
from yolojax.detection.slots import all_slots
from yolojax.errors import InputError


@pytest.fixture
def root(tmp_path, pets):
    return write_yolo(tmp_path / "yolo", pets)


def with_label(root, text):
    (root / "labels/val/val0.txt").write_bytes(text.encode())
    return read(root, "val")


@pytest.mark.parametrize(
    "text",
    [
        "train: images/train\nval: images/val\nnames: [cat, dog]",
        "\ufefftrain: ../images/train\r\nvalid: ../images/valid\r\nnc: 2\r\nnames: ['cat', 'dog']",
        "path: /x/yolo\ntrain: images/train\nval: [images/val]\ntest:\nnames:\n  1: dog\n  0: cat",
        "train: C:\\Users\\a\\images\\train\nval: /a/images/val/\ntest: gone\nnames: [cat, dog]",
    ],
)
def test_data_yaml_as_people_write_it(root, pets, text):
    (root / "data.yaml").write_bytes(text.encode())
    dataset = read(root, "train", "val")
    assert (contents(dataset), dataset.category_ids) == (contents(pets), (0, 1))
    assert len(dataset.notes) == (0 if text.startswith("train: images") else 2)
    assert all(f"was found as {root}/images/" in note for note in dataset.notes)


def test_darknets_files_with_labels_beside_the_images(tmp_path, pets):
    for split, examples in pets.splits.items():
        copy_images(examples, tmp_path / "obj")
        write_yolo_labels(examples, tmp_path / "obj")
        lines = [f"/content/darknet/data/obj/{each.name}.png\r\n\r\n" for each in examples]
        (tmp_path / f"{split}.txt").write_text("".join(reversed(lines)))
    (tmp_path / "obj.names").write_text("cat\r\ndog\r\n\r\n", encoding="utf-8-sig")
    (tmp_path / "obj.data").write_text(
        "classes=2\ntrain = data/train.txt\n#val=x\nvalid = data/val.txt\nnames = data/obj.names"
    )
    dataset = read(tmp_path, "train", "val")
    assert (contents(dataset), len(dataset.notes)) == (contents(pets), 2)


def test_a_list_of_classes_is_enough(root, pets):
    (root / "data.yaml").unlink()
    (root / "classes.txt").write_text("cat\ndog\n")
    (root / "labels").rename(root / "Labels")
    assert contents(read(root, "train", "val")) == contents(pets)


def test_names_that_yaml_would_take_for_other_values_stay_text(root):
    (root / "data.yaml").write_text("train: images/train\nnames: [no, 007]")
    assert read(root, "train").classes == ("no", "007")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff1 0.5 0.5 0.25 0.5\r\n\r\n",
        "# a comment\n1.0\t5e-1\t.5\t0.25\t0.50 ",
        "1,0.5,0.5,0.25,0.5",
        "1, 0.5, 0.5, 0.25, 0.5",
        "1 0,5 0,5 0,25 0,5",
        "1;0,5;0,5;0,25;0,5",
        "1 0.375 0.25 0.625 0.5 0.5 0.75",
    ],
)
def test_a_row_typed_another_way_is_the_same_box(root, text):
    example = with_label(root, text).splits["val"][0]
    assert (example.boxes.tolist(), example.labels.tolist()) == ([[24, 12, 40, 36]], [1])


def test_keypoints_are_not_a_polygon(root):
    (root / "data.yaml").write_text("val: images/val\nnames: [cat, dog]\nkpt_shape: [2, 3]")
    dataset = with_label(root, "1 0.5 0.5 0.25 0.5 0.1 0.1 2 0.9 0.9 2")
    assert dataset.splits["val"][0].boxes.tolist() == [[24, 12, 40, 36]]


def test_a_centre_on_the_border_is_clipped_into_the_last_cell(root):
    dataset = with_label(root, "0 1.0 0.5 0.1 0.1")
    assert "Boxes clipped to their image: 1" in dataset.notes[0]
    boxes, anchors = jnp.asarray(dataset.splits["val"][0].boxes), jnp.asarray(YOLOV3_ANCHORS)
    slot = match(Truths(boxes, jnp.zeros(1, int), jnp.ones(1, bool)), anchors, (64, 64), 2).slot
    slots = all_slots(anchors, (64, 64))
    assert ((slots.cell[slot, 0] + 1) * slots.stride[slot, 0]).tolist() == [64]


def test_whatever_is_skipped_is_counted(root):
    (root / "labels/val/val1.txt").write_text("\n")
    (root / "labels/val/val2.txt").rename(root / "labels/val/lost.txt")
    (root / "labels/val/val3.txt").rename(root / "labels/val/VAL3.TXT")
    (root / "images/val/._val4.png").write_text("macOS leaves these")
    dataset = with_label(root, "0 0.5 0.5 0 0.1\n1 0.5 0.5 0.2 0.2")
    assert [len(each.boxes) for each in dataset.splits["val"]] == [1, 0, 0, 2, 2]
    for finding, place in (
        ("Label files with no image, skipped: 1", "lost.txt"),
        ("Images with no label file, read as having no objects: 1", "val2.png"),
        ("Empty label files, read as having no objects: 1", "val1.txt"),
        ("Boxes with no area, skipped: 1", "val0.txt, line 1"),
    ):
        assert sum(finding in note and note.endswith(place) for note in dataset.notes) == 1


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("0 254 120 40 30", "not in fractions"),
        ("2 0.5 0.5 0.1 0.1", "class 2. The names allow 0 to 1"),
        ("-1 0.5 0.5 0.1 0.1", "class -1"),
        ("0.5 0.5 0.1 0.1 1", "class 0.5"),
        ("cat 0.5 0.5 0.1 0.1", "not all numbers"),
        ("0 0.5 0.5 0.1", "has 4 numbers"),
        ("0 0.5 0.5 0.1 0.1 0.98", "has 6 numbers"),
        ("0 0.5 0.5 0.1 0.1 1 0.4 0.4 0.2 0.2", "has 10 numbers"),
        ("0,0,5,0,5,0,1,0,1", "not in fractions"),
        ("0 0.5 0.5 nan 0.1", "not four finite numbers"),
        ("0 0.5 0.5 -0.1 0.1", "negative size"),
        ("0 1.5 0.5 0.1 0.1", "outside the 64 x 48 image"),
    ],
)
def test_a_bad_row_is_refused_by_file_and_line(root, row, complaint):
    with pytest.raises(InputError, match=rf"val0\.txt, line 3: .*{complaint}"):
        with_label(root, f"0 0.5 0.5 0.1 0.1\n\n{row}\n")


@given(st.text("01.5e-,; \t\nnaif#", max_size=40))
def test_any_text_is_rows_or_a_message(tmp_path_factory, text):
    (file := tmp_path_factory.getbasetemp() / "any.txt").write_text(text)
    try:
        rows = read_rows(str(file), 2, False)
    except InputError as error:
        rows = []
        message = str(error)
        assert "any.txt, line" in message
    assert all(row.label in (0, 1) and len(row.corners) == 4 for row in rows)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("val: images/val\nnc: 3\nnames: [cat, dog]", "counts 3 classes but names 2"),
        ("val: images/val\nnames: {0: cat, 2: dog}", "gaps"),
        ("val: images/val", "lacks a class name"),
        ("val: images/val\nnames: [cat, dog", "cannot be read as YAML"),
        ("train: images/train\nval: images/vla\nnames: [cat, dog]", "val is 'images/vla'"),
        ("names: [cat, dog]", "names no split"),
    ],
)
def test_a_bad_data_yaml_is_refused(root, text, complaint):
    (root / "data.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"data\.yaml.*{complaint}"):
        read(root, "val")


def test_validating_on_the_training_images_counts_as_having_no_validation_split(root):
    (root / "data.yaml").write_text("train: images/train\nval: images/train\nnames: [cat, dog]")
    dataset = read(root, "train", "val")
    assert [len(each) for each in dataset.splits.values()] == [6, 2]


def test_images_of_one_name_in_two_folders_keep_their_own_labels(root, pets):
    for kind in ("images", "labels"):
        shutil.copytree(root / kind / "val", root / kind / "train/a")
        shutil.copytree(root / kind / "val", root / kind / "train/b")
    (root / "labels/train/b/val0.txt").write_text("")
    counts = {each.name: len(each.boxes) for each in read(root, "train").splits["train"]}
    assert (counts["a/val0"], counts["b/val0"], counts["train0"]) == (2, 0, 2)


def test_aquarium_as_it_was_exported(shared):
    dataset = read(shared / "data/aquarium", "train", "val", "test")
    assert [len(each) for each in dataset.splits.values()] == [448, 127, 63]
    assert sum(len(each.boxes) for split in dataset.splits.values() for each in split) == 4817 - 2


def test_the_three_readers_agree_on_real_labels(shared):
    def objects(folder):
        dataset = read(shared / "data/voc2012_100/gts" / folder, "train")
        rows = sorted(
            (each.name, dataset.classes[label], *box.round(1), *box)
            for each in dataset.splits["train"]
            for box, label in zip(each.boxes, each.labels, strict=True)
        )
        return [row[:2] for row in rows], np.array([row[-4:] for row in rows])

    names, coco = objects("coco_format_v1")
    assert len(names) == 273
    for folder, shift in (("coco_format_v2", 0), ("yolo_format", 0), ("pascalvoc_format", 1)):
        own_names, boxes = objects(folder)
        assert own_names == names
        np.testing.assert_allclose(boxes, coco - (shift, shift, 0, 0), atol=1e-3, rtol=0)
