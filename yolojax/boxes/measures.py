"""How well two boxes overlap: IoU and its three refinements.

Every measure takes `xyxy` boxes, broadcasts, reduces nothing and computes in float32 or wider.
No epsilon is added anywhere, so values do not depend on the boxes' units. A ratio with nothing
in its denominator is 0: two empty boxes have an IoU of 0.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Real

from yolojax import geometry
from yolojax.geometry import Corners, corners

PairFunction = Callable[[Array, Array], Array]

# An area or squared length below this counts as zero; its reciprocal still fits in float32.
_VANISHING = 1e-30


def as_boxes(boxes: ArrayLike) -> Float[Array, "*batch 4"]:
    """Check the layout and widen: float16 overflows on a 256-pixel square's area."""
    boxes = jnp.asarray(boxes)
    if boxes.shape[-1:] != (4,):
        raise ValueError(f"Boxes must have shape [..., 4] (x1, y1, x2, y2), not {boxes.shape}.")
    return boxes.astype(jnp.promote_types(boxes.dtype, jnp.float32))


def as_pair(pred: ArrayLike, target: ArrayLike) -> tuple[Corners[Array], Corners[Array]]:
    """Broadcast outright, so that it also works where implicit rank promotion is forbidden."""
    pred, target = jnp.broadcast_arrays(as_boxes(pred), as_boxes(target))
    return corners(pred), corners(target)


@jax.custom_jvp
def ratio(
    numerator: Float[Array, "*#batch"], denominator: Float[Array, "*#batch"]
) -> Float[Array, "*batch"]:
    """Divide by a non-negative number, giving 0 and no gradient where that vanishes."""
    vanishes = denominator < _VANISHING
    return jnp.where(vanishes, 0, numerator / jnp.where(vanishes, 1, denominator))


@ratio.defjvp
def _ratio_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    # The quotient rule without the squared denominator, which underflows for tiny boxes.
    numerator, denominator = primals
    quotient = ratio(numerator, denominator)
    reciprocal = ratio(jnp.ones_like(denominator), denominator)
    return quotient, (tangents[0] - quotient * tangents[1]) * reciprocal


def _iou(a: Corners[Array], b: Corners[Array]) -> Float[Array, "*batch"]:
    return ratio(geometry.intersection(a, b).area, geometry.union_area(a, b))


def distance_penalty(a: Corners[Array], b: Corners[Array]) -> Float[Array, "*batch"]:
    """DIoU's rho^2 / c^2."""
    enclosure = geometry.enclosure(a, b)
    return ratio(geometry.squared_centre_distance(a, b), enclosure.width**2 + enclosure.height**2)


def _aspect_angle(boxes: Corners[Array]) -> Float[Array, "*batch"]:
    """atan(width / height); a point counts as a square."""
    width, height = boxes.width, boxes.height
    is_point = width**2 + height**2 < _VANISHING
    return jnp.arctan2(jnp.where(is_point, 1, width), jnp.where(is_point, 1, height))


@jax.jit
def iou(
    pred: Real[ArrayLike, "*#batch 4"], target: Real[ArrayLike, "*#batch 4"]
) -> Float[Array, "*batch"]:
    """Intersection over union, in [0, 1]."""
    return _iou(*as_pair(pred, target))


@jax.jit
def giou(
    pred: Real[ArrayLike, "*#batch 4"], target: Real[ArrayLike, "*#batch 4"]
) -> Float[Array, "*batch"]:
    """Generalised IoU, in [-1, 1]: IoU - (C - U) / C.

    C is the enclosing box's area and U the union's. Rezatofighi et al., arXiv:1902.09630.
    """
    a, b = as_pair(pred, target)
    enclosing = geometry.enclosure(a, b).area
    return _iou(a, b) - ratio(enclosing - geometry.union_area(a, b), enclosing)


@jax.jit
def diou(
    pred: Real[ArrayLike, "*#batch 4"], target: Real[ArrayLike, "*#batch 4"]
) -> Float[Array, "*batch"]:
    """Distance IoU, in [-1, 1]: IoU - rho^2 / c^2.

    rho is the distance between the centres and c the enclosing box's diagonal.
    Zheng et al., arXiv:1911.08287.
    """
    a, b = as_pair(pred, target)
    return _iou(a, b) - distance_penalty(a, b)


@jax.jit
def ciou(
    pred: Real[ArrayLike, "*#batch 4"], target: Real[ArrayLike, "*#batch 4"]
) -> Float[Array, "*batch"]:
    """Complete IoU, in [-1.5, 1]: DIoU - alpha v.

    v = 4 / pi^2 (atan(w_target / h_target) - atan(w / h))^2, and alpha = v / (1 - IoU + v) is a
    weight, held constant under differentiation. Zheng et al., arXiv:1911.08287.
    """
    a, b = as_pair(pred, target)
    overlap = _iou(a, b)
    mismatch = 4 / jnp.pi**2 * (_aspect_angle(b) - _aspect_angle(a)) ** 2
    alpha = ratio(mismatch, jnp.maximum(1 - overlap, 0) + mismatch)
    return overlap - distance_penalty(a, b) - jax.lax.stop_gradient(alpha) * mismatch


@jax.jit(static_argnames="measure")
def pairwise(
    measure: PairFunction, a: Real[ArrayLike, "n 4"], b: Real[ArrayLike, "m 4"]
) -> Float[Array, "n m"]:
    """`measure(a[i], b[j])` for all i and j. Use `jax.vmap` for a batch."""
    a, b = as_boxes(a), as_boxes(b)
    if a.ndim != 2 or b.ndim != 2:
        raise ValueError(f"pairwise takes [N, 4] and [M, 4] boxes, not {a.shape} and {b.shape}.")
    return jax.vmap(jax.vmap(measure, (None, 0)), (0, None))(a, b)
