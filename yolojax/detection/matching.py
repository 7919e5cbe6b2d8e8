"""Which slot answers for which truth, and which slots are excused from being background."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int

from yolojax.boxes import iou, pairwise
from yolojax.detection.scales import YOLOV3_SCALES, Scales
from yolojax.detection.slots import Canvas, slot_at
from yolojax.geometry import corners, shape_iou


class Truths(NamedTuple):
    """Labelled objects, padded to a fixed count. Rows outside `mask` may hold anything."""

    boxes: Float[Array, "*batch truths 4"]
    labels: Int[Array, "*batch truths"]
    mask: Bool[Array, "*batch truths"]


class Matches(NamedTuple):
    """One row for each truth."""

    slot: Int[Array, "*batch truths"]
    wins: Bool[Array, "*batch truths"]
    """Whether this truth's box is its slot's target. Each positive slot has one such truth."""
    classes: Bool[Array, "*batch truths classes"]
    """The labels of all the truths in that slot."""
    collides: Bool[Array, "*batch truths"]
    """Whether it lost its slot to a different box."""
    fit: Float[Array, "*batch truths"]
    """The IoU of its shape with its anchor's."""


class Targets(NamedTuple):
    """What each positive slot should predict. Rows outside `used` may hold anything."""

    slot: Int[Array, "*batch rows"]
    used: Bool[Array, "*batch rows"]
    boxes: Float[Array, "*batch rows 4"]
    classes: Bool[Array, "*batch rows classes"]


def match(
    truths: Truths,
    anchors: Float[Array, "anchors 2"],
    canvas: Canvas,
    classes: int,
    scales: Scales = YOLOV3_SCALES,
) -> Matches:
    """Give each truth the anchor nearest its shape, in the cell that holds its centre.

    Where truths share a slot, the one that fits the anchor best supplies the box; equal fits go to
    the smaller x1, y1, x2, y2. So the order of the labels never matters. As in Darknet, the class
    target is the union of their labels.
    """
    boxes, mask = truths.boxes, truths.mask
    fit = shape_iou(corners(boxes).size, anchors)
    slot = slot_at(corners(boxes).centre, fit.argmax(axis=1), canvas, scales)
    slot = jnp.where(mask, slot, 0)

    rank = jnp.argsort(jnp.lexsort((*boxes.T[::-1], -fit.max(axis=1))))
    shares_slot = (slot[:, None] == slot[None, :]) & mask[None, :]
    winner = jnp.where(shares_slot, rank[None, :], len(rank)).argmin(axis=1)
    one_hot = jax.nn.one_hot(truths.labels, classes) * mask[:, None]
    return Matches(
        slot=slot,
        wins=mask & (winner == jnp.arange(len(winner))),
        classes=jnp.zeros_like(one_hot).at[winner].max(one_hot)[winner] > 0,
        collides=mask & (boxes != boxes[winner]).any(axis=1),
        fit=fit.max(axis=1),
    )


def promote(
    targets: Targets, truths: Truths, predicted: Float[Array, "slots 4"], threshold: ArrayLike
) -> Targets:
    """A row for every slot: the matched `targets`, and any prediction above `threshold` of IoU."""
    overlaps, slots = _overlaps(truths, predicted), jnp.arange(len(predicted))
    best = overlaps.max(axis=0)
    labels = jax.nn.one_hot(truths.labels, targets.classes.shape[1])
    rows = jnp.where(targets.used, jnp.arange(len(targets.used)), -1)
    row = jnp.full_like(slots, -1).at[targets.slot].max(rows)
    is_matched = (row >= 0)[:, None]
    return Targets(
        slot=slots,
        used=(row >= 0) | (best > threshold),
        boxes=jnp.where(is_matched, targets.boxes[row], truths.boxes[overlaps.argmax(axis=0)]),
        classes=jnp.where(
            is_matched, targets.classes[row], (overlaps == best[None]).T @ labels > 0
        ),
    )


def _overlaps(truths: Truths, predicted: Float[Array, "slots 4"]) -> Float[Array, "truths slots"]:
    return jnp.where(truths.mask[:, None], pairwise(iou, truths.boxes, predicted), 0)


def ignored(
    predicted: Float[Array, "slots 4"], truths: Truths, threshold: ArrayLike
) -> Bool[Array, " slots"]:
    """Whether a decoded prediction overlaps any truth of its image by more than `threshold`."""
    return (_overlaps(truths, predicted) > threshold).any(axis=0)
