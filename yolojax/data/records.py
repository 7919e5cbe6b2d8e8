"""The one record type that every reader yields. A format's quirks stop at its reader."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from yolojax.config import FormatName
from yolojax.geometry import corners

Identifier = int | str


class Picture(Protocol):
    """An image whose pixels are made on demand."""

    @property
    def width(self) -> int: ...

    @property
    def height(self) -> int: ...

    @property
    def place(self) -> str:
        """Where it is stored."""

    @property
    def digest(self) -> bytes:
        """Changes whenever the pixels do."""

    def pixels(self) -> UInt8[np.ndarray, "height width 3"]:
        """RGB."""


@dataclass(frozen=True, eq=False, slots=True)
class Example:
    name: str
    image_id: Identifier
    """What COCO results call it."""
    picture: Picture
    boxes: Float[np.ndarray, "objects 4"]
    """float32 `xyxy` in continuous pixels, as they are scored."""
    labels: Int[np.ndarray, " objects"]
    difficult: Bool[np.ndarray, " objects"]
    """Objects that are neither trained on nor scored."""
    crowd: Bool[np.ndarray, " objects"]
    """Likewise, but regions of many objects, which absorb any number of detections."""
    areas: Float[np.ndarray, " objects"]
    """What sorts objects by size: the area that the labels state, or else the box's."""

    def targets(self) -> tuple[Float[np.ndarray, "targets 4"], Int[np.ndarray, " targets"]]:
        """The boxes and labels to train on: inside the picture, and of positive area."""
        boxes = self.boxes.clip(
            0, np.array([self.picture.width, self.picture.height] * 2, np.float32)
        )
        kept = (boxes[:, :2] < boxes[:, 2:]).all(axis=1) & ~self.difficult & ~self.crowd
        return boxes[kept], self.labels[kept]


def box_areas(boxes: Float[np.ndarray, "n 4"]) -> Float[np.ndarray, " n"]:
    return corners(boxes.astype(np.float64)).area


@dataclass(frozen=True, eq=False)
class Dataset:
    classes: tuple[str, ...]
    splits: dict[str, Sequence[Example]]
    category_ids: tuple[Identifier, ...] | None = None
    """What COCO results call each class; None if the labels only name them."""
    notes: tuple[str, ...] = ()
    """What the reader repaired or found odd, for the user to see."""
    format: FormatName = "auto"
    places: tuple[Path, ...] = ()
    """The files or folders in which the format was recognised."""

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 of the classes, pictures and labels in order, wherever they are stored."""
        digest = hashlib.sha256(json.dumps(self.classes).encode())
        for split, examples in sorted(self.splits.items()):
            digest.update(json.dumps([split, [len(each.boxes) for each in examples]]).encode())
            for example in examples:
                digest.update(example.picture.digest)
                columns = [example.boxes, example.labels, example.difficult]
                digest.update(np.column_stack(columns).astype("<f4").tobytes())
            boxes, crowd, areas = (column(examples, name) for name in ("boxes", "crowd", "areas"))
            # Left out where they add nothing, so that the fingerprints in stored runs hold.
            if crowd.any() or (areas != box_areas(boxes)).any():
                digest.update(np.column_stack([crowd, areas]).astype("<f8").tobytes())
        return digest.hexdigest()

    def summary(self) -> str:
        splits = (
            f"{split} {len(examples):,} images, {sum(len(each.boxes) for each in examples):,} boxes"
            for split, examples in self.splits.items()
        )
        return "; ".join([f"{len(self.classes)} classes", *splits])


def column(examples: Sequence[Example], name: str) -> np.ndarray:
    """One field of all the examples' objects, end to end."""
    return np.concatenate([getattr(each, name) for each in examples])


def owners(examples: Sequence[Example]) -> Int[np.ndarray, " objects"]:
    """For each row of a `column`, the number of its example."""
    return np.repeat(np.arange(len(examples)), [len(each.boxes) for each in examples])
