"""One YOLO label file: a line for each object, in fractions of the image."""

import re
from typing import NamedTuple

from yolojax import limits
from yolojax.errors import InputError
from yolojax.text_files import numbered_lines, read_text

# A box may reach over the edge, but a value beyond this is in pixels.
_LIMIT = 2


class Row(NamedTuple):
    line: int
    label: int
    corners: tuple[float, float, float, float]
    is_polygon: bool


def read_rows(file: str, classes: int, has_keypoints: bool) -> list[Row]:
    lines = [each for each in numbered_lines(read_text(file)) if not each[1].startswith("#")]
    limits.OBJECTS.check(len(lines), file)
    rows = []
    for number, line in lines:
        try:
            rows.append(Row(number, *_parse(line, classes, has_keypoints)))
        except ValueError as error:
            raise InputError(f"{file}, line {number}: {line[:80]!r} {error}.") from None
    return rows


def _numbers(line: str) -> list[float]:
    """Commas part the fields when nothing else does, and are decimal commas otherwise."""
    if "," in line or ";" in line:
        fields = re.split(r",?[;\s]+", line.rstrip(",;"))
        line = " ".join(fields).replace(",", "." if len(fields) > 1 else " ")
    try:
        return list(map(float, line.split()))
    except ValueError:
        raise ValueError("is not all numbers. Write: class x y width height") from None


def _parse(
    line: str, classes: int, has_keypoints: bool
) -> tuple[int, tuple[float, float, float, float], bool]:
    numbers = _numbers(line)[: 5 if has_keypoints else None]
    if len(numbers) < 5 or len(numbers) % 2 == 0:
        raise ValueError(f"has {len(numbers)} numbers. Write five: class x y width height")
    label, *values = numbers
    if not (label.is_integer() and 0 <= label < classes):
        raise ValueError(f"has the class {label:g}. The names allow 0 to {classes - 1}")
    if max(values) > _LIMIT or min(values) < -_LIMIT:
        raise ValueError("is not in fractions. Divide by the image's width and height")
    if len(values) > 4:
        xs, ys = values[::2], values[1::2]
        return int(label), (min(xs), min(ys), max(xs), max(ys)), True
    x, y, width, height = values
    return int(label), (x - width / 2, y - height / 2, x + width / 2, y + height / 2), False
