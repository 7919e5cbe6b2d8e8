"""COCO JSON: the official layout, Roboflow's, or a single file."""

import mmap
import re
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from yolojax.data import class_names
from yolojax.data.formats import folders
from yolojax.data.formats.coco_json import Category, Image, Xywh, read_json, rows_of, to_corners
from yolojax.data.formats.objects import Objects, to_examples
from yolojax.data.formats.pictures import ImageList, open_listed
from yolojax.data.formats.reading import Part, Reading, SplitReader
from yolojax.data.records import Identifier
from yolojax.data.splits import is_role, role
from yolojax.errors import InputError, repeats

_USUAL_NAME = r"instances_(train|val|test)\d*|_annotations\.coco"
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_")


class _Annotation(msgspec.Struct, gc=False):
    image_id: Identifier
    category_id: Identifier
    bbox: Xywh
    area: float | None = None
    iscrowd: bool | float | None = None
    score: float | None = None


class _Labels(msgspec.Struct):
    images: list[Image]
    categories: list[Category]
    annotations: list[_Annotation] = []


def recognise(path: Path) -> list[Path]:
    if path.is_file():
        return [path] if path.suffix.lower() == ".json" else []
    return [path] if _label_files(path) else []


def splits(path: Path) -> dict[str, SplitReader]:
    files = [path] if path.is_file() else _label_files(path)
    names = list(map(_split_name, files))
    repeated = repeats(names)
    return {
        f"{name}-{file.stem}" if name in repeated else name: partial(_read, file)
        for name, file in zip(names, files, strict=True)
    }


def _label_files(root: Path) -> list[Path]:
    holders = [root, *folders.split_folders(root)]
    holders += [each for holder in holders for each in folders.subfolders(holder, ["annotations"])]
    found = (file for holder in holders for file in folders.files(holder, ".json"))
    return [file for file in found if not file.name.startswith(_OTHER_TASKS) and _has_images(file)]


def _has_images(file: Path) -> bool:
    """Tells labels from results and other JSON, without reading all of a large file."""
    if re.fullmatch(_USUAL_NAME, file.stem):  # Even if empty, lest its split seem absent.
        return True
    try:
        with file.open("rb") as stream:
            content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError, ValueError:
        return False
    with content:
        return content.find(b'"file_name"') >= 0 and content.find(b'"images"') >= 0


def _split_name(file: Path) -> str:
    name = re.sub(r"^(instances|image_info)_", "", file.stem)
    folder = file.absolute().parent
    holder = folder.parent if folder.name.lower() == "annotations" else folder
    return holder.name if is_role(holder.name) and not role(name) else name


def _read(file: Path, reading: Reading) -> Part:
    labels: _Labels = read_json(file, _Labels)
    annotations = labels.annotations
    if not labels.images:
        raise InputError(f"{file} lists no images. Choose another split.")
    if annotations and all(each.score is not None for each in annotations):
        reading.notes.append(f"The objects in {file} have scores, as detections do")
    # In order of id, which is how pycocotools settles equal scores.
    images = sorted(labels.images, key=_by_id)
    categories = _categories(labels)
    image = rows_of([each.image_id for each in annotations], images, "image", file)
    label = rows_of([each.category_id for each in annotations], categories, "category", file)

    paths, split = [each.file_name for each in images], _split_name(file)
    pictures = open_listed(
        ImageList(file, split, paths, folders.image_folders(file.parent, split)),
        [(each.width, each.height) if each.width and each.height else None for each in images],
        lambda number: f"{file}, image {images[number].id!r}",
        reading,
    )
    order = np.argsort(image, kind="stable")
    objects = Objects(
        image=image[order],
        boxes=to_corners([each.bbox for each in annotations], file)[order],
        labels=label[order],
        place=lambda row: f"{file}, annotations[{order[row]}]",
        crowd=np.array([each.iscrowd for each in annotations], bool)[order],
        areas=np.array([each.area or None for each in annotations], float)[order],
    )
    unsized = [number for number, each in enumerate(annotations) if not each.area]
    first = [f"{file}, annotations[{number}]" for number in unsized[:1]]
    reading.count("Objects with no stated area, sized by their boxes", first, len(unsized))
    image_ids = [each.id for each in images]
    return Part(
        class_names.checked([each.name for each in categories], file),
        tuple(each.id for each in categories),
        to_examples(
            folders.short_names(paths), pictures, objects, reading, image_ids, repair=False
        ),
    )


def _by_id(row: Image | Category) -> tuple[bool, Identifier]:
    """A number that was saved as text sorts as the number."""
    is_text = isinstance(row.id, str) and not re.fullmatch(r"\d{1,99}", row.id)
    return is_text, row.id if is_text else int(row.id)


def _categories(labels: _Labels) -> list[Category]:
    """In order of id, without the unused parent of all classes that Roboflow lists as 0."""
    parents = {each.supercategory for each in labels.categories}
    categories = sorted(labels.categories, key=_by_id)
    match categories:
        case [Category(0, name, "none"), *others] if name in parents and others:
            if all(each.category_id != 0 for each in labels.annotations):
                return others
    return categories
