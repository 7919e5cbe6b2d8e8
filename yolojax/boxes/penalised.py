"""1 - IoU plus a later paper's penalty.

dx and dy are the centres' offsets and rho their distance. Cw, Ch and c are the enclosing box's
sides and diagonal. A t marks the target.
"""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from yolojax import geometry
from yolojax.boxes import terms
from yolojax.boxes.losses import diou_loss, iou_loss
from yolojax.boxes.terms import Boxes, Sides, as_pair, magnitude, power, ratio
from yolojax.geometry import Corners


@jax.jit
def ciou_gated_loss(pred: Boxes, target: Boxes) -> Float[Array, "*batch"]:
    """CIoU with alpha = 0 unless IoU > 0.5, as in its authors' later code."""
    a, b = as_pair(pred, target)
    return diou_loss(pred, target) + (terms.overlap(a, b) > 0.5) * terms.aspect_penalty(a, b)


@jax.jit
def ciou_rescaled_loss(
    pred: Boxes, target: Boxes, *, image_size: Sides = (1.0, 1.0)
) -> Float[Array, "*batch"]:
    """CIoU's value, with the paper's gradient: that of v is multiplied by w^2 + h^2.

    That factor has a unit. As in the authors' Darknet, w and h are in fractions of the image.
    """
    a, b = as_pair(pred, target)
    penalty = terms.aspect_penalty(a, b)
    rescaled = terms.steered(penalty, terms.aspect_rescaling(a, image_size) * penalty)
    return diou_loss(pred, target) + rescaled


@jax.jit
def eiou_loss(pred: Boxes, target: Boxes) -> Float[Array, "*batch"]:
    """Efficient IoU: DIoU's loss + (w - wt)^2 / Cw^2 + (h - ht)^2 / Ch^2."""
    a, b = as_pair(pred, target)
    hull = geometry.enclosure(a, b)
    sides = ratio(a.width - b.width, hull.width), ratio(a.height - b.height, hull.height)
    return diou_loss(pred, target) + sides[0] ** 2 + sides[1] ** 2


def _shape_cost(
    a: Corners[Array], b: Corners[Array], weights: tuple[ArrayLike, ArrayLike], theta: ArrayLike
) -> Float[Array, "*batch"]:
    """The sum over both sides of (1 - exp(-weight |w - wt| / max(w, wt)))^theta."""

    def cost(own: Array, wanted: Array, weight: ArrayLike) -> Array:
        error = ratio(magnitude(own - wanted), jnp.maximum(own, wanted))
        return power(-jnp.expm1(-error * weight), theta)

    return cost(a.width, b.width, weights[0]) + cost(a.height, b.height, weights[1])


@jax.jit
def siou_loss(pred: Boxes, target: Boxes, *, theta: ArrayLike = 4.0) -> Float[Array, "*batch"]:
    """SCYLLA IoU: 1 - IoU + (distance + shape) / 2.

    distance sums 1 - exp(-(2 - A) (dx / Cw)^2) over both axes, where A = 2 |dx dy| / rho^2 is the
    sine of twice the offset's angle. shape sums (1 - exp(-|w - wt| / max(w, wt)))^theta.
    """
    a, b = as_pair(pred, target)
    (dx, dy), hull = geometry.centre_offset(a, b), geometry.enclosure(a, b)
    steepness = 2 - ratio(2 * magnitude(dx * dy), geometry.squared_centre_distance(a, b))
    distance = -sum(
        jnp.expm1(-steepness * ratio(offset, side) ** 2)
        for offset, side in ((dx, hull.width), (dy, hull.height))
    )
    return iou_loss(pred, target) + (distance + _shape_cost(a, b, (1, 1), theta)) / 2


@jax.jit
def shape_iou_loss(pred: Boxes, target: Boxes, *, scale: ArrayLike = 0.0) -> Float[Array, "*batch"]:
    """Shape-IoU: 1 - IoU + (hh dx^2 + ww dy^2) / c^2 + shape / 2.

    ww = 2 wt^scale / (wt^scale + ht^scale) and hh = 2 - ww. shape is SIoU's, with the width's error
    times hh and the height's times ww.
    """
    a, b = as_pair(pred, target)
    wide, high = power(b.width, scale), power(b.height, scale)
    ww = 2 * ratio(wide, wide + high)
    dx, dy = geometry.centre_offset(a, b)
    distance = ratio((2 - ww) * dx**2 + ww * dy**2, geometry.enclosure(a, b).squared_diagonal)
    return iou_loss(pred, target) + distance + _shape_cost(a, b, (2 - ww, ww), 4) / 2


@jax.jit
def mpdiou_loss(pred: Boxes, target: Boxes, *, image_size: Sides) -> Float[Array, "*batch"]:
    """Minimum point distance IoU: 1 - IoU + (d1^2 + d2^2) / (the image's diagonal)^2.

    d1 and d2 are the distances between the top-left and between the bottom-right corners.
    """
    a, b = as_pair(pred, target)
    distances = sum(error**2 for error in geometry.edge_offsets(a, b))
    return iou_loss(pred, target) + distances / (image_size[0] ** 2 + image_size[1] ** 2)


def _edge_error(a: Corners[Array], b: Corners[Array]) -> Float[Array, "*batch"]:
    left, top, right, bottom = map(magnitude, geometry.edge_offsets(a, b))
    return (ratio(left + right, b.width) + ratio(top + bottom, b.height)) / 4


@jax.jit
def piou_v1_loss(pred: Boxes, target: Boxes) -> Float[Array, "*batch"]:
    """Powerful IoU: 2 - IoU - exp(-P^2).

    P is the mean of the four edges' errors, each as a share of the target's side.
    """
    return iou_loss(pred, target) - jnp.expm1(-(_edge_error(*as_pair(pred, target)) ** 2))


@jax.jit
def piou_v2_loss(pred: Boxes, target: Boxes, *, gain: ArrayLike = 1.3) -> Float[Array, "*batch"]:
    """v1 times 3 z exp(-z^2), where z = gain exp(-P). The weight has a gradient too."""
    quality = jnp.exp(-_edge_error(*as_pair(pred, target))) * gain
    return 3 * quality * jnp.exp(-(quality**2)) * piou_v1_loss(pred, target)
