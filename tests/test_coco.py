import json
import shutil

import pytest
from samples import coco_labels, contents, copy_images, read, write_coco

from yolojax.config import Source
from yolojax.data.sources import StoredDataset
from yolojax.errors import InputError


@pytest.fixture
def root(tmp_path, pets):
    return write_coco(tmp_path / "coco", pets)


def edited(root, edit):
    file = root / "annotations/instances_val2017.json"
    labels = json.loads(file.read_text())
    edit(labels)
    file.write_text(json.dumps(labels))
    return read(root, "val")


def test_the_official_layout_reads_like_voc_and_keeps_its_ids(root, pets):
    shutil.copy(
        root / "annotations/instances_val2017.json", root / "annotations/captions_val2017.json"
    )
    (root / "results.json").write_text('[{"file_name": "val0.png"}]')
    dataset = read(root, "train", "val")
    assert (dataset.fingerprint, dataset.notes) == (pets.fingerprint, ())
    assert dataset.category_ids == (13, 90)
    assert [each.image_id for each in dataset.splits["val"]] == [0, 7, 14, 21, 28]
    for path, split in ((root, "val2017"), (root / "annotations/instances_val2017.json", "valid")):
        assert contents(read(path, split))[split] == contents(pets)["val"]


def test_roboflows_layout_loses_its_parent_category(tmp_path, pets):
    for split, folder in (("train", tmp_path / "train"), ("val", tmp_path / "valid")):
        copy_images(pets.splits[split], folder)
        labels = coco_labels(pets.splits[split])
        labels["categories"] = [each | {"supercategory": "cat"} for each in labels["categories"]]
        labels["categories"].append({"id": 0, "name": "cat", "supercategory": "none"})
        (folder / "_annotations.coco.json").write_text(json.dumps(labels))
    assert read(tmp_path, "train", "val").fingerprint == pets.fingerprint


def each_of(table, change):
    return lambda labels: [row.update(change(row)) for row in labels[table]]


@pytest.mark.parametrize(
    "edit",
    [
        each_of("images", lambda row: {"file_name": "C:\\old\\val2017\\" + row["file_name"]}),
        each_of("images", lambda row: {"file_name": "/home/someone/" + row["file_name"].upper()}),
        each_of("images", lambda row: {"width": None, "height": 0}),
        each_of("images", lambda row: {"width": "64", "height": 48.0}),
        each_of("annotations", lambda row: {"bbox": list(map(str, row["bbox"])), "iscrowd": False}),
        each_of(
            "annotations", lambda row: {"area": None, "iscrowd": None, "segmentation": {"a": 1}}
        ),
        lambda labels: labels["images"].reverse(),
        each_of("annotations", lambda row: {"iscrowd": 0.0}),
        lambda labels: [
            row.update({key: str(row[key])})
            for table, key in (("images", "id"), ("annotations", "image_id"))
            for row in labels[table]
        ],
        lambda labels: labels["annotations"].sort(key=lambda row: row["category_id"]),
    ],
)
def test_labels_written_another_way_give_the_same_dataset(root, edit):
    clean = read(root, "val").fingerprint
    assert edited(root, edit).fingerprint == clean


def test_a_byte_order_mark_makes_no_difference(root):
    clean, file = read(root, "val").fingerprint, root / "annotations/instances_val2017.json"
    file.write_text(file.read_text().replace(", ", ",\r\n"), encoding="utf-8-sig")
    assert read(root, "val").fingerprint == clean


def test_splits_that_number_their_classes_differently_are_joined_by_name(root, pets):
    def swap(labels):
        each_of("categories", lambda row: {"id": 103 - row["id"]})(labels)
        each_of("annotations", lambda row: {"category_id": 103 - row["category_id"]})(labels)

    assert edited(root, swap).classes == ("dog", "cat")
    assert read(root, "train", "val").fingerprint == pets.fingerprint


def test_odd_boxes_are_scored_as_labelled_but_not_trained_on_so(root):
    def edit(labels):
        boxes = [[50, 10, 20, 20], [5, 5, 0, 9], [1, 1, 8, 8]]
        first = labels["annotations"][0]
        labels["annotations"] = [first | {"bbox": box, "iscrowd": box[0] == 1} for box in boxes]

    dataset = edited(root, edit)
    example = dataset.splits["val"][0]
    assert example.boxes.tolist() == [[50, 10, 70, 30], [5, 5, 5, 14], [1, 1, 9, 9]]
    assert example.targets()[0].tolist() == [[50, 10, 64, 30]]
    assert [note.split(": ")[2][0] for note in dataset.notes] == ["1", "1"]


@pytest.mark.parametrize("change", [{"iscrowd": 1}, {"area": 5}])
def test_crowds_and_areas_are_in_the_fingerprint(root, change):
    clean = read(root, "val").fingerprint
    assert edited(root, lambda labels: labels["annotations"][3].update(change)).fingerprint != clean


@pytest.mark.parametrize(
    ("table", "change", "complaint"),
    [
        ("annotations", {"image_id": 5}, r"annotations\[1\]: no image has the id 5"),
        ("annotations", {"category_id": 0}, r"annotations\[1\]: no category has the id 0"),
        ("annotations", {"bbox": [1, 2, 3]}, r"annotations\[1\].bbox"),
        ("annotations", {"bbox": [9, 9, -3, 4]}, r"annotations\[1\]: the box has a negative size"),
        (
            "annotations",
            {"bbox": [9, 9, "nan", 4]},
            r"annotations\[1\]: the box is not four finite",
        ),
        ("images", {"id": 0}, "image id 0 twice"),
        ("images", {"file_name": "val0.png"}, "val0.png' twice"),
        ("images", {"file_name": "gone.png"}, "'gone.png', but there is no such image .1 of 5"),
        ("images", {"width": 48, "height": 64}, "image 7: the size is 48 x 64.*EXIF"),
        ("categories", {"name": "dog"}, "'dog' 2 times"),
    ],
)
def test_a_fault_is_refused_by_file_and_place(root, table, change, complaint):
    with pytest.raises(InputError, match=complaint) as refusal:
        edited(root, lambda labels: labels[table][1].update(change))
    assert "instances_val2017.json" in str(refusal.value)


def test_boxes_in_fractions_and_a_cut_off_file_are_refused(root):
    with pytest.raises(InputError, match="in fractions"):
        edited(root, each_of("annotations", lambda row: {"bbox": [0.1, 0.2, 0.3, 0.4]}))
    file = root / "annotations/instances_val2017.json"
    for text in (file.read_text()[:-30], ""):
        file.write_text(text)
        with pytest.raises(InputError, match=r"val2017\.json cannot be read"):
            read(root, "val")


def test_images_may_lie_anywhere_or_nowhere(root, tmp_path, pets):
    shutil.move(root / "val2017", tmp_path / "elsewhere")
    with pytest.raises(InputError, match="--images"):
        read(root, "val")
    assert (
        contents(read(root, "val", images=str(tmp_path / "elsewhere")))["val"]
        == contents(pets)["val"]
    )
    assert len(StoredDataset(Source(str(root))).read(["val"], pixels="unused").splits["val"]) == 5


def test_two_years_make_a_plain_split_name_ambiguous(root):
    shutil.copy(
        root / "annotations/instances_val2017.json", root / "annotations/instances_val2014.json"
    )
    with pytest.raises(InputError, match="could be val2014 or val2017"):
        read(root, "val")
