"""The records of COCO's JSON files, for labels and results alike.

Decoding into these skips the segmentations, which are nine tenths of the official files.
"""

import codecs
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from jaxtyping import Float, Int

from yolojax import limits
from yolojax.data.formats.objects import are_fractions
from yolojax.data.records import Identifier
from yolojax.errors import InputError, repeats
from yolojax.text_files import read_bytes

Xywh = tuple[float, float, float, float]


class Image(msgspec.Struct, gc=False):
    id: Identifier
    file_name: str
    width: float | None = None
    height: float | None = None


class Category(msgspec.Struct, gc=False):
    id: Identifier
    name: str
    supercategory: str | None = None


def read_json(file: Path, kind: Any) -> Any:
    content = read_bytes(file, limits.JSON_FILE).removeprefix(codecs.BOM_UTF8)
    try:
        return msgspec.json.decode(content, type=kind, strict=False)  # Takes "12" for 12.
    except msgspec.ValidationError as error:
        raise InputError(f"{file} is not in COCO's format: {error}. Correct it.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{file} cannot be read: {error}. Save it as JSON in UTF-8.") from None


def to_corners(boxes: list[Xywh], file: Path) -> Float[np.ndarray, "n 4"]:
    xywh = np.fromiter(itertools.chain.from_iterable(boxes), float).reshape(-1, 4)
    if are_fractions(xywh):
        raise InputError(f"{file} has boxes in fractions of the image. COCO's are in pixels.")
    return np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])


def rows_of(
    ids: Sequence[Identifier], table: Sequence[Image | Category], kind: str, file: Path
) -> Int[np.ndarray, " annotations"]:
    """The row of `table` that each annotation's id refers to."""
    if repeated := repeats([each.id for each in table]):
        raise InputError(f"{file} has the {kind} id {repeated[0]!r} twice. Give each its own.")
    place_of = {each.id: place for place, each in enumerate(table)}
    try:
        return np.array([place_of[each] for each in ids], int)
    except KeyError as error:
        raise InputError(
            f"{file}, annotations[{ids.index(error.args[0])}]: no {kind} has the id {error}. "
            f"Add that {kind}, or remove the annotation."
        ) from None
