"""The one record type that every reader yields. A format's quirks stop at its reader."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8


class Picture(Protocol):
    """An image whose pixels are made on demand."""

    @property
    def width(self) -> int: ...

    @property
    def height(self) -> int: ...

    @property
    def digest(self) -> bytes:
        """Changes whenever the pixels do."""

    def pixels(self) -> UInt8[np.ndarray, "height width 3"]:
        """RGB."""


@dataclass(frozen=True, eq=False)
class Example:
    name: str
    picture: Picture
    boxes: Float[np.ndarray, "objects 4"]
    """float32 `xyxy` in continuous pixels, inside the picture and of positive area."""
    labels: Int[np.ndarray, " objects"]
    difficult: Bool[np.ndarray, " objects"]
    """Objects that are neither trained on nor scored."""


@dataclass(frozen=True, eq=False)
class Dataset:
    classes: tuple[str, ...]
    splits: dict[str, Sequence[Example]]
    notes: tuple[str, ...] = ()
    """What the reader repaired or found odd, for the user to see."""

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
        return digest.hexdigest()

    def summary(self) -> str:
        splits = (
            f"{split} {len(examples):,} images, {sum(len(each.boxes) for each in examples):,} boxes"
            for split, examples in self.splits.items()
        )
        return "; ".join([f"{len(self.classes)} classes", *splits])
