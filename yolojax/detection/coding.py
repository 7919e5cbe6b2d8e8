"""Between the network's raw outputs and boxes.

A slot's output is tx, ty, tw, th, the objectness logit, then one logit for each class.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from yolojax.detection.slots import Slots
from yolojax.geometry import corners

BOX = slice(0, 4)
OBJECTNESS = 4
CLASSES = slice(5, None)

# 22,026 times an anchor is beyond any image, and such a box's area still fits in float32.
MAX_LOG_SCALE = 10.0


def decode(raw: Float[Array, "*slots 4"], slots: Slots) -> Float[Array, "*slots 4"]:
    """centre = (cell + sigmoid(txy)) * stride, and size = anchor * exp(twh).

    A reach above 1 stretches the sigmoid's range about the middle of the cell.
    """
    offset = jax.nn.sigmoid(raw[..., :2]) * slots.reach - (slots.reach - 1) / 2
    centre = (slots.cell + offset) * slots.stride
    size = slots.anchor * jnp.exp(jnp.clip(raw[..., 2:], -MAX_LOG_SCALE, MAX_LOG_SCALE))
    return jnp.concatenate([centre - size / 2, centre + size / 2], axis=-1)


def encode(
    boxes: Float[Array, "*slots 4"], slots: Slots
) -> tuple[Float[Array, "*slots 2"], Float[Array, "*slots 2"]]:
    """The sigmoid(txy) and the twh that come nearest to decoding to `boxes`."""
    offset = corners(boxes).centre / slots.stride - slots.cell
    offset = (offset + (slots.reach - 1) / 2) / slots.reach
    log_scale = jnp.log(corners(boxes).size / slots.anchor)
    return jnp.clip(offset, 0, 1), jnp.clip(log_scale, -MAX_LOG_SCALE, MAX_LOG_SCALE)


def class_scores(raw: Float[Array, "slots channels"]) -> Float[Array, "slots classes"]:
    """Objectness times each class's own probability."""
    return jax.nn.sigmoid(raw[:, OBJECTNESS, None]) * jax.nn.sigmoid(raw[:, CLASSES])
