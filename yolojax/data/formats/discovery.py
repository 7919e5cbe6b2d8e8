"""Which dataset a path means, and in which format."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from yolojax.config import BUILTIN_SHAPES, FormatName
from yolojax.data.formats import coco, tfds, voc, voc_layout, yolo, yolo_index
from yolojax.data.formats.folders import subfolders
from yolojax.data.formats.reading import SplitReader
from yolojax.data.splits import role
from yolojax.errors import InputError

_DEVKIT_DEPTH = 2
_DEPTH = 3  # Enough for tensorflow_datasets/voc/2007/5.0.0.


class Catalogue(NamedTuple):
    format: FormatName
    places: list[Path]
    years: dict[str, dict[str, SplitReader]]
    """The stored splits of each year. A dataset that has no year uses the empty string."""


class _Format(NamedTuple):
    recognise: Callable[[Path], list[Path]]
    splits: Callable[[Path], dict[str, SplitReader]]


_FORMATS: dict[FormatName, _Format] = {
    "voc": _Format(voc_layout.recognise, voc.splits),
    "coco": _Format(coco.recognise, coco.splits),
    "yolo": _Format(yolo_index.recognise, yolo.splits),
    "tfds": _Format(tfds.recognise, tfds.splits),
}


def discover(data: str, wanted: FormatName) -> Catalogue:
    path = Path(data).expanduser()
    if not data or not path.exists():
        raise InputError(
            f"There is no folder {data!r}. Name a dataset's folder, its COCO .json, "
            f"data.yaml or Darknet .data file, or {BUILTIN_SHAPES}."
        )
    found = _nearest(path, wanted)
    years = [_voc_year(place) for _, place in found]
    kinds = sorted({name for name, _ in found})
    if len(found) > 1 and not (len(kinds) == 1 and all(years) and len(set(years)) == len(years)):
        listed = ", ".join(f"{place} ({name})" for name, place in found)
        choice = f", or choose with --format {'|'.join(kinds)}" if len(kinds) > 1 else ""
        raise InputError(f"{path} holds several datasets: {listed}. Name one of them{choice}.")
    places = [place for _, place in found]
    stored = [_FORMATS[kinds[0]].splits(place) for place in places]
    if len(stored) == len(stored[0]) == 1 and not role(name := next(iter(stored[0]))):
        stored = [{"train": stored[0][name]}]
    return Catalogue(kinds[0], places, dict(zip(years, stored, strict=True)))


def _nearest(path: Path, wanted: FormatName) -> list[tuple[FormatName, Path]]:
    """The datasets at `path`, or else on the first level below it that has any."""

    def datasets(level: list[Path]) -> list[tuple[FormatName, Path]]:
        return [
            (name, place)
            for name, reader in _FORMATS.items()
            if wanted in ("auto", name)
            for folder in level
            for place in reader.recognise(folder)
        ]

    # Converters leave their own files in a devkit and in VOCdevkit, which stays the original.
    for level in _levels(path, _DEVKIT_DEPTH) if wanted in ("auto", "voc") else []:
        if devkits := list(filter(voc_layout.is_devkit, level)):
            is_original = path in devkits or path.resolve().name.lower() == "vocdevkit"
            rivals = [] if is_original else [each for each in datasets([path]) if each[0] != "voc"]
            return [*rivals, *(("voc", each) for each in devkits)]
    for level in _levels(path, _DEPTH):
        if found := datasets(level):
            return found
    raise InputError(
        f"{path} holds no dataset{'' if wanted == 'auto' else f' in the format {wanted}'}. "
        "Pascal VOC needs a folder of XML files, COCO a JSON file of images and annotations, YOLO "
        "a data.yaml, .data or classes.txt file, and TFDS a dataset_info.json."
    )


def _levels(path: Path, depth: int) -> Iterator[list[Path]]:
    yield (level := [path])
    for _ in range(depth):
        yield (level := [each for folder in level for each in subfolders(folder)])


def _voc_year(place: Path) -> str:
    dated = re.search(r"voc[/_-]?(20\d\d)(/[\d.]+)?$", place.absolute().as_posix(), re.IGNORECASE)
    return dated[1] if dated else ""
