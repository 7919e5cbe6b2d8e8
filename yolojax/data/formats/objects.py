"""From a split's boxes, as its reader found them, to checked examples."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from yolojax import limits
from yolojax.data.formats.reading import Reading
from yolojax.data.records import Example, Identifier, Picture, box_areas
from yolojax.errors import InputError

# Less than this over an edge is the round-off of labels in fractions, and not worth a note.
_EDGE_TOLERANCE = 0.05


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


def image_sides(pictures: Sequence[Picture]) -> Int[np.ndarray, "images 4"]:
    """What turns `xyxy` fractions into pixels."""
    return np.array([(each.width, each.height) * 2 for each in pictures])


def are_fractions(boxes: Float[np.ndarray, "n 4"]) -> bool:
    return bool(len(boxes) and boxes.max() <= 1 and (boxes % 1).any())


def to_examples(
    names: Sequence[str],
    pictures: Sequence[Picture],
    objects: Objects,
    reading: Reading,
    image_ids: Sequence[Identifier] | None = None,
    *,
    repair: bool = True,
) -> list[Example]:
    """Check the boxes and deal them out. Without `repair` they are scored as labelled."""
    counts = np.bincount(objects.image, minlength=len(pictures))
    limits.OBJECTS.check(int(counts.max()), pictures[int(counts.argmax())].place)
    boxes, kept = _check_boxes(objects, image_sides(pictures)[objects.image], reading, repair)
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
    return list(
        map(Example, names, image_ids or map(_usual_id, names), pictures, *dealt, strict=True)
    )


def _check_boxes(
    objects: Objects, sides: Int[np.ndarray, "objects 4"], reading: Reading, repair: bool
) -> tuple[Float[np.ndarray, "objects 4"], Bool[np.ndarray, " objects"]]:
    def refuse(faulty: Bool[np.ndarray, " objects"], fault: str) -> None:
        for row in np.flatnonzero(faulty)[:1].tolist():
            raise InputError(f"{objects.place(row)}: the box {fault.format(*sides[row])}.")

    def count(found: Bool[np.ndarray, " objects"], finding: str) -> None:
        rows = np.flatnonzero(found)
        reading.count(finding, [objects.place(row) for row in rows[:1].tolist()], len(rows))

    boxes = objects.boxes
    is_finite = np.abs(boxes) <= np.finfo(np.float32).max
    refuse(~is_finite.all(axis=1), "is not four finite numbers. Correct it")
    if (areas := objects.areas) is not None:  # Scoring would pass over such an object.
        refuse((areas < 0) | np.isinf(areas), "has an impossible area. Correct it, or leave it out")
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
