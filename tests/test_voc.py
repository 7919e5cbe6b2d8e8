import shutil

import pytest
import samples
from PIL import Image
from samples import voc_object, voc_xml, write_voc

from yolojax.config import Source
from yolojax.data.fitness import open_for_training
from yolojax.errors import InputError


@pytest.fixture
def root(tmp_path):
    return write_voc(tmp_path / "VOCdevkit" / "VOC2007")


def read(root):
    return open_for_training(Source(str(root)), "val")


def with_label(root, text):
    (root / "Annotations/train0.xml").write_text(text, encoding="utf-8")
    return read(root)


def test_only_the_minimum_corner_loses_one_and_parts_are_not_objects(root):
    part = voc_object("head", (1, 1, 5, 5)).replace("object", "part")
    dataset = with_label(
        root,
        voc_xml(
            voc_object("dog", (11, 21, 30.5, 40), extra=part),
            voc_object("cat", (7, 7, 7, 7), extra="<difficult>1</difficult>"),
        ),
    )
    example = dataset.splits["train"][0]
    assert dataset.classes == ("cat", "dog")
    assert example.boxes.tolist() == [[10, 20, 30.5, 40], [6, 6, 7, 7]]
    assert (example.labels.tolist(), example.difficult.tolist()) == ([1, 0], [False, True])


def test_an_image_without_objects_keeps_its_place(root):
    train = with_label(root, voc_xml()).splits["train"]
    assert [(each.name, len(each.boxes)) for each in train[:2]] == [("train0", 0), ("train1", 2)]


def test_a_box_over_the_edge_is_clipped_and_counted(root):
    dataset = with_label(root, voc_xml(voc_object(box=(0, 5, 70, 48))))
    assert dataset.splits["train"][0].boxes.tolist() == [[0, 4, 64, 48]]
    file = root / "Annotations/train0.xml"
    assert dataset.notes == (f"train: Boxes clipped to their image: 1, such as {file}, object 1",)


def test_an_accent_typed_two_ways_is_one_class(root):
    dataset = with_label(root, voc_xml(voc_object("caf\u00e9"), voc_object("cafe\u0301")))
    assert dataset.classes == ("caf\u00e9", "cat", "dog")


def test_pixels_are_upright_rgb(root):
    (root / "JPEGImages/train0.png").unlink()
    stored, exif = Image.new("RGB", (48, 64)), Image.Exif()
    stored.paste((255, 0, 0), (0, 0, 16, 16))
    exif[0x0112] = 6
    stored.save(root / "JPEGImages/train0.JPG", exif=exif)
    pixels = read(root).splits["train"][0].picture.pixels()
    assert pixels.shape == (48, 64, 3)
    assert pixels[4, -4].tolist() == pytest.approx([255, 0, 0], abs=5)


