"""What all formats share: pictures, discovery, the held-out split and the `data` command."""

import contextlib
import io
import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from samples import contents, read, write_coco, write_voc, write_yolo

from yolojax.cli import main
from yolojax.config import Source
from yolojax.data import cache, image_files
from yolojax.data.class_names import find_classes
from yolojax.data.fitness import open_for_training
from yolojax.data.formats.pictures import open_files
from yolojax.data.formats.reading import Reading
from yolojax.data.splits import hold_out
from yolojax.errors import InputError


@pytest.mark.parametrize(
    ("mode", "kind", "turn"),
    [
        *(("RGB", "jpg", turn) for turn in range(1, 9)),
        *(("RGB", kind, turn) for kind in ("png", "webp", "tif") for turn in (3, 6)),
        *((mode, "png", 1) for mode in ("L", "LA", "P", "RGBA", "1")),
        *((mode, kind, 1) for mode in ("L", "CMYK") for kind in ("jpg", "tif")),
        ("RGB", "bmp", 1),
    ],
)
def test_any_picture_becomes_what_pillow_shows_upright_in_rgb(tmp_path, mode, kind, turn):
    stored, exif = Image.new("RGB", (100, 40), (20, 60, 200)), Image.Exif()
    stored.paste((250, 200, 10), (0, 0, 48, 16))
    exif[0x0112] = turn
    stored.convert(mode).save(file := tmp_path / f"a.{kind}", exif=exif)
    with Image.open(file) as image:
        wanted = np.asarray(ImageOps.exif_transpose(image).convert("RGB"), float)
    reading = Reading()
    (picture,) = open_files([str(file)], reading)
    assert (picture.width, picture.height) == ((40, 100) if turn > 4 else (100, 40))
    assert np.abs(picture.pixels() - wanted).mean() < 2
    assert len(reading.notes) == (turn > 1) + (mode != "RGB")


def encoded(kind, mode="RGB", turn=None, **options):
    pixels, exif = np.random.default_rng(0).integers(256, size=(48, 64, 3)), Image.Exif()
    if turn:
        exif[0x0112], options["exif"] = turn, exif
    Image.fromarray(np.uint8(pixels)).convert(mode).save(stream := io.BytesIO(), kind, **options)
    return stream.getvalue()


@pytest.mark.parametrize(
    "content",
    [encoded("TGA"), encoded("TIFF", "F"), encoded("PNG")[:-12]],
    ids=["another format", "floats", "no last chunk"],
)
@pytest.mark.parametrize("large", [3, 1000], ids=["cached", "uncached"])
def test_a_picture_that_only_pillow_reads_is_refused_on_opening(
    tmp_path, monkeypatch, content, large
):
    monkeypatch.setattr(cache, "LARGE", large)
    file = write_voc(tmp_path) / "JPEGImages/val3.png"
    os.utime(file, (0, 0))
    read(tmp_path, "val")
    file.write_bytes(content)
    os.utime(file, (0, 0))
    with Image.open(file) as image:
        assert np.asarray(image).shape[:2] == (48, 64)
    for _ in range(2):
        with pytest.raises(InputError, match=r"val3\.png cannot be read"):
            read(tmp_path, "val")


def test_a_garbled_jpeg_that_only_opencv_reads_is_refused():
    content = encoded("JPEG")
    content = content[:1000] + b"\xff\x55" + content[1002:]
    assert image_files.decode(content, image_files.ImageFile("a", 64, 48)).any()
    with pytest.raises(InputError, match="cannot be read"):
        image_files.inspect(content, "a")


@pytest.mark.parametrize(
    "content",
    [
        encoded("JPEG", xmp=b'<x tiff:Orientation="6"/>'),
        encoded("JPEG", turn=1).replace(b"MM\0*", b"none"),
    ],
    ids=["turned by XMP", "damaged EXIF"],
)
def test_only_exif_turns_a_picture(content):
    width, height, _, is_turned, _ = image_files.inspect(content, "a")
    assert (width, height, is_turned) == (64, 48, False)
    assert image_files.decode(content, image_files.ImageFile("a", 64, 48)).shape == (48, 64, 3)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@given(turn=st.sampled_from([1, 6]), place=st.integers(0, 200), byte=st.binary(max_size=1))
def test_a_damaged_picture_that_passes_inspection_decodes_in_training(kind, turn, place, byte):
    whole, picture = encoded(kind, turn=turn), None
    content = whole[:place] + byte + whole[place + 1 :]
    with contextlib.suppress(InputError):
        picture = image_files.ImageFile("a", *image_files.inspect(content, "a")[:2])
    if picture:
        assert image_files.decode(content, picture).shape == (picture.height, picture.width, 3)


