"""What every reader does between its own labels and the finished examples."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from yolojax.data.formats.folders import Listing, parted, relocations, subfolders
from yolojax.data.image_files import IMAGE_SUFFIXES, ImageFile, Inspection, inspect_files
from yolojax.data.records import Example, Identifier, Picture, box_areas
from yolojax.errors import InputError

Size = tuple[float, float]

# Less than this over an edge is the round-off of labels in fractions, and not worth a note.
_EDGE_TOLERANCE = 0.05


class NoImages(InputError):
    """The labels were found, but none of their images."""


class Part(NamedTuple):
    """One stored split, with the classes that its labels count in."""

    classes: tuple[str, ...]
    category_ids: tuple[Identifier, ...] | None
    examples: list[Example]


class Objects(NamedTuple):
    """A whole split's objects, in order of image."""

    image: Int[np.ndarray, " objects"]
    boxes: Float[np.ndarray, "objects 4"]
    labels: Int[np.ndarray, " objects"]
    place: Callable[[int], str]
    """Where a row was read, for messages."""
    difficult: Bool[np.ndarray, " objects"] | None = None
    crowd: Bool[np.ndarray, " objects"] | None = None
    areas: Float[np.ndarray, " objects"] | None = None
    """NaN where the labels state none."""


@dataclass
class Reading:
    """What the reader of a split is asked for, and what it has to report."""

    images: Path | None = None
    """Where the user says that the images are."""
    pixels: bool = True
    """False leaves the images unopened wherever the labels state their sizes."""
    every_class: bool = False
    """Whether the classes must include those that only other splits have."""
    notes: list[str] = field(default_factory=list)

    def count(self, finding: str, places: Sequence[str], total: int | None = None) -> None:
        if places:
            self.notes.append(f"{finding}: {total or len(places):,}, such as {places[0]}")

    def find_images(
        self, stated: Sequence[str], bases: Iterable[Path], source: str | Path
    ) -> list[str]:
        """The files that a list's paths mean. Those of one stated folder must lie in one."""
        bases = [self.images, *subfolders(self.images)] if self.images else list(bases)
        bases = [base for base in dict.fromkeys(bases) if base.is_dir()]
        paths = list(map(parted, stated))
        by_folder: dict[str, list[str]] = {}
        for folder, name in paths:
            by_folder.setdefault(folder, []).append(name)
        found = {
            folder: _best_match(names, dict.fromkeys([*relocations(folder, bases), *bases]))
            for folder, names in by_folder.items()
        }
        files = [found[folder].get(name, "") for folder, name in paths]
        if missing := [path for path, file in zip(stated, files, strict=True) if not file]:
            raise (NoImages if len(missing) == len(files) else InputError)(
                f"{source} lists {missing[0]!r}, but there is no such image "
                f"({len(missing):,} of {len(files):,} are missing). Add the files, name their "
                "folder with --images, or take them off the list."
            )
        if repeated := repeats(files):
            raise InputError(f"{source} lists {repeated[0]!r} twice. List each image once.")
        return files

    def pictures(
        self,
        stated: Sequence[str],
        sizes: Sequence[Size | None],
        bases: Iterable[Path],
        source: str | Path,
        place: Callable[[int], str],
    ) -> list[ImageFile]:
        """The listed images, held to any sizes that their labels, at `place`, state."""
        if not self.pixels and all(sizes):
            known = zip(stated, filter(None, sizes), strict=True)
            return [ImageFile(path, round(width), round(height)) for path, (width, height) in known]
        pictures = self.open_files(self.find_images(stated, bases, source))
        for number, (size, picture) in enumerate(zip(sizes, pictures, strict=True)):
            if size and size != (picture.width, picture.height):
                raise InputError(
                    f"{place(number)}: the size is {size[0]:g} x {size[1]:g}, but the upright "
                    f"image is {picture.width} x {picture.height}. If {picture.place} was resized, "
                    "or turned by its EXIF tag, after labelling, do the same to its boxes; if not, "
                    "correct the size."
                )
        return pictures

    def open_files(self, files: Sequence[str]) -> list[ImageFile]:
        inspections = inspect_files(files)
        self.count_conversions(files, inspections)
        return [ImageFile(file, *each[:3]) for file, each in zip(files, inspections, strict=True)]

    def count_conversions(self, places: Sequence[str], inspections: Sequence[Inspection]) -> None:
        both = list(zip(places, inspections, strict=True))
        self.count("Images turned upright", [place for place, each in both if each.is_turned])
        self.count("Images converted to RGB", [place for place, each in both if not each.is_rgb])

    def examples(
        self,
        names: Sequence[str],
        pictures: Sequence[Picture],
        objects: Objects,
        image_ids: Sequence[Identifier] | None = None,
        *,
        repair: bool = True,
    ) -> list[Example]:
        """Check the boxes and deal them out. Without `repair` they are scored as labelled."""
        sides = np.array([(each.width, each.height) * 2 for each in pictures])[objects.image]
        boxes, kept = self._check_boxes(objects, sides, repair)
        boxes, unflagged = boxes.astype(np.float32), np.zeros(len(boxes), bool)
        stated_areas = np.nan if objects.areas is None else objects.areas
        columns = (
            boxes,
            objects.labels.astype(np.int32),
            unflagged if objects.difficult is None else objects.difficult,
            unflagged if objects.crowd is None else objects.crowd,
            np.where(np.isnan(stated_areas), box_areas(boxes), stated_areas),
        )
        ends = np.searchsorted(objects.image[kept], np.arange(len(names) + 1)).tolist()
        rows = list(itertools.starmap(slice, itertools.pairwise(ends)))
        dealt = (map(column[kept].__getitem__, rows) for column in columns)
        return list(map(Example, names, image_ids or map(_usual_id, names), pictures, *dealt))

    def _check_boxes(
        self, objects: Objects, sides: Int[np.ndarray, "objects 4"], repair: bool
    ) -> tuple[Float[np.ndarray, "objects 4"], Bool[np.ndarray, " objects"]]:
        def refuse(faulty: Bool[np.ndarray, " objects"], fault: str) -> None:
            for row in np.flatnonzero(faulty)[:1]:
                raise InputError(f"{objects.place(row)}: the box {fault.format(*sides[row])}.")

        def count(found: Bool[np.ndarray, " objects"], finding: str) -> None:
            rows = np.flatnonzero(found)
            self.count(finding, [objects.place(row) for row in rows[:1]], len(rows))

        boxes = objects.boxes
        refuse(~np.isfinite(boxes.sum(axis=1)), "is not four finite numbers. Correct it")
        refuse((boxes[:, 2:] - boxes[:, :2]).min(axis=1) < 0, "has a negative size. Correct it")
        count(_repeated_rows(objects), "Objects listed twice, which scoring counts twice")
        inside = boxes.clip(0, sides)
        has_area = box_areas(inside.astype(np.float32)) > 0
        overhangs = has_area & (np.abs(inside - boxes) > _EDGE_TOLERANCE).any(axis=1)
        if not repair:
            count(overhangs, "Boxes clipped to their image for training, but not for scoring")
            count(~has_area, "Boxes with no area in their image, not trained on but scored")
            return boxes, np.ones_like(has_area)
        is_outside = ~has_area & (box_areas(boxes.astype(np.float32)) > 0)
        refuse(is_outside, "is outside the {} x {} image. Correct or remove it")
        count(overhangs, "Boxes clipped to their image")
        count(~has_area, "Boxes with no area, skipped")
        return inside, has_area


