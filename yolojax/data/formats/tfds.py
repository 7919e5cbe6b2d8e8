"""tensorflow-datasets, prepared as ArrayRecord: `voc`, `coco` and any with their features."""

import functools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import UInt8

from yolojax.data import cache, class_names
from yolojax.data.formats import folders
from yolojax.data.formats.objects import Objects, image_sides, to_examples
from yolojax.data.formats.pictures import count_conversions
from yolojax.data.formats.reading import Part, Reading, SplitReader
from yolojax.data.formats.voc_xml import PIXEL_OFFSET
from yolojax.data.image_files import Inspection, decode, inspect
from yolojax.errors import InputError
from yolojax.text_files import read_text

_DESCRIPTIONS = ("dataset_info.json", "features.json")
_CLASS_KEYS = ("pythonClassName", "python_class_name", "type")
_OWN_CLASS = re.compile(r"tensorflow_datasets\.core\.features\.\w+\.\w+")
_COLUMNS = ("bbox", "label", "is_difficult", "is_crowd", "area")
# Fractions in float32 are off by 1e-4 pixels at most. Rounding gives the original numbers back.
_DECIMALS = 3


@dataclass(frozen=True, slots=True)
class Record:
    """A `Picture` in a prepared split."""

    folder: Path
    split: str
    index: int
    width: int
    height: int
    digest: bytes

    @property
    def place(self) -> str:
        return _place(self.folder, self.split, self.index)

    def pixels(self) -> UInt8[np.ndarray, "height width 3"]:
        return decode(_records(self.folder, self.split)[self.index]["image"], self)


class _Entry(NamedTuple):
    """A record without its pixels."""

    image_id: int | None
    name: str
    index_in_split: int
    inspection: Inspection
    objects: dict[str, list[float]]


def recognise(path: Path) -> list[Path]:
    is_prepared = all((path / name).is_file() for name in _DESCRIPTIONS)
    return [path] if is_prepared else []


def splits(folder: Path) -> dict[str, SplitReader]:
    info = _builder(folder).info
    try:
        info.features["image"], info.features["objects"]["bbox"], info.features["objects"]["label"]
    except KeyError, TypeError, AttributeError:
        raise InputError(
            f"{folder} lacks the features image, objects/bbox and objects/label. "
            "Name a detection dataset, such as voc or coco."
        ) from None
    if not any(folder.glob("*.array_record-*")):
        raise InputError(
            f"{folder} is not stored as ArrayRecord, which is read without TensorFlow. "
            "Prepare it again with file_format='array_record'; docs/data.md has the command."
        )
    return {name: functools.partial(_read, folder, name) for name in info.splits}


def _builder(folder: Path) -> Any:
    import tensorflow_datasets as tfds  # Slow to import.

    try:
        for name in _DESCRIPTIONS:
            json.loads(read_text(folder / name), object_pairs_hook=_refuse_foreign_classes)
        return tfds.builder_from_directory(folder)
    except Exception as error:  # TFDS and protobuf share no narrower class.
        raise InputError(f"{folder} cannot be opened by TFDS: {error}. Prepare it again.") from None


def _refuse_foreign_classes(entries: list[tuple[str, Any]]) -> None:
    """TFDS would import the module of any class that a feature names."""
    for key, text in (entry for entry in entries if isinstance(entry[1], str)):
        if key in _CLASS_KEYS and "." in text and not _OWN_CLASS.fullmatch(text):
            raise ValueError(f"the feature {text[:80]!r} is not TFDS's own, and could run code")
        if key in ("json", "content"):  # Older versions keep JSON within text.
            json.loads(text, object_pairs_hook=_refuse_foreign_classes)


def _open_records(folder: Path, split: str) -> Any:
    import tensorflow_datasets as tfds

    decoders = {"image": tfds.decode.SkipDecoding()}
    return _builder(folder).as_data_source(split, decoders=decoders, file_format="array_record")


_records = functools.cache(_open_records)


def _place(folder: Path, split: str, index: int) -> str:
    return f"{folder}, {split} record {index}"


def _entry(records: Any, index: int, place: str) -> _Entry:
    try:
        record = records[index]
    except Exception as error:
        raise InputError(f"{place} cannot be read: {error}. Prepare the data again.") from None
    name = record.get("image/filename", b"").decode()
    objects = {
        k: np.ravel(v).astype(float).tolist() for k, v in record["objects"].items() if k in _COLUMNS
    }
    image_id = int(record["image/id"]) if "image/id" in record else None
    return _Entry(image_id, name, index, inspect(record["image"], place), objects)


def _entries(folder: Path, split: str) -> list[_Entry]:
    """In order of id or name, as from the original files; TFDS shuffles them."""
    stamps = [cache.stamp(str(file)) for file in sorted(folder.glob("*.array_record-*"))]
    key = f"{folder.resolve()} {split} {stamps}"
    if (entries := cache.recall(key, list[_Entry])) is None:
        _records.cache_clear()
        records = _records(folder, split)
        indices = cache.with_progress(range(len(records)), len(records))
        entries = sorted(_entry(records, index, _place(folder, split, index)) for index in indices)
        if len(entries) >= cache.LARGE and all(stamps):
            cache.remember(key, entries)
    return entries


def _read(folder: Path, split: str, reading: Reading) -> Part:
    entries = _entries(folder, split)
    features = _builder(folder).info.features["objects"]
    classes = class_names.checked(features["label"].names, folder)
    pictures = [Record(folder, split, e.index_in_split, *e.inspection[:3]) for e in entries]
    count_conversions([each.place for each in pictures], [e.inspection for e in entries], reading)

    columns = {
        name: np.array([value for each in entries for value in each.objects[name]])
        for name in entries[0].objects
    }
    image = np.repeat(np.arange(len(entries)), [len(each.objects["label"]) for each in entries])
    sides = image_sides(pictures)[image]
    boxes = (columns["bbox"].reshape(-1, 4)[:, [1, 0, 3, 2]] * sides).round(_DECIMALS)
    is_voc, is_coco = "is_difficult" in columns, "is_crowd" in columns
    objects = Objects(
        image,
        boxes=boxes - PIXEL_OFFSET if is_voc else boxes,
        labels=columns["label"].astype(int),
        place=lambda row: pictures[image[row]].place,
        difficult=columns["is_difficult"] > 0 if is_voc else None,
        crowd=columns["is_crowd"] > 0 if is_coco else None,
        areas=columns.get("area"),
    )
    if (objects.labels < 0).any():
        raise InputError(
            f"{objects.place(int(objects.labels.argmin()))} has an object with no class."
        )
    names = folders.short_names([each.name or f"{split}-{each.index_in_split}" for each in entries])
    image_ids = [each.image_id for each in entries if each.image_id is not None]
    examples = to_examples(names, pictures, objects, reading, image_ids, repair=not is_coco)
    return Part(classes, class_names.numbered_ids(classes), examples)
