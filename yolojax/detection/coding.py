"""Between the network's raw outputs and boxes.

A slot's output is tx, ty, tw, th, the objectness logit, then one logit for each class.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from yolojax.boxes.terms import steered
from yolojax.config import CentreCoding, ClassCoding, GradientName
from yolojax.detection.slots import Slots
from yolojax.geometry import corners

BOX = slice(0, 4)
OBJECTNESS = 4
CLASSES = slice(5, None)

# 22,026 times an anchor is beyond any image, and such a box's area still fits in float32.
MAX_LOG_SCALE = 10.0


@jax.tree_util.register_static
@dataclass(frozen=True)
class Coding:
    """The settings of these names. By default, YOLOv3's outputs with the true gradient."""

    centres: CentreCoding = "sigmoid"
    classes: ClassCoding = "logistic"
    gradient: GradientName = "true"


def decode(
    raw: Float[Array, "*slots 4"], slots: Slots, centres: CentreCoding = "sigmoid"
) -> Float[Array, "*slots 4"]:
    """centre = (cell + sigmoid(txy)) * stride, and size = anchor * exp(twh).

    A reach above 1 stretches the sigmoid's range about the middle of the cell. The other codings
    move the centre from there by txy strides or anchors.
    """
    if centres == "sigmoid":
        offset = jax.nn.sigmoid(raw[..., :2]) * slots.reach - (slots.reach - 1) / 2
        centre = (slots.cell + offset) * slots.stride
    else:
        centre = (slots.cell + 0.5) * slots.stride + raw[..., :2] * _unit(slots, centres)
    return _as_corners(centre, slots.anchor * _scale(raw))


def with_darknets_gradient(
    boxes: Float[Array, "*slots 4"], raw: Float[Array, "*slots 4"], canvas: Float[Array, "*slots 2"]
) -> Float[Array, "*slots 4"]:
    """The decoded `boxes`, differentiated as if they were txy and e^twh of the canvas.

    That leaves the sigmoid's slope, the grid's size and the anchor out of the chain rule.
    """
    return steered(boxes, _as_corners(canvas * raw[..., :2], canvas * _scale(raw)))


def encode(
    boxes: Float[Array, "*slots 4"], slots: Slots, centres: CentreCoding = "sigmoid"
) -> tuple[Float[Array, "*slots 2"], Float[Array, "*slots 2"]]:
    """The txy, after any sigmoid, and the twh that come nearest to decoding to `boxes`."""
    offset = corners(boxes).centre / slots.stride - slots.cell
    if centres == "sigmoid":
        offset = jnp.clip((offset + (slots.reach - 1) / 2) / slots.reach, 0, 1)
    else:
        offset = (offset - 0.5) * slots.stride / _unit(slots, centres)
    log_scale = jnp.log(corners(boxes).size / slots.anchor)
    return offset, jnp.clip(log_scale, -MAX_LOG_SCALE, MAX_LOG_SCALE)


def class_scores(
    raw: Float[Array, "slots channels"], classes: ClassCoding = "logistic"
) -> Float[Array, "slots classes"]:
    """Objectness times each class's probability."""
    logits = raw[:, CLASSES]
    probabilities = jax.nn.sigmoid(logits) if classes == "logistic" else jax.nn.softmax(logits)
    return jax.nn.sigmoid(raw[:, OBJECTNESS, None]) * probabilities


def _unit(slots: Slots, centres: CentreCoding) -> Array:
    return slots.stride if centres == "linear" else slots.anchor


def _scale(raw: Float[Array, "*slots 4"]) -> Float[Array, "*slots 2"]:
    return jnp.exp(jnp.clip(raw[..., 2:], -MAX_LOG_SCALE, MAX_LOG_SCALE))


def _as_corners(
    centre: Float[Array, "*slots 2"], size: Float[Array, "*slots 2"]
) -> Float[Array, "*slots 4"]:
    return jnp.concatenate([centre - size / 2, centre + size / 2], axis=-1)
