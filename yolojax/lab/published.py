"""The directions behind the DIoU paper's simulation, which are not its losses' gradients.

docs/simulation.md lists the six departures, under the letters used here.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from yolojax import geometry
from yolojax.boxes import terms
from yolojax.geometry import Corners, around


class Xywh(NamedTuple):
    """Boxes by centre and size, or a direction in which to move them."""

    x: Float[Array, " cases"]
    y: Float[Array, " cases"]
    width: Float[Array, " cases"]
    height: Float[Array, " cases"]


_Measure = Callable[[Corners[Array], Corners[Array]], Array]


def _ascent(measure: _Measure, boxes: Xywh, targets: Xywh) -> Xywh:
    return jax.grad(lambda own: measure(around(*own), around(*targets)).sum())(boxes)


def _doubled_in_size(measure: _Measure, boxes: Xywh, targets: Xywh) -> Xywh:
    """Departure A."""
    x, y, width, height = _ascent(measure, boxes, targets)
    return Xywh(x, y, 2 * width, 2 * height)


def _iou(boxes: Xywh, targets: Xywh, mean: Array) -> Xywh:
    return _doubled_in_size(terms.overlap, boxes, targets)


def _giou(boxes: Xywh, targets: Xywh, mean: Array) -> Xywh:
    def measure(a: Corners[Array], b: Corners[Array]) -> Array:
        return terms.overlap(a, b) + terms.unclamped_fill(a, b)  # Departure B.

    return _doubled_in_size(measure, boxes, targets)


def _diou(boxes: Xywh, targets: Xywh, mean: Array) -> Xywh:
    a, b = around(*boxes), around(*targets)
    hull = geometry.enclosure(a, b)
    pull = 2 / hull.squared_diagonal
    push = pull * terms.distance_penalty(a, b)

    def along(offset: Array, before: Array, after: Array, own: Array, other: Array) -> list[Array]:
        """For centre and size. `before` and `after` say which edges are outside the target."""
        low, high = before.astype(offset.dtype), after.astype(offset.dtype)
        growth = (low + high) / 2
        own_growth = jnp.where(before & after, -1, growth)  # Departure E.
        # C is the sign of the push on the centre, and D every use of the other side.
        return [
            -pull * offset - push * (own + other) * (high - low),
            push * (own * own_growth + other * growth),
        ]

    dx, dy = geometry.centre_offset(a, b)
    x, width = along(dx, a.x1 < b.x1, a.x2 > b.x2, hull.width, hull.height)
    y, height = along(dy, a.y1 < b.y1, a.y2 > b.y2, hull.height, hull.width)
    return jax.tree.map(jnp.add, _iou(boxes, targets, mean), Xywh(x, y, width, height))


def _ciou(boxes: Xywh, targets: Xywh, mean: Array) -> Xywh:
    factor = around(*boxes).squared_diagonal  # Departure F.
    aspect = _ascent(terms.aspect_penalty, boxes, targets)
    return jax.tree.map(lambda d, v: d - factor * v, _diou(boxes, targets, mean), aspect)


PUBLISHED = {"iou": _iou, "giou": _giou, "diou": _diou, "ciou": _ciou}