@pytest.mark.parametrize(
    ("file", "resave"),
    [
        ("ImageSets/Main/train.txt", lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n")),
        ("ImageSets/Main/train.txt", lambda text: "\n".join(text.split()[::-1])),
        ("ImageSets/Main/train.txt", lambda text: text.replace("train1", "C:\\old\\train1.jpg")),
        ("Annotations/train0.xml", lambda text: "\ufeff" + text.replace("\n", "\r\n")),
        ("Annotations/train0.xml", lambda text: text.replace("object>", "Object>")),
        (
            "Annotations/train0.xml",
            lambda text: text.replace("<annotation", "<annotation xmlns='a'"),
        ),
        ("Annotations/train0.xml", lambda text: text.replace("cat", "\n cat\t")),
        ("Annotations/train0.xml", lambda text: text.replace("</xmax", ".0 </xmax")),
        ("Annotations/train0.xml", lambda text: text.replace("<width>64", "<width>0")),
    ],
)
def test_files_saved_another_way_give_the_same_dataset(root, file, resave):
    clean, text = read(root).fingerprint, (root / file).read_text()
    assert resave(text) != text
    (root / file).write_bytes(resave(text).encode())
    assert read(root).fingerprint == clean


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (voc_xml(voc_object())[:-20], "XML.*line 5"),
        ("<html/>", "starts with <html>"),
        (voc_xml(voc_object(box=(1, "two", 3, 4))), "object 1: <ymin> is 'two'"),
        (voc_xml(voc_object(box=(1, 2, "3,5", 4))), "<xmax> is '3,5'"),
        (voc_xml(voc_object(box=(1, 2, 3, "nan"))), "<ymax> is 'nan'"),
        (voc_xml(voc_object().replace("xmin", "left")), "<xmin> is missing"),
        (voc_xml(voc_object(), voc_object(box=(30, 2, 3, 4))), "object 2.*ends before it starts"),
        (voc_xml(voc_object(box=(100, 2, 130, 4))), "outside the 64 x 48 image"),
        (voc_xml(voc_object(box=(0.1, 0.2, 0.5, 0.6))), "fractions"),
        (voc_xml(voc_object(box=(0.2, 0.3, 1.001, 0.9))), "fractions"),
        (voc_xml(voc_object(extra=voc_object())), "in no <object>"),
        (voc_xml(voc_object(extra="<name>dog</name>")), "2 <name>"),
        (voc_xml(voc_object(name=" ")), "<name> is missing or empty"),
        (voc_xml(voc_object(name="Cat")), "'Cat'"),
        (voc_xml(voc_object(extra="<difficult>maybe</difficult>")), "<difficult> is 'maybe'"),
        (voc_xml("<object><name>cat</name></object>"), "0 <bndbox>"),
        (voc_xml(f"<objects>{voc_object()}</objects>"), "in no <object>"),
        (voc_xml(voc_object(), size=(640, 480)), "640 x 480, but the upright image is 64 x 48"),
    ],
)
def test_a_malformed_label_is_refused_by_file_and_field(root, text, complaint):
    with pytest.raises(InputError, match=complaint) as refusal:
        with_label(root, text)
    assert "train0.xml" in str(refusal.value)


@pytest.mark.parametrize(
    ("file", "content", "complaint"),
    [
        ("JPEGImages/val1.png", None, "val.txt lists 'val1', but there is no such image"),
        ("JPEGImages/val1.png", b"not a picture", "val1.png cannot be read"),
        ("JPEGImages/val1.jpg", b"", "could be .*val1.jpg or .*val1.png"),
        ("ImageSets/Main/train.txt", None, "no split 'train'.*val"),
        ("ImageSets/Main/val.txt", b"\n", "val.txt is empty"),
        ("ImageSets/Main/val.txt", b"val1\nval1", "'val1' twice"),
        ("ImageSets/Main/val.txt", "val1".encode("utf-16"), "not UTF-8"),
        ("ImageSets/Main/val.txt", b"val1\ntrain3", "'train3', are in both"),
    ],
)
def test_a_broken_layout_is_refused(root, file, content, complaint):
    if content is None:
        (root / file).unlink()
    else:
        (root / file).write_bytes(content)
    with pytest.raises(InputError, match=complaint):
        read(root)


@pytest.mark.parametrize("kind", ["jpeg", "png"])
def test_a_cut_off_image_is_refused_on_opening(root, kind):
    file = root / "JPEGImages/val1.png"
    with Image.open(file) as image:
        image.copy().save(file, kind)
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"val1\.png cannot be read"):
        read(root)


def test_an_object_listed_twice_is_pointed_out(root):
    (note,) = with_label(root, voc_xml(voc_object(), voc_object(), voc_object("dog"))).notes
    assert note.startswith("train: Objects listed twice, which scoring counts twice: 1,")


def test_a_split_with_nothing_to_score_is_refused(root):
    for file in root.glob("Annotations/val*"):
        file.write_text(voc_xml(voc_object(extra="<difficult>1</difficult>")))
    with pytest.raises(InputError, match="'val' has no labelled objects"):
        read(root)


def test_copied_images_and_untrained_classes_are_pointed_out(root):
    shutil.copy(root / "JPEGImages/train0.png", root / "JPEGImages/val2.png")
    (root / "Annotations/val0.xml").write_text(voc_xml(voc_object("yak")))
    copies, untrained = read(root).notes
    assert "'val2'" in copies
    assert untrained.endswith("yak")


