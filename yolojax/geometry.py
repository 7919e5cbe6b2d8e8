"""Lengths and areas of `xyxy` boxes.

Everything answers in its arguments' own array library, so the losses (JAX, float32) and the
evaluator (NumPy, float64) share one geometry, and importing it does not import JAX. An inverted
side has length zero.
"""

from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from jaxtyping import Float

if TYPE_CHECKING:
    import jax

    Tensor = TypeVar("Tensor", jax.Array, np.ndarray)
else:
    Tensor = TypeVar("Tensor")


def _library(array: Tensor) -> Any:
    return array.__array_namespace__()


def _extremes(array: Tensor) -> Any:
    """What has `minimum` and `maximum`."""
    if isinstance(array, np.ndarray | np.generic):
        return np
    from yolojax import extremes

    return extremes


def _length(start: Tensor, end: Tensor) -> Tensor:
    return _extremes(start).maximum(end - start, 0.0)


@dataclass(frozen=True)
class Corners(Generic[Tensor]):
    """Boxes as four arrays. Splitting them once, not at each use, halves a gradient's cost."""

    x1: Float[Tensor, "*#batch"]
    y1: Float[Tensor, "*#batch"]
    x2: Float[Tensor, "*#batch"]
    y2: Float[Tensor, "*#batch"]

    @property
    def width(self) -> Float[Tensor, "*batch"]:
        return _length(self.x1, self.x2)

    @property
    def height(self) -> Float[Tensor, "*batch"]:
        return _length(self.y1, self.y2)

    @property
    def area(self) -> Float[Tensor, "*batch"]:
        return self.width * self.height

    @property
    def size(self) -> Float[Tensor, "*batch 2"]:
        """Width and height."""
        return _library(self.x1).stack([self.width, self.height], axis=-1)

    @property
    def centre(self) -> Float[Tensor, "*batch 2"]:
        return _library(self.x1).stack([self.x1 + self.x2, self.y1 + self.y2], axis=-1) / 2

    @property
    def squared_diagonal(self) -> Float[Tensor, "*batch"]:
        return self.width**2 + self.height**2

    @property
    def xyxy(self) -> Float[Tensor, "*batch 4"]:
        return _library(self.x1).stack([self.x1, self.y1, self.x2, self.y2], axis=-1)


def around(x: Tensor, y: Tensor, width: Tensor, height: Tensor) -> Corners[Tensor]:
    return Corners(x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def corners(boxes: Float[Tensor, "*batch 4"]) -> Corners[Tensor]:
    return Corners(*_library(boxes).unstack(boxes, axis=-1))


def intersection(a: Corners[Tensor], b: Corners[Tensor]) -> Corners[Tensor]:
    """Inverted, and so of no area, where the boxes are disjoint."""
    xp = _extremes(a.x1)
    start = xp.maximum(a.x1, b.x1), xp.maximum(a.y1, b.y1)
    return Corners(*start, xp.minimum(a.x2, b.x2), xp.minimum(a.y2, b.y2))


def union_area(a: Corners[Tensor], b: Corners[Tensor]) -> Float[Tensor, "*batch"]:
    return a.area + b.area - intersection(a, b).area


def unclamped_areas(
    a: Corners[Tensor], b: Corners[Tensor]
) -> tuple[Float[Tensor, "*batch"], Float[Tensor, "*batch"]]:
    """Intersection and union as the papers' code has them: wrong for disjoint boxes."""
    both = intersection(a, b)
    shared = (both.x2 - both.x1) * (both.y2 - both.y1)
    return shared, a.area + b.area - shared


def enclosure(a: Corners[Tensor], b: Corners[Tensor]) -> Corners[Tensor]:
    """The smallest box that holds every corner, an inverted box's too."""
    xp = _extremes(a.x1)
    xs, ys = (a.x1, b.x1, a.x2, b.x2), (a.y1, b.y1, a.y2, b.y2)
    return Corners(*(reduce(pick, axis) for pick in (xp.minimum, xp.maximum) for axis in (xs, ys)))


def scaled(boxes: Corners[Tensor], factor: Any) -> Corners[Tensor]:
    """About their own centres."""
    dx, dy = (side * (factor - 1) / 2 for side in (boxes.width, boxes.height))
    return Corners(boxes.x1 - dx, boxes.y1 - dy, boxes.x2 + dx, boxes.y2 + dy)


def edge_offsets(a: Corners[Tensor], b: Corners[Tensor]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Left, top, right and bottom, from b's to a's."""
    return a.x1 - b.x1, a.y1 - b.y1, a.x2 - b.x2, a.y2 - b.y2


def centre_offset(
    a: Corners[Tensor], b: Corners[Tensor]
) -> tuple[Float[Tensor, "*batch"], Float[Tensor, "*batch"]]:
    """From b's centre to a's."""
    # Corners are subtracted first, which is exact for near boxes however far from the origin.
    left, top, right, bottom = edge_offsets(a, b)
    return (left + right) / 2, (top + bottom) / 2


def squared_centre_distance(a: Corners[Tensor], b: Corners[Tensor]) -> Float[Tensor, "*batch"]:
    dx, dy = centre_offset(a, b)
    return dx**2 + dy**2


def shape_iou(a: Float[Tensor, "n 2"], b: Float[Tensor, "m 2"]) -> Float[Tensor, "n m"]:
    """IoU of all pairs of (width, height) shapes laid on one corner. `b` must have area."""
    origin = _library(a).zeros((1, 1), dtype=a.dtype)
    rows = Corners(origin, origin, a[:, 0, None], a[:, 1, None])
    columns = Corners(origin, origin, b[None, :, 0], b[None, :, 1])
    return intersection(rows, columns).area / union_area(rows, columns)
