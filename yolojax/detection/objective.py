"""YOLOv3's training objective: a box term, logistic objectness and independent logistic classes."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PyTree

from yolojax.detection.box_terms import BoxTerm, Positives
from yolojax.detection.coding import BOX, CLASSES, OBJECTNESS, decode
from yolojax.detection.diagnostics import Diagnostics, diagnose
from yolojax.detection.matching import Matches, Truths, ignored, match
from yolojax.detection.scales import YOLOV3_SCALES, Scales
from yolojax.detection.slots import Canvas, Slots, all_slots


class Objective(NamedTuple):
    """What to minimise. It is a pytree, so a change of its numbers compiles nothing."""

    anchors: Float[ArrayLike, "anchors 2"]
    box_term: BoxTerm
    box_weight: ArrayLike = 1.0
    objectness_weight: ArrayLike = 1.0
    class_weight: ArrayLike = 1.0
    ignore_threshold: ArrayLike = 0.5


class Terms(NamedTuple):
    """Sums over each image. The three terms are unweighted."""

    total: Float[Array, "*batch"]
    box: Float[Array, "*batch"]
    objectness: Float[Array, "*batch"]
    classes: Float[Array, "*batch"]
    diagnostics: Diagnostics


@jax.jit(static_argnames=("canvas", "scales", "axis_name"))
def yolo_loss(
    objective: Objective,
    raw: Float[Array, "images slots channels"],
    truths: Truths,
    box_state: PyTree = None,
    *,
    canvas: Canvas,
    scales: Scales = YOLOV3_SCALES,
    axis_name: str | None = None,
) -> tuple[Terms, PyTree]:
    """Each image's terms, and the box term's next running state.

    `axis_name` is the mapped axis, if any, that holds the rest of the batch.
    """
    raw = raw.astype(jnp.promote_types(raw.dtype, jnp.float32))
    anchors = jnp.asarray(objective.anchors, raw.dtype)
    slots = all_slots(anchors, canvas, scales)
    if len(slots.cell) != raw.shape[1]:
        raise ValueError(f"A {canvas} canvas has {len(slots.cell)} slots, not {raw.shape[1]}.")

    classes = raw[..., CLASSES].shape[-1]
    matches = jax.vmap(lambda truths: match(truths, anchors, canvas, classes, scales))(truths)
    positives = jax.vmap(partial(_positives, slots=slots, canvas=canvas))(raw, truths, matches)

    def batch_mean(values: Float[Array, "images truths"]) -> Float[Array, ""]:
        sums = jnp.sum(values, where=matches.wins), matches.wins.sum()
        total, count = jax.lax.psum(sums, axis_name) if axis_name else sums
        return total / jnp.maximum(count, 1)

    box_state = objective.box_term.update(jax.lax.stop_gradient(positives), box_state, batch_mean)
    image_terms = partial(_image_terms, slots=slots, objective=objective, box_state=box_state)
    return jax.vmap(image_terms)(raw, truths, matches, positives), box_state


def _positives(
    raw: Float[Array, "slots channels"],
    truths: Truths,
    matches: Matches,
    slots: Slots,
    canvas: Canvas,
) -> Positives:
    # Masking a loss afterwards would not keep its NaNs out of the gradient. So an unused row gets
    # a pair that no formula is singular at: overlapping, with no edge, centre or shape in common.
    used = matches.wins[:, None]
    own_slots = jax.tree.map(lambda column: column[matches.slot], slots)
    own_raw = jnp.where(used, raw[matches.slot, BOX], 0)
    near_miss = decode(jnp.full_like(own_raw, jnp.array([[0.2, -0.3, 0.4, -0.2]])), own_slots)
    return Positives(
        raw=own_raw,
        predicted=decode(own_raw, own_slots),
        target=jnp.where(used, truths.boxes, near_miss),
        slots=own_slots,
        canvas=jnp.full_like(own_slots.anchor, jnp.array([canvas])),
    )


def _image_terms(
    raw: Float[Array, "slots channels"],
    truths: Truths,
    matches: Matches,
    positives: Positives,
    slots: Slots,
    objective: Objective,
    box_state: PyTree,
) -> Terms:
    def box_sum(own: Positives) -> Float[Array, ""]:
        return jnp.sum(objective.box_term.loss(own, box_state), where=matches.wins)

    box, observed = box_sum(positives), jax.lax.stop_gradient(positives)
    box_gradient = jax.grad(
        lambda own: box_sum(observed._replace(raw=own, predicted=decode(own, observed.slots)))
    )(observed.raw)

    is_positive = jnp.zeros(len(raw), bool).at[matches.slot].max(matches.wins)
    predicted = decode(jax.lax.stop_gradient(raw[:, BOX]), slots)
    is_trained = is_positive | ~ignored(predicted, truths, objective.ignore_threshold)
    objectness_losses = optax.sigmoid_binary_cross_entropy(raw[:, OBJECTNESS], is_positive)
    objectness = jnp.sum(objectness_losses, where=is_trained)

    class_losses = optax.sigmoid_binary_cross_entropy(raw[matches.slot, CLASSES], matches.classes)
    classes = jnp.sum(class_losses, where=matches.wins[:, None])

    return Terms(
        total=objective.box_weight * box
        + objective.objectness_weight * objectness
        + objective.class_weight * classes,
        box=box,
        objectness=objectness,
        classes=classes,
        diagnostics=diagnose(observed, matches, truths.mask, objective.box_weight * box_gradient),
    )
