"""Pascal VOC: the devkit's layout with its split lists, or plain folders of XML files."""

import contextlib
import functools
import posixpath
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from yolojax import limits
from yolojax.data.formats import folders
from yolojax.data.formats.folders import Listing, folder_and_name, stem
from yolojax.data.formats.objects import Objects, to_examples
from yolojax.data.formats.pictures import ImageList, open_listed
from yolojax.data.formats.reading import Part, Reading, SplitReader
from yolojax.data.formats.voc_layout import (
    XML,
    folders_by_split,
    image_folders,
    split_lists,
    xml_files,
    xml_folder,
)
from yolojax.data.formats.voc_xml import PIXEL_OFFSET, Annotation, VocObject, read_annotation
from yolojax.data.image_files import IMAGE_SUFFIXES
from yolojax.errors import InputError, repeats
from yolojax.text_files import numbered_lines, read_text


def splits(root: Path) -> dict[str, SplitReader]:
    if (xml := xml_folder(root)) and (lists := split_lists(root)):
        return {file.stem: partial(_read_listed, xml, file) for file in lists}
    by_split = folders_by_split(root)
    siblings = list(by_split.values())
    return {name: partial(_read_folder, xml, name, siblings) for name, xml in by_split.items()}


def _read_listed(xml: Path, file: Path, reading: Reading) -> Part:
    """In order of name, so that the order of the lines does not matter."""
    listing = functools.cache(lambda folder: Listing(xml / folder, XML))

    def name_and_file(line: str) -> tuple[str, str | None]:
        folder, name = folder_and_name(line)
        folder = folder.removeprefix("./")
        if folder.startswith((".", "/")) or not listing(folder).names:
            folder = ""  # A stale path, and no subfolder of the XML files.
        if name.lower().endswith(IMAGE_SUFFIXES + XML) and not listing(folder).with_stem(name):
            name = stem(name)
        return posixpath.join(folder, name), listing(folder).with_stem(name)

    found = [name_and_file(line) for _, line in numbered_lines(read_text(file, limits.LIST_FILE))]
    if not found:
        raise InputError(f"{file} is empty. List one image name on each line.")
    if repeated := repeats(name for name, _ in found):
        raise InputError(f"{file} lists {repeated[0]!r} twice. List each image once.")
    names, files = zip(*sorted(found), strict=True)
    if 2 * files.count(None) > len(files):
        # VOC2012's test split is like this: the few files are for other tasks, and label no more.
        missing = [name for name, found in zip(names, files, strict=True) if not found]
        reading.count("Read as unlabelled, since most images have no XML file", missing)
        return _read(names, [Annotation(None, [])] * len(names), xml, file, [xml], reading)
    return _read(names, _annotations(names, files, reading), xml, file, [xml], reading)


def _read_folder(xml: Path, split: str, siblings: Sequence[Path], reading: Reading) -> Part:
    """With no list to say otherwise, an image that has no XML file may never have been labelled."""
    found = sorted((stem(Path(f).relative_to(xml).as_posix()), f) for f in xml_files(xml))
    names, files = zip(*found, strict=True)
    part = _read(names, _annotations(names, files, reading), xml, xml, siblings, reading, split)
    if (first := part.examples[0].picture).digest:
        labelled = {Path(file).stem.casefold() for each in siblings for file in xml_files(each)}
        images = folders.file_names(Path(first.place).parent, IMAGE_SUFFIXES)
        skipped = [
            name for name in images if not {name.casefold(), stem(name).casefold()} & labelled
        ]
        reading.count("Images with no XML file, skipped", skipped)
    return part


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
    any_size = (1, 1) if reading.pixels == "unused" else None
    split = split or source.stem
    pictures = open_listed(
        ImageList(source, split, names, image_folders(xml, split), are_stems=True),
        [each.size or (None if each.objects else any_size) for each in annotations],
        lambda number: f"{xml / names[number]}.xml",
        reading,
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
    return Part(classes, None, to_examples(names, pictures, objects, reading))


def _every_object(all_xml: Sequence[Path]) -> list[VocObject]:
    found = []
    for file in (file for folder in all_xml for file in xml_files(folder)):
        with contextlib.suppress(InputError):  # Another split's fault is not this one's.
            found += annotation.objects if (annotation := read_annotation(file)) else []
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
