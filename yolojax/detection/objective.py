"""YOLOv3's training objective: a box term, objectness and classes."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, PyTree

from yolojax.detection.box_terms import BoxTerm, Positives
from yolojax.detection.coding import (
    BOX,
    CLASSES,
    OBJECTNESS,
    Coding,
    decode,
    with_darknets_gradient,
)
from yolojax.detection.diagnostics import Diagnostics, diagnose
from yolojax.detection.matching import Matches, Targets, Truths, ignored, match, promote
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
    truth_threshold: ArrayLike | None = None
    focal_gamma: ArrayLike | None = None
    """None, here and above, leaves that part out of the compiled step."""
    coding: Coding = Coding()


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

    classes, coding = raw[..., CLASSES].shape[-1], objective.coding
    predicted = jax.vmap(lambda own: decode(own[:, BOX], slots, coding.centres))(
        jax.lax.stop_gradient(raw)
    )
    matches = jax.vmap(lambda truths: match(truths, anchors, canvas, classes, scales))(truths)
    targets = Targets(matches.slot, matches.wins, truths.boxes, matches.classes)
    if objective.truth_threshold is not None:
        targets = jax.vmap(partial(promote, threshold=objective.truth_threshold))(
            targets, truths, predicted
        )
    positives = jax.vmap(partial(_positives, slots=slots, canvas=canvas, coding=coding))(
        raw, targets
    )
    excused = jax.vmap(partial(ignored, threshold=objective.ignore_threshold))(predicted, truths)

    def batch_mean(values: Float[Array, "images rows"]) -> Float[Array, ""]:
        sums = jnp.sum(values, where=targets.used), targets.used.sum()
        total, count = jax.lax.psum(sums, axis_name) if axis_name else sums
        return total / jnp.maximum(count, 1)

    box_state = objective.box_term.update(jax.lax.stop_gradient(positives), box_state, batch_mean)
    image_terms = partial(_image_terms, objective=objective, box_state=box_state)
    return jax.vmap(image_terms)(raw, truths, matches, targets, positives, excused), box_state


def _positives(
    raw: Float[Array, "slots channels"],
    targets: Targets,
    slots: Slots,
    canvas: Canvas,
    coding: Coding,
) -> Positives:
    # Masking a loss afterwards would not keep its NaNs out of the gradient. So an unused row gets
    # a pair that no formula is singular at: overlapping, with no edge, centre or shape in common.
    used = targets.used[:, None]
    own_slots = jax.tree.map(lambda column: column[targets.slot], slots)
    own_raw = jnp.where(used, raw[targets.slot, BOX], 0)
    near_miss = jnp.full_like(own_raw, jnp.array([[0.2, -0.3, 0.4, -0.2]]))
    target = jnp.where(used, targets.boxes, decode(near_miss, own_slots))
    sides = jnp.full_like(own_slots.anchor, jnp.array([canvas]))
    return _predicting(own_raw, Positives(own_raw, target, target, own_slots, sides, coding))


def _predicting(raw: Float[Array, "rows 4"], positives: Positives) -> Positives:
    """With these outputs, and the boxes that they decode to."""
    predicted = decode(raw, positives.slots, positives.coding.centres)
    if positives.coding.gradient == "darknet":
        predicted = with_darknets_gradient(predicted, raw, positives.canvas)
    return positives._replace(raw=raw, predicted=predicted)


def _image_terms(
    raw: Float[Array, "slots channels"],
    truths: Truths,
    matches: Matches,
    targets: Targets,
    positives: Positives,
    excused: Bool[Array, " slots"],
    objective: Objective,
    box_state: PyTree,
) -> Terms:
    def box_sum(own: Positives) -> Float[Array, ""]:
        return jnp.sum(objective.box_term.loss(own, box_state), where=targets.used)

    box, observed = box_sum(positives), jax.lax.stop_gradient(positives)
    box_gradient = jax.grad(lambda own: box_sum(_predicting(own, observed)))(observed.raw)

    is_positive = jnp.zeros(len(raw), bool).at[targets.slot].max(targets.used)
    objectness_losses = _logistic(raw[:, OBJECTNESS], is_positive, objective.focal_gamma)
    objectness = jnp.sum(objectness_losses, where=is_positive | ~excused)

    logits, labels = raw[targets.slot, CLASSES], targets.classes
    if objective.coding.classes == "logistic":
        class_losses = _logistic(logits, labels, objective.focal_gamma)
    else:
        shares = labels / jnp.maximum(labels.sum(axis=1, keepdims=True), 1)
        class_losses = -shares * jax.nn.log_softmax(logits)
    classes = jnp.sum(class_losses, where=targets.used[:, None])

    return Terms(
        total=objective.box_weight * box
        + objective.objectness_weight * objectness
        + objective.class_weight * classes,
        box=box,
        objectness=objectness,
        classes=classes,
        diagnostics=diagnose(
            observed, targets.used, matches, truths.mask, objective.box_weight * box_gradient
        ),
    )


def _logistic(
    logits: Float[Array, "*batch"], labels: Bool[Array, "*batch"], focal_gamma: ArrayLike | None
) -> Float[Array, "*batch"]:
    """Cross-entropy; for the focal loss, times the wrong answer's probability to the gamma."""
    losses = optax.sigmoid_binary_cross_entropy(logits, labels)
    if focal_gamma is None:
        return losses
    return losses * jnp.exp(focal_gamma * jax.nn.log_sigmoid(jnp.where(labels, -logits, logits)))
