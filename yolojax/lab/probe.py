"""A loss's values and gradients at any number of pairs, from one compilation."""

from collections.abc import Iterable
from typing import NamedTuple

import jax
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Float

from yolojax.errors import InputError, repeats
from yolojax.loss_names import Loss
from yolojax.losses.contract import IMAGE_SIZE, values_and_gradients
from yolojax.losses.loading import PairLoss
from yolojax.losses.own import usable_loss

Losses = Loss | Iterable[Loss | PairLoss]

_BATCH = 1024
_compiled = jax.jit(values_and_gradients)


class Readings(NamedTuple):
    values: Float[np.ndarray, "*pairs"]
    gradients: Float[np.ndarray, "*pairs 4"]
    """With respect to the prediction's corners."""

    @property
    def by_centre(self) -> Float[np.ndarray, "*pairs 2"]:
        return self.gradients[..., :2] + self.gradients[..., 2:]

    @property
    def by_size(self) -> Float[np.ndarray, "*pairs 2"]:
        return (self.gradients[..., 2:] - self.gradients[..., :2]) / 2


def probe(
    loss: PairLoss, pred: ArrayLike, target: ArrayLike, image_size: np.ndarray = IMAGE_SIZE
) -> Readings:
    pair = np.broadcast_arrays(np.asarray(pred, np.float32), np.asarray(target, np.float32))
    shape, count = pair[0].shape, pair[0].size // 4
    batches = (np.resize(each, (-(-count // _BATCH), _BATCH, 4)) for each in pair)
    parts = [_compiled(loss.call, *each, image_size) for each in zip(*batches, strict=True)]
    values, gradients = (np.concatenate(each)[:count] for each in zip(*parts, strict=True))
    return Readings(
        values.astype(float).reshape(shape[:-1]), gradients.astype(float).reshape(shape)
    )


def losses_by_title(names: Losses) -> dict[str, PairLoss]:
    listed = [names] if isinstance(names, str) or callable(names) else names
    losses = [each if isinstance(each, PairLoss) else usable_loss(each) for each in listed]
    if not losses:
        raise InputError("Name at least one loss.")
    if repeated := repeats(loss.spec.title for loss in losses):
        raise InputError(f"The loss {repeated[0]} comes up twice. Give each a name of its own.")
    return {loss.spec.title: loss for loss in losses}
