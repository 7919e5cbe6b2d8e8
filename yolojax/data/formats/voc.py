"""Pascal VOC: the devkit's layout with its split lists, or plain folders of XML files."""

import contextlib
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from yolojax.data.formats import folders
from yolojax.data.formats.folders import Listing, parted, stem
from yolojax.data.formats.reading import Objects, Part, Reading, SplitReader, repeats
from yolojax.data.formats.voc_xml import PIXEL_OFFSET, Annotation, VocObject, read_annotation
from yolojax.data.image_files import IMAGE_SUFFIXES
from yolojax.errors import InputError
from yolojax.text_files import numbered_lines, read_bytes, read_text

_XML_FOLDERS = ("annotations", "annotation", "xml", "xmls", "labels")
_CLASS_LIST_LINE = re.compile(rb"\S+\s+-?[01]\s")  # As in cat_val.txt, which is not a split.


def is_devkit(root: Path) -> bool:
    return bool(_lists(root) and _xml_folder(root))


def recognise(path: Path) -> list[Path]:
    return [path] if _xml_folder(path) or _folders_by_split(path) else []


def splits(root: Path) -> dict[str, SplitReader]:
    xml = _xml_folder(root)
    if xml and (lists := _lists(root)):
        return {file.stem: partial(_read_listed, xml, file) for file in lists}
    by_split = _folders_by_split(root) or ({"train": xml} if xml else {})
    siblings = list(by_split.values())
    return {name: partial(_read_folder, xml, name, siblings) for name, xml in by_split.items()}


def _lists(root: Path) -> list[Path]:
    return [
        file
        for sets in folders.subfolders(root, ["imagesets"])
        for main in folders.subfolders(sets, ["main"]) or [sets]
        for file in folders.files(main, ".txt")
        if "_" not in file.stem or not _CLASS_LIST_LINE.match(read_bytes(file) + b"\n")
    ]


def _holds_annotations(folder: Path) -> bool:
    first = folders.file_names(folder, (".xml",))[:8]
    # The zero bytes are UTF-16's.
    contents = (read_bytes(folder / name).replace(b"\0", b"").lower() for name in first)
    return any(re.search(rb"[<:]annotation[\s>]", content) for content in contents)


def _xml_folder(root: Path) -> Path | None:
    named = folders.subfolders(root, _XML_FOLDERS)
    return next(filter(_holds_annotations, [*named, root]), None)


def _folders_by_split(root: Path) -> dict[str, Path]:
    """As in train/ and valid/, or annotations/train/ and annotations/val/."""
    return {
        folder.name: xml
        for parent in (root, *folders.subfolders(root, _XML_FOLDERS))
        for folder in folders.split_folders(parent)
        if (xml := _xml_folder(folder))
    }


def _image_folders(xml: Path, split: str) -> list[Path]:
    if devkits := folders.subfolders(xml.parent, ["jpegimages"]):
        return devkits
    usual = list(folders.image_folders(xml, split))
    others = folders.subfolders(xml.absolute().parent)
    others = [each for each in others if folders.file_names(each, IMAGE_SUFFIXES)]
    return usual + others if len(others) == 1 else usual


def _read_listed(xml: Path, file: Path, reading: Reading) -> Part:
    """In order of name, so that the order of the lines does not matter."""
    listing = Listing(xml, (".xml",))
    lines = (line for _, line in numbered_lines(read_text(file)))
    names = sorted(line if listing.with_stem(line) else _bare_name(line) for line in lines)
    if not names:
        raise InputError(f"{file} is empty. List one image name on each line.")
    if repeated := repeats(names):
        raise InputError(f"{file} lists {repeated[0]!r} twice. List each image once.")
    files = [listing.with_stem(name) for name in names]
    if 2 * files.count(None) > len(files):
        # VOC2012's test split is like this: the few files are for other tasks, and label no more.
        missing = [name for name, found in zip(names, files, strict=True) if not found]
        reading.count("Read as unlabelled, since most images have no XML file", missing)
        return _read(names, [Annotation(None, [])] * len(names), xml, file, [xml], reading)
    return _read(names, _annotations(names, files, reading), xml, file, [xml], reading)


def _bare_name(line: str) -> str:
    name = parted(line)[1]
    return stem(name) if name.lower().endswith((*IMAGE_SUFFIXES, ".xml")) else name


def _read_folder(xml: Path, split: str, siblings: Sequence[Path], reading: Reading) -> Part:
    """With no list to say otherwise, an image that has no XML file may never have been labelled."""
    listing = Listing(xml, (".xml",))
    names = sorted(set(map(stem, listing.names)))
    annotations = _annotations(names, list(map(listing.with_stem, names)), reading)
    part = _read(names, annotations, xml, xml, siblings, reading, split)
    if (first := part.examples[0].picture).digest:
        labelled = {stem(name).casefold() for each in siblings for name in _xml_names(each)}
        images = folders.file_names(Path(first.place).parent, IMAGE_SUFFIXES)
        skipped = [name for name in images if stem(name).casefold() not in labelled]
        reading.count("Images with no XML file, skipped", skipped)
    return part


def _xml_names(folder: Path) -> list[str]:
    return folders.file_names(folder, (".xml",))


def _annotations(
    names: Sequence[str], files: Sequence[str | None], reading: Reading
) -> list[Annotation]:
    found = [read_annotation(file) if file else None for file in files]
    absent = [name for name, each in zip(names, found, strict=True) if each is None]
    reading.count("Images with an empty or missing XML file, read as having no objects", absent)
    return [each or Annotation(None, []) for each in found]


def _read(
    names: Sequence[str],
    annotations: Sequence[Annotation],
    xml: Path,
    source: Path,
    all_xml: Sequence[Path],
    reading: Reading,
    split: str = "",
) -> Part:
    # Where there is no box to clip, any size will do for scoring.
    any_size = None if reading.pixels else (1, 1)
    pictures = reading.pictures(
        names,
        [each.size or (None if each.objects else any_size) for each in annotations],
        _image_folders(xml, split or source.stem),
        source,
        lambda number: f"{xml / names[number]}.xml",
    )
    found = [each for annotation in annotations for each in annotation.objects]
    classes = _class_names(found + _every_object(all_xml) if reading.every_class else found)
    label_of = {name: label for label, name in enumerate(classes)}
    objects = Objects(
        image=np.repeat(np.arange(len(names)), [len(each.objects) for each in annotations]),
        boxes=np.reshape([each.corners for each in found], (-1, 4)) - PIXEL_OFFSET,
        labels=np.array([label_of[each.name] for each in found], int),
        place=lambda row: found[row].place,
        difficult=np.array([each.difficult for each in found], bool),
    )
    return Part(classes, None, reading.examples(names, pictures, objects))


def _every_object(all_xml: Sequence[Path]) -> list[VocObject]:
    found = []
    for file in (file for folder in all_xml for file in folders.files(folder, ".xml")):
        with contextlib.suppress(InputError):  # Another split's fault is not this one's.
            found += annotation.objects if (annotation := read_annotation(str(file))) else []
    return found


def _class_names(objects: Sequence[VocObject]) -> tuple[str, ...]:
    first_seen: dict[str, VocObject] = {}
    for each in objects:
        first = first_seen.setdefault(each.name.casefold(), each)
        if first.name != each.name:
            raise InputError(
                f"{each.place} has the class {each.name!r} and {first.place} has {first.name!r}. "
                "Spell them alike, or rename one if they are different classes."
            )
    return tuple(sorted(each.name for each in first_seen.values()))
