"""YOLO: a text file of labels for each image, in Ultralytics' layout or Darknet's."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from yolojax import limits
from yolojax.data import class_names
from yolojax.data.formats import folders
from yolojax.data.formats.folders import Listing, folder_and_name, stem
from yolojax.data.formats.objects import Objects, image_sides, to_examples
from yolojax.data.formats.pictures import ImageList, find_images, open_files
from yolojax.data.formats.reading import Part, Reading, SplitReader
from yolojax.data.formats.yolo_index import NAME_FILES, Index, read_index
from yolojax.data.formats.yolo_txt import read_rows
from yolojax.data.image_files import IMAGE_SUFFIXES
from yolojax.data.splits import role
from yolojax.errors import InputError, repeats
from yolojax.text_files import numbered_lines, read_text

# What Roboflow and CVAT write, whether or not there is such a split.
_EXPORTED_VAL = r"(\.\./)?valid/images|data/(test|valid)\.txt"


def splits(path: Path) -> dict[str, SplitReader]:
    index = read_index(path)
    places = {name: list(map(index.locate, own)) for name, own in index.splits.items()}
    training = [own for name, own in places.items() if role(name) == "train"]

    def is_real(name: str) -> bool:
        """Exports name splits that they lack, and small ones validate on the training images."""
        if not any(places[name]):
            return role(name) != "test" and not (role(name) == "val" and _lacks_val(index, name))
        return not (role(name) == "val" and places[name] in training)

    return {name: partial(_read, index, name) for name in filter(is_real, index.splits)}


def _lacks_val(index: Index, name: str) -> bool:
    """As against a misspelt path, or one on a disk that is not mounted."""
    root = index.bases[0]
    holders = [root, *folders.subfolders(root, folders.IMAGE_FOLDERS)]
    beside = [each for h in holders for each in folders.split_folders(h) + folders.split_lists(h)]
    is_usual = all(re.fullmatch(_EXPORTED_VAL, each) for each in index.splits[name])
    return is_usual and "val" not in (role(each.name) for each in beside)


def _listed_images(index: Index, split: str, reading: Reading) -> dict[str, str]:
    """Each image file, with its path as it was stated."""
    images: dict[str, str] = {}
    for stated in index.splits[split]:
        place = index.locate(stated)
        if place is None:
            raise InputError(
                f"{index.file}: {split} is {stated!r}, but there is no such folder or list. "
                "Correct the path, or remove the line."
            )
        if place != index.bases[0] / stated:
            reading.notes.append(f"{stated!r} was found as {place}")
        if place.is_dir():
            lines = files = folders.images_below(place)
        else:
            lines = [line for _, line in numbered_lines(read_text(place, limits.LIST_FILE))]
            bases = [place.parent, *index.bases, *folders.image_folders(place.parent, split)]
            files = find_images(ImageList(place, split, lines, bases), reading)
        if not files:
            raise InputError(f"{place} has no images ending in {', '.join(IMAGE_SUFFIXES)}.")
        images |= zip(files, lines, strict=True)
    return dict(sorted(images.items()))


def _label_folders(images: Path, stated: str, index: Index) -> Iterator[Path]:
    """`labels` in place of the last `images`, or else beside the images; as found, or as stated."""

    def swapped(path: str) -> str:
        folder = rf"(?i)(.*(?:^|/))(?:{'|'.join(folders.IMAGE_FOLDERS)})(?=/|$)"
        return re.sub(folder, r"\1labels", path, count=1)

    twin = Path(swapped(images.absolute().as_posix()))
    for parent in (twin, twin.parent):
        for labels in folders.subfolders(parent.parent, ["labels"]):
            yield labels / twin.relative_to(parent)
    yield from (twin, images)
    if not images.as_posix().endswith(stated):
        for path in (swapped(stated), stated):
            yield from folders.relocations(path, index.bases)


def _label_files(images: dict[str, str], index: Index, reading: Reading) -> list[str | None]:
    by_folder: dict[str, list[str]] = {}
    for image in images:
        by_folder.setdefault(folder_and_name(image)[0], []).append(image)
    found: dict[str, str | None] = {}
    orphans = []
    for folder, own in by_folder.items():
        stems = [stem(folder_and_name(image)[1]) for image in own]
        if repeated := repeats(stems):
            raise InputError(f"{folder} has two images named {repeated[0]!r}. Keep only one.")
        candidates = _label_folders(Path(folder), folder_and_name(images[own[0]])[0], index)
        for listing in (Listing(each, (".txt",)) for each in candidates):
            if any(files := list(map(listing.with_stem, stems))):
                found |= zip(own, files, strict=True)
                orphans += _orphans(listing, Path(folder))
                break
    reading.count("Label files with no image, skipped", orphans)
    return list(map(found.get, images))


def _orphans(labels: Listing, images: Path) -> list[str]:
    stems = {stem(name).casefold() for name in folders.file_names(images, IMAGE_SUFFIXES)}
    stems |= {each.stem.casefold() for each in folders.split_lists(labels.folder)}
    names = (name for name in labels.names if not name.lower().endswith(NAME_FILES))
    return [str(labels.folder / name) for name in names if stem(name).casefold() not in stems]


def _read(index: Index, split: str, reading: Reading) -> Part:
    images = _listed_images(index, split, reading)
    files = _label_files(images, index, reading)
    unlabelled = [image for image, file in zip(images, files, strict=True) if not file]
    reading.count("Images with no label file, read as having no objects", unlabelled)
    by_image = [read_rows(f, len(index.classes), index.has_keypoints) if f else [] for f in files]
    empty = [file for file, rows in zip(files, by_image, strict=True) if file and not rows]
    reading.count("Empty label files, read as having no objects", empty)

    pictures = open_files(list(images), reading)
    rows = [row for own in by_image for row in own]
    image = np.repeat(np.arange(len(images)), list(map(len, by_image)))
    objects = Objects(
        image,
        boxes=np.reshape([row.corners for row in rows], (-1, 4)) * image_sides(pictures)[image],
        labels=np.array([row.label for row in rows], int),
        place=lambda row: f"{files[image[row]]}, line {rows[row].line}",
    )
    polygons: Sequence[int] = [number for number, row in enumerate(rows) if row.is_polygon]
    reading.count(
        "Polygons read as their boxes", [*map(objects.place, polygons[:1])], len(polygons)
    )
    examples = to_examples(folders.short_names(list(images)), pictures, objects, reading)
    return Part(index.classes, class_names.numbered_ids(index.classes), examples)
