"""The IoU losses with the hand-written gradients that trained their papers' YOLOv3 rows.

`gdarknet` is the GIoU paper's Darknet, and `ddarknet` the DIoU paper's. Values are unchanged.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from yolojax import geometry
from yolojax.boxes import terms
from yolojax.boxes.losses import ciou_loss, diou_loss, giou_loss, iou_loss
from yolojax.boxes.terms import Boxes, Sides, as_pair, ratio, steered
from yolojax.geometry import Corners, around

_ALPHA_EPSILON = 1e-6  # The DIoU code's own.


def _geared(a: Corners[Array], centre: int, size: int) -> Corners[Array]:
    """The same boxes, with their gradients in centre and in size multiplied."""
    gears = around(
        centre * (a.x1 + a.x2) / 2,
        centre * (a.y1 + a.y2) / 2,
        size * (a.x2 - a.x1),
        size * (a.y2 - a.y1),
    )
    return Corners(*map(steered, vars(a).values(), vars(gears).values(), strict=True))


def _overlap(a: Corners[Array], b: Corners[Array]) -> Float[Array, "*batch"]:
    return ratio(*geometry.unclamped_areas(a, b))


def _diou_cost(a: Corners[Array], b: Corners[Array]) -> Float[Array, "*batch"]:
    diagonal = geometry.enclosure(_geared(a, centre=-1, size=1), b).squared_diagonal
    distance = ratio(geometry.squared_centre_distance(a, b), diagonal)
    return distance - terms.overlap(_geared(a, centre=1, size=2), b)


@jax.jit
def iou_gdarknet_loss(pred: Boxes, target: Boxes) -> Float[Array, "*batch"]:
    """The two overlaps are multiplied unclamped, so disjoint boxes get a false gradient."""
    return steered(iou_loss(pred, target), -_overlap(*as_pair(pred, target)))


@jax.jit
def giou_gdarknet_loss(pred: Boxes, target: Boxes) -> Float[Array, "*batch"]:
    """Likewise, in the IoU and in the penalty's union."""
    a, b = as_pair(pred, target)
    return steered(giou_loss(pred, target), -_overlap(a, b) - terms.unclamped_fill(a, b))


@jax.jit
def iou_ddarknet_loss(pred: Boxes, target: Boxes) -> Float[Array, "*batch"]:
    """As `iou_gdarknet_loss`, with the gradient in width and height doubled."""
    a, b = as_pair(pred, target)
    return steered(iou_loss(pred, target), -_overlap(_geared(a, centre=1, size=2), b))


@jax.jit
def giou_ddarknet_loss(pred: Boxes, target: Boxes) -> Float[Array, "*batch"]:
    """Doubled likewise. Only the penalty's union is unclamped."""
    a, b = as_pair(pred, target)
    a = _geared(a, centre=1, size=2)
    return steered(giou_loss(pred, target), -terms.overlap(a, b) - terms.unclamped_fill(a, b))


@jax.jit
def diou_ddarknet_loss(pred: Boxes, target: Boxes) -> Float[Array, "*batch"]:
    """The IoU's gradient is doubled in size, and c^2's is reversed in the centre."""
    return steered(diou_loss(pred, target), _diou_cost(*as_pair(pred, target)))


@jax.jit
def ciou_ddarknet_loss(
    pred: Boxes, target: Boxes, *, image_size: Sides = (1.0, 1.0)
) -> Float[Array, "*batch"]:
    """DIoU's, with v's gradient rescaled as in the paper, and alpha from the unclamped IoU."""
    a, b = as_pair(pred, target)
    mismatch = terms.aspect_mismatch(a, b)
    alpha = mismatch / (1 - jnp.divide(*geometry.unclamped_areas(a, b)) + mismatch + _ALPHA_EPSILON)
    weight = jnp.where(jnp.isfinite(alpha), alpha, 0) * terms.aspect_rescaling(a, image_size)
    aspect = jax.lax.stop_gradient(weight) * mismatch
    return steered(ciou_loss(pred, target), _diou_cost(a, b) + aspect)
