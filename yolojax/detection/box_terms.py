"""The one interface through which the objective sees a box loss, and the losses behind it."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Float, PyTree

from yolojax.boxes import iou_loss
from yolojax.boxes.distances import darknet_loss
from yolojax.detection.coding import Coding, encode
from yolojax.detection.slots import Slots
from yolojax.geometry import corners
from yolojax.loss_names import DARKNETS, ORIGINAL
from yolojax.losses.loading import INITIAL_MEAN, PairLoss, load_loss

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
    coding: Coding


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


def box_term(loss: PairLoss) -> BoxTerm:
    """Within a group, the choice is a run-time argument: its losses share one compiled step."""
    for names, one_of in _GROUPS.items():
        if not loss.spec.file and loss.spec.name in names:
            return BoxTerm(Partial(one_of, np.int32(names.index(loss.spec.name))))
    if loss.update_rate is None:
        return BoxTerm(Partial(_pair_loss, loss.call))
    update = Partial(_follow_mean, np.float32(loss.update_rate))
    return BoxTerm(Partial(_pair_loss, loss.call), update, INITIAL_MEAN)


def _pair_loss(call: Partial, positives: Positives, state: PyTree) -> Array:
    return call(positives.predicted, positives.target, positives.canvas[0], state)


def _follow_mean(rate: Array, positives: Positives, state: Array, mean: BatchMean) -> Array:
    """A batch with no positives leaves the mean as it is."""
    return state + rate * mean(iou_loss(positives.predicted, positives.target) - state)


def _coordinate_loss(positives: Positives, state: PyTree) -> Float[Array, "*rows"]:
    share = corners(positives.target).area / positives.canvas.prod(axis=-1)
    centres = positives.coding.centres
    wanted = encode(positives.target, positives.slots, centres)
    return darknet_loss(positives.raw, *wanted, share, has_sigmoid=centres == "sigmoid")


def _one_of(names: tuple[str, ...]) -> Callable[[Array, Positives, PyTree], Array]:
    def loss(index: Array, positives: Positives, state: PyTree) -> Array:
        branches = [
            _coordinate_loss if name == "mse" else Partial(_pair_loss, load_loss(name).call)
            for name in names
        ]
        return jax.lax.switch(index, branches, positives, state)

    return loss


_GROUPS = {names: _one_of(names) for names in (("mse", *ORIGINAL), DARKNETS)}
