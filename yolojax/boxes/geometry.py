"""Lengths and areas of `xyxy` boxes.

Each function answers in its arguments' own array library, so the losses (JAX, float32) and the
evaluator (NumPy, float64) share one geometry. An inverted side has length zero.
"""

from typing import Any, TypeVar

import jax
import numpy as np
from jaxtyping import Float

Tensor = TypeVar("Tensor", jax.Array, np.ndarray)


def _library(array: Tensor) -> Any:
    return array.__array_namespace__()


def _length(start: Tensor, end: Tensor) -> Tensor:
    return _library(start).maximum(end - start, 0)


def sides(
    boxes: Float[Tensor, "*batch 4"],
) -> tuple[Float[Tensor, "*batch"], Float[Tensor, "*batch"]]:
    """Width and height."""
    return _length(boxes[..., 0], boxes[..., 2]), _length(boxes[..., 1], boxes[..., 3])


def centre(
    boxes: Float[Tensor, "*batch 4"],
) -> tuple[Float[Tensor, "*batch"], Float[Tensor, "*batch"]]:
    """The centre's x and y."""
    return (boxes[..., 0] + boxes[..., 2]) / 2, (boxes[..., 1] + boxes[..., 3]) / 2


def area(boxes: Float[Tensor, "*batch 4"]) -> Float[Tensor, "*batch"]:
    width, height = sides(boxes)
    return width * height


def intersection_area(
    a: Float[Tensor, "*#batch 4"], b: Float[Tensor, "*#batch 4"]
) -> Float[Tensor, "*batch"]:
    xp = _library(a)
    width = _length(xp.maximum(a[..., 0], b[..., 0]), xp.minimum(a[..., 2], b[..., 2]))
    height = _length(xp.maximum(a[..., 1], b[..., 1]), xp.minimum(a[..., 3], b[..., 3]))
    return width * height


def union_area(
    a: Float[Tensor, "*#batch 4"], b: Float[Tensor, "*#batch 4"]
) -> Float[Tensor, "*batch"]:
    return area(a) + area(b) - intersection_area(a, b)


def enclosing_sides(
    a: Float[Tensor, "*#batch 4"], b: Float[Tensor, "*#batch 4"]
) -> tuple[Float[Tensor, "*batch"], Float[Tensor, "*batch"]]:
    """Width and height of the smallest box that holds every corner, inverted ones too."""
    xp = _library(a)
    low, high = xp.minimum(a, b), xp.maximum(a, b)
    width = xp.maximum(high[..., 0], high[..., 2]) - xp.minimum(low[..., 0], low[..., 2])
    height = xp.maximum(high[..., 1], high[..., 3]) - xp.minimum(low[..., 1], low[..., 3])
    return width, height


def squared_centre_distance(
    a: Float[Tensor, "*#batch 4"], b: Float[Tensor, "*#batch 4"]
) -> Float[Tensor, "*batch"]:
    # Corners are subtracted first, which is exact for near boxes however far from the origin.
    dx, dy = centre(a - b)
    return dx**2 + dy**2


def shape_iou(a: Float[Tensor, "n 2"], b: Float[Tensor, "m 2"]) -> Float[Tensor, "n m"]:
    """IoU of all pairs of (width, height) shapes laid on one corner. `b` must have area."""
    xp = _library(a)
    a, b = (xp.concat([xp.zeros_like(shapes), shapes], axis=-1) for shapes in (a, b))
    return intersection_area(a[:, None], b[None]) / union_area(a[:, None], b[None])
