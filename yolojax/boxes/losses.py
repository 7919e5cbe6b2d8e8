"""The IoU-family losses: one minus a measure, so 0 at a perfect match."""

import jax
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Real

from yolojax.boxes.measures import ciou, diou, giou, iou


@jax.jit
def iou_loss(
    pred: Real[ArrayLike, "*#batch 4"], target: Real[ArrayLike, "*#batch 4"]
) -> Float[Array, "*batch"]:
    """1 - IoU. Disjoint boxes get no gradient."""
    return 1 - iou(pred, target)


@jax.jit
def giou_loss(
    pred: Real[ArrayLike, "*#batch 4"], target: Real[ArrayLike, "*#batch 4"]
) -> Float[Array, "*batch"]:
    """1 - IoU + (C - U) / C; see `giou`. Equals the IoU loss for nested boxes."""
    return 1 - giou(pred, target)


@jax.jit
def diou_loss(
    pred: Real[ArrayLike, "*#batch 4"], target: Real[ArrayLike, "*#batch 4"]
) -> Float[Array, "*batch"]:
    """1 - IoU + rho^2 / c^2; see `diou`. Equals the IoU loss for boxes with one centre."""
    return 1 - diou(pred, target)


@jax.jit
def ciou_loss(
    pred: Real[ArrayLike, "*#batch 4"], target: Real[ArrayLike, "*#batch 4"]
) -> Float[Array, "*batch"]:
    """1 - IoU + rho^2 / c^2 + alpha v; see `ciou`. Equals the DIoU loss for similar shapes."""
    return 1 - ciou(pred, target)
