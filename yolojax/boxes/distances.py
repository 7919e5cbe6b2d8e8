"""Losses on coordinates, which take no account of overlap."""

import jax
import jax.numpy as jnp
import optax
from jax.scipy.special import entr, logit
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from yolojax import geometry
from yolojax.boxes.terms import Boxes, Sides, as_pair, magnitude, power

_SMALLEST_SHARE = 1e-6


@jax.jit
def l1_loss(
    pred: Boxes, target: Boxes, *, image_size: Sides = (1.0, 1.0)
) -> Float[Array, "*batch"]:
    """The sum of the four edges' errors, in fractions of the image."""
    left, top, right, bottom = map(magnitude, geometry.edge_offsets(*as_pair(pred, target)))
    return (left + right) / image_size[0] + (top + bottom) / image_size[1]


@jax.jit
def smooth_l1_loss(
    pred: Boxes, target: Boxes, *, image_size: Sides = (1.0, 1.0), beta: ArrayLike = 1.0
) -> Float[Array, "*batch"]:
    """L1, but an error e under `beta`, in the boxes' unit, costs e^2 / (2 beta)."""
    errors = map(magnitude, geometry.edge_offsets(*as_pair(pred, target)))
    left, top, right, bottom = (
        jnp.where(e < beta, e**2 / (2 * beta), e - beta / 2) for e in errors
    )
    return (left + right) / image_size[0] + (top + bottom) / image_size[1]


@jax.jit
def nwd_loss(pred: Boxes, target: Boxes, *, constant: ArrayLike = 12.8) -> Float[Array, "*batch"]:
    """Normalised Wasserstein distance: 1 - exp(-W / constant), with `constant` in the boxes' unit.

    W^2 = rho^2 + ((w - wt)^2 + (h - ht)^2) / 4.
    """
    a, b = as_pair(pred, target)
    sizes = ((a.width - b.width) ** 2 + (a.height - b.height) ** 2) / 4
    return -jnp.expm1(-power(geometry.squared_centre_distance(a, b) + sizes, 0.5) / constant)


def darknet_loss(
    raw: Float[Array, "*rows 4"],
    offset: Float[Array, "*rows 2"],
    log_scale: Float[Array, "*rows 2"],
    share: Float[Array, "*rows"],
    has_sigmoid: bool = True,
) -> Float[Array, "*rows"]:
    """YOLOv3's own loss, which the papers call MSE, with Darknet's gradient.

    That is cross-entropy on tx, ty and half the squared error on tw, th, times 2 - (the truth's
    share of the canvas). The target's entropy is taken off, so that a perfect match costs 0.
    Without a sigmoid, tx and ty are treated like tw and th.
    """
    if has_sigmoid:
        entropy = entr(offset) + entr(1 - offset)
        centre = optax.sigmoid_binary_cross_entropy(raw[..., :2], offset) - entropy
    else:
        centre = optax.l2_loss(raw[..., :2], offset)
    return (2 - share) * (centre + optax.l2_loss(raw[..., 2:], log_scale)).sum(axis=-1)


@jax.jit
def one_cell_mse_loss(pred: Boxes, target: Boxes, *, image_size: Sides) -> Float[Array, "*batch"]:
    """`darknet_loss` of boxes that no network decoded: the image stands for their cell."""
    a, b = as_pair(pred, target)
    sides = jnp.broadcast_to(jnp.asarray(image_size), a.size.shape)
    centre, offset = (
        jnp.clip(each.centre / sides, _SMALLEST_SHARE, 1 - _SMALLEST_SHARE) for each in (a, b)
    )
    size, wanted = (jnp.log(jnp.maximum(each.size / sides, _SMALLEST_SHARE)) for each in (a, b))
    share = jnp.minimum(b.area / sides.prod(axis=-1), 1)
    return darknet_loss(jnp.concatenate([logit(centre), size], axis=-1), offset, wanted, share)
