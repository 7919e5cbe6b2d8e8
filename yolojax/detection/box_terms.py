"""The one interface through which the objective sees a box loss, and the losses behind it."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
import optax
from jax.tree_util import Partial
from jaxtyping import Array, Float, PyTree

from yolojax import boxes
from yolojax.boxes.measures import PairFunction
from yolojax.config import LossName
from yolojax.detection.coding import encode
from yolojax.detection.slots import Slots
from yolojax.geometry import corners

BatchMean = Callable[[Array], Array]
"""Averages one value for each row over the real positives of all images and devices."""


class Positives(NamedTuple):
    """All that a box loss may need, a row for each truth. Unused rows hold a harmless pair."""

    raw: Float[Array, "*rows 4"]
    """The network's tx, ty, tw, th."""
    predicted: Float[Array, "*rows 4"]
    target: Float[Array, "*rows 4"]
    slots: Slots
    canvas: Float[Array, "*rows 2"]
    """The network input's width and height."""


def _keep_state(positives: Positives, state: PyTree, mean: BatchMean) -> PyTree:
    return state


class BoxTerm(NamedTuple):
    """A box loss, as a pytree.

    Its functions are `jax.tree_util.Partial`s, so numbers bound into them are arguments of the
    compiled step, and changing one compiles nothing.
    """

    loss: Callable[[Positives, PyTree], Array]
    """From one image's positives and the running state to a loss for each row."""
    update: Callable[[Positives, PyTree, BatchMean], PyTree] = Partial(_keep_state)
    """From a micro-batch's positives and the state to the state that `loss` will see."""
    initial_state: PyTree = None


def from_pair_loss(loss: PairFunction) -> BoxTerm:
    """Adapt a plain, unreduced function of (prediction, target)."""
    return BoxTerm(Partial(lambda positives, _: loss(positives.predicted, positives.target)))


def coordinate_loss(positives: Positives, state: PyTree = None) -> Float[Array, "*rows"]:
    """YOLOv3's own loss, which the papers call MSE, with Darknet's gradient.

    That is cross-entropy on tx, ty and half the squared error on tw, th, times 2 - (the truth's
    share of the canvas). The target's entropy is taken off, so that a perfect match costs 0.
    """
    offset, log_scale = encode(positives.target, positives.slots)
    entropy = jax.scipy.special.entr(offset) + jax.scipy.special.entr(1 - offset)
    centre = optax.sigmoid_binary_cross_entropy(positives.raw[..., :2], offset) - entropy
    size = optax.l2_loss(positives.raw[..., 2:], log_scale)
    share = corners(positives.target).area / positives.canvas.prod(axis=-1)
    return (2 - share) * (centre + size).sum(axis=-1)


_SHIPPED: dict[LossName, BoxTerm] = {
    "mse": BoxTerm(Partial(coordinate_loss)),
    "iou": from_pair_loss(boxes.iou_loss),
    "giou": from_pair_loss(boxes.giou_loss),
    "diou": from_pair_loss(boxes.diou_loss),
    "ciou": from_pair_loss(boxes.ciou_loss),
}


def _shipped_loss(index: Array, positives: Positives, state: PyTree) -> Array:
    return jax.lax.switch(index, [term.loss for term in _SHIPPED.values()], positives, state)


def named(name: LossName) -> BoxTerm:
    """A shipped loss. The choice is a run-time argument, so they all share one compiled step."""
    return BoxTerm(Partial(_shipped_loss, np.int32(list(_SHIPPED).index(name))))
