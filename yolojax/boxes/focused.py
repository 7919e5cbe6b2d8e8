"""Losses that reshape or reweigh an IoU loss, to focus on easier or on harder boxes."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from yolojax import geometry
from yolojax.boxes import terms
from yolojax.boxes.losses import iou_loss
from yolojax.boxes.measures import iou
from yolojax.boxes.penalised import eiou_loss
from yolojax.boxes.terms import Boxes, as_pair, ratio
from yolojax.geometry import Corners

Penalty = Callable[[Corners[Array], Corners[Array]], Array]


@jax.jit
def focal_eiou_loss(
    pred: Boxes, target: Boxes, *, gamma: ArrayLike = 0.5
) -> Float[Array, "*batch"]:
    """IoU^gamma times EIoU's loss, with that weight held constant. Disjoint boxes cost nothing."""
    return jax.lax.stop_gradient(iou(pred, target)) ** gamma * eiou_loss(pred, target)


def _powered(
    pred: Boxes, target: Boxes, penalties: Sequence[Penalty], exponent: ArrayLike
) -> Float[Array, "*batch"]:
    a, b = as_pair(pred, target)
    overlap, *costs = (terms.power(term(a, b), exponent) for term in (terms.overlap, *penalties))
    return 1 - overlap + sum(costs)


@jax.jit
def alpha_iou_loss(pred: Boxes, target: Boxes, *, power: ArrayLike = 3.0) -> Float[Array, "*batch"]:
    """1 - IoU^power."""
    return _powered(pred, target, [], power)


@jax.jit
def alpha_giou_loss(
    pred: Boxes, target: Boxes, *, power: ArrayLike = 3.0
) -> Float[Array, "*batch"]:
    """1 - IoU^power + ((C - U) / C)^power."""
    return _powered(pred, target, [terms.enclosure_penalty], power)


@jax.jit
def alpha_diou_loss(
    pred: Boxes, target: Boxes, *, power: ArrayLike = 3.0
) -> Float[Array, "*batch"]:
    """1 - IoU^power + (rho^2 / c^2)^power."""
    return _powered(pred, target, [terms.distance_penalty], power)


@jax.jit
def alpha_ciou_loss(
    pred: Boxes, target: Boxes, *, power: ArrayLike = 3.0
) -> Float[Array, "*batch"]:
    """The DIoU form + (alpha v)^power, where alpha comes from the plain IoU."""
    return _powered(pred, target, [terms.distance_penalty, terms.aspect_penalty], power)


@jax.jit
def wiou_v1_loss(pred: Boxes, target: Boxes) -> Float[Array, "*batch"]:
    """Wise-IoU: exp(rho^2 / c^2) (1 - IoU), with c held constant."""
    a, b = as_pair(pred, target)
    diagonal = jax.lax.stop_gradient(geometry.enclosure(a, b).squared_diagonal)
    return jnp.exp(ratio(geometry.squared_centre_distance(a, b), diagonal)) * iou_loss(pred, target)


def _outlierness(pred: Boxes, target: Boxes, mean: ArrayLike) -> Float[Array, "*batch"]:
    own = jnp.maximum(iou_loss(pred, target), 0)
    return jax.lax.stop_gradient(ratio(own, jnp.asarray(mean, own.dtype)))


@jax.jit
def wiou_v2_loss(
    pred: Boxes, target: Boxes, *, mean_iou_loss: ArrayLike, gamma: ArrayLike = 0.5
) -> Float[Array, "*batch"]:
    """v1 times beta^gamma, where beta = (1 - IoU) / its running mean is held constant."""
    return _outlierness(pred, target, mean_iou_loss) ** gamma * wiou_v1_loss(pred, target)


@jax.jit
def wiou_v3_loss(
    pred: Boxes,
    target: Boxes,
    *,
    mean_iou_loss: ArrayLike,
    alpha: ArrayLike = 1.9,
    delta: ArrayLike = 3.0,
) -> Float[Array, "*batch"]:
    """v1 times beta / (delta alpha^(beta - delta)), which favours boxes of middling quality."""
    beta = _outlierness(pred, target, mean_iou_loss)
    return beta / (delta * alpha ** (beta - delta)) * wiou_v1_loss(pred, target)


@jax.jit(static_argnames="base")
def inner_loss(
    pred: Boxes, target: Boxes, *, base: Callable[..., Array] = iou_loss, ratio: ArrayLike = 0.7
) -> Float[Array, "*batch"]:
    """Inner-IoU: `base`, with its IoU term taken after scaling both boxes about their centres."""
    a, b = as_pair(pred, target)
    inner = terms.overlap(geometry.scaled(a, ratio), geometry.scaled(b, ratio))
    return base(pred, target) + terms.overlap(a, b) - inner


@jax.jit(static_argnames="base")
def focaler_loss(
    pred: Boxes,
    target: Boxes,
    *,
    base: Callable[..., Array] = iou_loss,
    low: ArrayLike = 0.0,
    high: ArrayLike = 0.95,
) -> Float[Array, "*batch"]:
    """Focaler-IoU: `base`, with (IoU - low) / (high - low), clipped to [0, 1], as its IoU term."""
    overlap = iou(pred, target)
    return base(pred, target) + overlap - jnp.clip((overlap - low) / jnp.subtract(high, low), 0, 1)
