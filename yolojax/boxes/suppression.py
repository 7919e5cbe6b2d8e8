"""Greedy per-class non-maximum suppression with static shapes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int, Real

from yolojax.boxes.measures import as_boxes, iou


class Survivors(NamedTuple):
    """The boxes that suppression kept, best first, then zeros where `mask` is false."""

    boxes: Float[Array, "*batch kept 4"]
    scores: Float[Array, "*batch kept"]
    labels: Int[Array, "*batch kept"]
    mask: Bool[Array, "*batch kept"]
    truncated: Bool[Array, "*batch"]
    """Whether more would have survived than there was room for."""


@jax.jit(static_argnames="max_detections")
def nms(
    boxes: Real[ArrayLike, "n 4"],
    scores: Float[ArrayLike, "n classes"],
    *,
    iou_threshold: ArrayLike = 0.45,
    score_threshold: ArrayLike = 0.005,
    max_detections: int = 300,
) -> Survivors:
    """Keep the best box, drop those of its class that overlap it, and repeat.

    Each (box, class) scoring strictly above `score_threshold` competes; there is no cap on
    candidates. A box is dropped when its IoU is strictly above `iou_threshold`. Equal scores go
    to the lower class, then to the earlier box.
    """
    boxes, scores = as_boxes(boxes), jnp.asarray(scores, jnp.float32)
    if boxes.ndim != 2 or scores.ndim != 2 or len(scores) != len(boxes):
        raise ValueError(
            f"nms takes [N, 4] boxes and [N, classes] scores, not {boxes.shape} and {scores.shape}."
        )
    live = jnp.where(scores > score_threshold, scores, -jnp.inf).T
    # One dead candidate at the end gives the search something to find when N is 0.
    live = jnp.pad(live, ((0, 0), (0, 1)), constant_values=-jnp.inf)
    boxes = jnp.pad(boxes, ((0, 1), (0, 0)))
    numbers = jnp.arange(len(boxes))

    # Carrying each class's best score lets a round touch one class, not all of them.
    def keep_best(
        carry: tuple[Array, Array], _: None
    ) -> tuple[tuple[Array, Array], tuple[Array, Array, Array]]:
        live, class_best = carry
        label = jnp.argmax(class_best)
        rivals = live[label]
        # The first best, as argmax would find it; XLA's CPU argmax is not vectorised.
        index = jnp.where(rivals == class_best[label], numbers, len(boxes)).min()
        dropped = (iou(boxes, boxes[index]) > iou_threshold) | (numbers == index)
        rivals = jnp.where(dropped, -jnp.inf, rivals)
        carry = live.at[label].set(rivals), class_best.at[label].set(rivals.max())
        return carry, (index, class_best[label], label)

    (_, class_best), (indices, kept_scores, labels) = jax.lax.scan(
        keep_best, (live, live.max(axis=1)), length=max_detections
    )
    mask = kept_scores > -jnp.inf
    return Survivors(
        boxes=jnp.where(mask[:, None], boxes[indices], 0),
        scores=jnp.where(mask, kept_scores, 0),
        labels=jnp.where(mask, labels, 0),
        mask=mask,
        truncated=class_best.max() > -jnp.inf,
    )
