"""The pieces of the measures and losses. Each is finite, with its gradient, everywhere."""

import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Real

from yolojax import geometry
from yolojax.geometry import Corners, corners

Boxes = Real[ArrayLike, "*#batch 4"]
Sides = Real[Array | np.ndarray, "2"] | Sequence[ArrayLike]
"""An image's width and height, in the boxes' unit."""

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


def power(base: Float[Array, "*batch"], exponent: ArrayLike) -> Float[Array, "*batch"]:
    """Of a non-negative number; 0, with no gradient, where that vanishes."""
    vanishes = base < _VANISHING
    return jnp.where(vanishes, 0, jnp.where(vanishes, 1, base) ** exponent)


def magnitude(value: Float[Array, "*batch"]) -> Float[Array, "*batch"]:
    """Unlike `jnp.abs`, this has no gradient at 0, and so leaves a perfect edge alone."""
    return value * jnp.sign(value)


def steered(value: Array, surrogate: Array) -> Array:
    """`value`, with the gradient of `surrogate`."""
    return _steered(jax.lax.stop_gradient(value), surrogate)


@jax.custom_jvp
def _steered(value: Array, surrogate: Array) -> Array:
    return value


_steered.defjvp(lambda primals, tangents: (primals[0], tangents[1]))


def overlap(a: Corners[Array], b: Corners[Array]) -> Float[Array, "*batch"]:
    """IoU."""
    return ratio(geometry.intersection(a, b).area, geometry.union_area(a, b))


def enclosure_penalty(a: Corners[Array], b: Corners[Array]) -> Float[Array, "*batch"]:
    """GIoU's (C - U) / C."""
    enclosing = geometry.enclosure(a, b).area
    return ratio(enclosing - geometry.union_area(a, b), enclosing)


def unclamped_fill(a: Corners[Array], b: Corners[Array]) -> Float[Array, "*batch"]:
    """U / C as the papers' own code has it, with the two overlaps multiplied unclamped."""
    _, union = geometry.unclamped_areas(a, b)
    return ratio(union, geometry.enclosure(a, b).area)


def distance_penalty(a: Corners[Array], b: Corners[Array]) -> Float[Array, "*batch"]:
    """DIoU's rho^2 / c^2."""
    return ratio(geometry.squared_centre_distance(a, b), geometry.enclosure(a, b).squared_diagonal)


@jax.custom_jvp
def _aspect_angle(
    width: Float[Array, "*batch"], height: Float[Array, "*batch"]
) -> Float[Array, "*batch"]:
    """atan(width / height) - pi / 4; a point counts as a square.

    XLA's CPU arctangent takes one number at a time, and would be most of CIoU's cost. This sums the
    series of half the angle, whose tangent is at most 0.42, to the precision of the type.
    """
    tangent = ratio(width - height, width + height + jnp.sqrt(2 * (width**2 + height**2)))
    count = math.ceil(math.log(jnp.finfo(tangent.dtype).eps, 0.42**2))
    series = functools.reduce(
        lambda rest, n: 1 / (2 * n + 1) - tangent**2 * rest, range(count)[::-1], 0 * tangent
    )
    return 2 * tangent * series


@_aspect_angle.defjvp
def _aspect_angle_jvp(
    sides: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    width, height = sides
    reciprocal = ratio(jnp.ones_like(width), width**2 + height**2)
    tangent = height * reciprocal * tangents[0] - width * reciprocal * tangents[1]
    return _aspect_angle(*sides), tangent


def aspect_mismatch(a: Corners[Array], b: Corners[Array]) -> Float[Array, "*batch"]:
    """CIoU's v."""
    return (
        4 / jnp.pi**2 * (_aspect_angle(b.width, b.height) - _aspect_angle(a.width, a.height)) ** 2
    )


def aspect_penalty(a: Corners[Array], b: Corners[Array]) -> Float[Array, "*batch"]:
    """CIoU's alpha v, with alpha held constant."""
    mismatch = aspect_mismatch(a, b)
    alpha = ratio(mismatch, jnp.maximum(1 - overlap(a, b), 0) + mismatch)
    return jax.lax.stop_gradient(alpha) * mismatch


def aspect_rescaling(boxes: Corners[Array], image_size: Sides) -> Float[Array, "*batch"]:
    """w^2 + h^2 in fractions of the image, by which the DIoU paper multiplies v's gradient."""
    factor = (boxes.width / image_size[0]) ** 2 + (boxes.height / image_size[1]) ** 2
    return jax.lax.stop_gradient(factor)