def test_fractions_are_of_the_upright_picture(tmp_path, pets):
    root, exif = write_yolo(tmp_path, pets), Image.Exif()
    exif[0x0112] = 6
    (root / "images/val/val0.png").unlink()
    Image.new("RGB", (100, 40)).save(root / "images/val/val0.JPG", exif=exif)
    (root / "labels/val/val0.txt").write_text("0 0.8 0.5 0.2 0.2")
    assert read(root, "val").splits["val"][0].boxes.tolist() == [[28, 40, 36, 60]]


def test_a_large_set_is_read_again_only_where_it_changed(tmp_path, monkeypatch):
    root, inspected, inspect = write_voc(tmp_path), [], image_files.inspect
    for file in root.rglob("*.png"):
        os.utime(file, (0, 0))
    monkeypatch.setattr(cache, "LARGE", 3)
    monkeypatch.setattr(image_files, "inspect", lambda *a: inspected.append(a[1]) or inspect(*a))
    first = read(root, "train", "val").fingerprint
    assert (read(root, "train", "val").fingerprint, len(inspected)) == (first, 13)

    Image.new("RGB", (64, 48)).save(root / "JPEGImages/val0.png")
    os.utime(root / "JPEGImages/val0.png", (0, 0))
    assert (read(root, "train", "val").fingerprint != first, len(inspected)) == (True, 14)

    monkeypatch.setattr("cv2.__version__", "another")
    read(root, "train", "val")
    assert len(inspected) == 27


def test_the_held_out_split_is_the_same_in_every_format_and_follows_its_own_seed(tmp_path, pets):
    only_train = replace(pets, splits={"train": pets.splits["train"]})
    coco, voc = write_coco(tmp_path / "coco", only_train), write_voc(tmp_path / "voc")
    (voc / "ImageSets/Main/val.txt").unlink()
    dataset = open_for_training(Source(str(coco)), "val")
    train, val = contents(dataset).values()
    assert (len(val), sorted(train + val)) == (2, contents(pets)["train"])
    assert "2 of the 8 images of train are held out" in dataset.notes[0]
    assert contents(read(voc, "val"))["val"] == val
    assert contents(read(voc, "val", holdout_seed=1))["val"] != val
    assert len(read(voc, "val", holdout=0.5).splits["val"]) == 4


def test_augmented_copies_are_held_out_together(pets):
    copies = [replace(e, name=f"{e.name}.rf.{n}") for e in pets.splits["train"] for n in range(3)]
    _, held = hold_out(copies, 0.5, 0)
    assert (len(held), len({each.name[:6] for each in held})) == (12, 4)


def test_two_formats_in_one_folder_need_a_choice(tmp_path, pets):
    write_yolo(write_coco(tmp_path, pets), pets)
    with pytest.raises(InputError, match=r"--format coco\|yolo"):
        read(tmp_path, "val")
    assert read(tmp_path, "val", format="coco").category_ids == (13, 90)
    assert read(tmp_path, "val", format="yolo").category_ids == (0, 1)
    with pytest.raises(InputError, match="no dataset in the format voc"):
        read(tmp_path, "val", format="voc")


def test_class_names_match_across_published_spellings_but_never_doubly():
    coco = ["airplane", "tv", "dining table", "Cat", "cat"]
    names = ["tvmonitor", "aeroplane", "diningtable", "cat", "yak"]
    assert find_classes(names, coco) == [1, 0, 2, 4, None]
    assert find_classes(["CAT"], coco) == [None]
    assert find_classes(["Cat", "cat"], ["cat"]) == [None, 0]
    assert find_classes(["Cat", "CAT"], ["cat"]) == [None, None]


def test_data_counts_finds_shared_images_and_draws(tmp_path, capsys):
    root = write_voc(tmp_path / "[b]pets")
    lists = root / "ImageSets/Main"
    (lists / "trainval.txt").write_text((lists / "train.txt").read_text() + "val0")
    shutil.copy(root / "JPEGImages/train3.png", root / "JPEGImages/val2.png")
    assert main(["data", str(root), "--out", str(tmp_path), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["classes"] == ["cat", "dog"]
    counts = {name: (each["images"], each["boxes"]) for name, each in found["splits"].items()}
    assert counts == {"train": (8, 16), "val": (5, 10), "trainval": (9, 18)}
    assert found["splits"]["val"]["per_class"] == {"cat": 5, "dog": 5}
    assert 14 <= found["splits"]["train"]["box_side"][1] < 28
    assert found["shared"] == [{"splits": ["train", "val"], "images": [["train3", "val2"]]}]
    with Image.open(found["contact_sheet"]) as sheet:
        assert sheet.size == (1616, 968)

    assert main(["data", str(root), "--labels-only"]) == 0
    assert "[b]pets: 2 classes" in capsys.readouterr().err


def test_data_summarises_labels_that_have_no_images(tmp_path, pets, capsys):
    root = write_coco(tmp_path, pets)
    shutil.rmtree(root / "train2017")
    assert main(["data", str(root), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["splits"]["train"]["boxes"], found["contact_sheet"]) == (16, None)
    (note,) = found["notes"]  # The other split's images are still checked.
    assert note.startswith("train2017: Only the labels were checked")