def test_the_root_is_found_from_above_unless_there_are_two(root):
    assert read(root.parents[1]).fingerprint == read(root).fingerprint
    shutil.copytree(root, root.with_name("other"))
    with pytest.raises(InputError, match="several datasets"):
        read(root.parent)


def test_the_fingerprint_follows_pixels_and_labels_but_not_the_place(root, tmp_path):
    seen = [read(root).fingerprint]
    assert read(shutil.copytree(root, tmp_path / "moved")).fingerprint == seen[0]
    Image.new("RGB", (64, 48)).save(root / "JPEGImages/val0.png")
    seen.append(read(root).fingerprint)
    for changed in (voc_object(), voc_object("dog"), voc_object(box=(11, 21, 30, 41))):
        seen.append(with_label(root, voc_xml(changed)).fingerprint)
    assert len(set(seen)) == 5


def test_bccd_has_its_published_counts(shared):
    dataset = samples.read(shared / "data/bccd", "train", "val", "test")
    assert dataset.classes == ("Platelets", "RBC", "WBC")
    assert [len(split) for split in dataset.splits.values()] == [205, 87, 72]
    assert sum(len(each.boxes) for split in dataset.splits.values() for each in split) == 4888


@pytest.mark.parametrize("content", [None, b"", b"\r\n"])
def test_an_empty_or_missing_file_is_an_image_without_objects(root, content):
    file = root / "Annotations/val1.xml"
    file.unlink() if content is None else file.write_bytes(content)
    dataset = read(root)
    assert [len(each.boxes) for each in dataset.splits["val"]] == [2, 0, 2, 2, 2]
    assert "missing XML file, read as having no objects: 1, such as val1" in dataset.notes[0]


def test_a_split_with_only_a_few_files_is_unlabelled_like_voc2012s_test(root):
    for number in range(3):
        (root / f"Annotations/val{number}.xml").unlink()
    with pytest.raises(InputError, match=r"no labelled objects.*most images have no XML file: 3"):
        read(root)


@pytest.mark.parametrize(
    ("xml", "images"),
    [
        ("{split}", "{split}"),
        ("{split}/Annotations", "{split}/JPEGImages"),
        ("{split}/xml", "{split}/photographs"),
        ("annotations/{split}", "images/{split}"),
        ("annotations/{split}", "images"),
    ],
)
def test_folders_may_stand_for_the_lists(root, tmp_path, xml, images):
    for split, name in (("train", "train"), ("val", "valid")):
        for source, place in (("Annotations", xml), ("JPEGImages", images)):
            (folder := tmp_path / "new" / place.format(split=name)).mkdir(
                parents=True, exist_ok=True
            )
            for file in (root / source).glob(f"{split}*"):
                shutil.copy(file, folder / f"{file.stem}{file.suffix.upper()}")
    moved = read(tmp_path / "new")
    assert (moved.fingerprint, moved.notes) == (read(root).fingerprint, ())


def test_without_lists_an_image_that_has_no_xml_file_is_skipped(root):
    shutil.rmtree(root / "ImageSets")
    (root / "Annotations/val3.xml").unlink()
    dataset = samples.read(root, "train")
    assert len(dataset.splits["train"]) == 12
    assert dataset.notes == ("train: Images with no XML file, skipped: 1, such as val3.png",)


def test_years_join_and_their_classes_are_matched_by_name(root):
    later = write_voc(root.with_name("VOC2012"), train=3, val=2)
    (later / "Annotations/train0.xml").write_text(voc_xml(voc_object("ant")))
    (root / "ImageSets/Main/cat_val.txt").write_text("val0 -1\nval1  1\n")
    dataset = samples.read(root.parent, "07+12", "train", "2012/val")
    assert [len(each) for each in dataset.splits.values()] == [18, 11, 2]
    assert dataset.classes == ("ant", "cat", "dog")
    labels = [each.labels.tolist() for each in dataset.splits["train"]]
    assert labels == [[1, 2]] * 8 + [[0]] + [[1, 2]] * 2
    assert "train joins 2007/train and 2012/train" in dataset.notes
    shutil.copy(root / "ImageSets/Main/val.txt", root / "ImageSets/Main/test.txt")
    with pytest.raises(InputError, match="both have"):
        samples.read(root, "val+test")
