"""The DIoU paper's update of one box: B <- B + eta (2 - IoU) d, on x, y, width and height."""

from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Float

from yolojax.boxes.terms import overlap
from yolojax.errors import InputError
from yolojax.geometry import around
from yolojax.lab.published import PUBLISHED, Xywh
from yolojax.losses.loading import INITIAL_MEAN, PairLoss

Gradients = Literal["exact", "published"]

RATES = np.repeat(np.array([0.1, 0.01, 0.001], np.float32), [160, 20, 20])
MIDDLE = 10.0
"""Every target's x and y. A loss that needs the image gets one with that point in its middle."""


class Descent(NamedTuple):
    """A pytree, so losses that differ only in their options share compiled code."""

    direction: Partial
    """From the boxes, their targets and the running mean of 1 - IoU."""
    update_rate: float | None

    def start(self, boxes: Xywh) -> tuple[Xywh, Float[Array, ""]]:
        return boxes, jnp.float32(INITIAL_MEAN)

    def step(
        self, boxes: Xywh, mean: Float[Array, ""], targets: Xywh, rate: Float[Array, ""]
    ) -> tuple[Xywh, Float[Array, ""]]:
        iou = overlap(around(*boxes), around(*targets))
        if self.update_rate is not None:
            mean += self.update_rate * (1 - jnp.nanmean(iou) - mean)
        direction = self.direction(boxes, targets, mean)
        return jax.tree.map(lambda own, d: own + rate * (2 - iou) * d, boxes, direction), mean


def descent_of(loss: PairLoss, gradients: Gradients) -> Descent:
    if gradients == "exact":
        return Descent(Partial(_exact, loss.call), loss.update_rate)
    if gradients != "published":
        raise InputError(f"gradients is {gradients!r}. Choose exact or published.")
    if loss.spec.file or loss.spec.name not in PUBLISHED:
        raise InputError(
            f"There are published directions for {', '.join(PUBLISHED)} only, and none for "
            f"{loss.spec.title}. Use --gradients exact."
        )
    return Descent(Partial(PUBLISHED[loss.spec.name]), None)


def _exact(call: Partial, boxes: Xywh, targets: Xywh, mean: Float[Array, ""]) -> Xywh:
    image_size = jnp.full(2, 2 * MIDDLE, jnp.float32)

    def gain(own: Xywh) -> Float[Array, ""]:
        return -call(around(*own).xyxy, around(*targets).xyxy, image_size, mean).sum()

    return jax.grad(gain)(boxes)