SplitReader = Callable[[Reading], Part]


def repeats(values: Sequence[Identifier]) -> list[Identifier]:
    return [value for value, count in Counter(values).items() if count > 1]


def _best_match(names: Sequence[str], folders: Iterable[Path]) -> dict[str, str]:
    """The files of the first folder that has all the names, or else of the one with the most."""
    best: dict[str, str] = {}
    for listing in (Listing(folder, IMAGE_SUFFIXES) for folder in folders):
        found = {name: file for name in names if (file := listing.named(name))}
        if len(found) == len(set(names)):
            return found
        best = max(best, found, key=len)
    return best


def _usual_id(name: str) -> Identifier:
    """COCO's files are named after their ids."""
    numbered = re.fullmatch(r"(?:COCO_[a-z]+\d{4}_)?([0-9]{1,18})", name)
    return int(numbered[1]) if numbered else name


def _repeated_rows(objects: Objects) -> Bool[np.ndarray, " objects"]:
    rows = np.column_stack([objects.image, objects.labels, objects.boxes])
    # One key that equal rows share brings them together, at a sixth of a lexsort's cost.
    key = sum(weight * values for weight, values in zip(np.pi ** np.arange(6), rows.T, strict=True))
    order = np.argsort(key, kind="stable")
    repeated = np.zeros(len(rows), bool)
    repeated[order[1:]] = (rows[order[1:]] == rows[order[:-1]]).all(axis=1)
    return repeated
