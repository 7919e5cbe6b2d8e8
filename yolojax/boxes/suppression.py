"""Per-class non-maximum suppression with static shapes: greedy, DIoU and soft."""

from typing import NamedTuple, get_args

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int, Real

from yolojax.boxes.measures import iou
from yolojax.boxes.terms import as_boxes, as_pair, distance_penalty
from yolojax.config import NmsMethod


class Survivors(NamedTuple):
    """The boxes that suppression kept, best first, then zeros where `mask` is false."""

    boxes: Float[Array, "*batch kept 4"]
    scores: Float[Array, "*batch kept"]
    labels: Int[Array, "*batch kept"]
    mask: Bool[Array, "*batch kept"]
    truncated: Bool[Array, "*batch"]
    """Whether more would have survived than there was room for."""


class _Search(NamedTuple):
    rounds: Int[Array, ""]
    live: Float[Array, "*batch classes n"]
    class_best: Float[Array, "*batch classes"]
    kept: tuple[Array, ...]
    """The number, score and label of each round's box."""


@jax.custom_batching.custom_vmap
def _in_any_image(flag: Bool[Array, ""]) -> Bool[Array, ""]:
    """Under `vmap`, a loop that each image left by itself would copy all scores in every round."""
    return flag


@_in_any_image.def_vmap
def _(size: int, is_mapped: list[bool], flags: Bool[Array, " images"]) -> tuple[Array, bool]:
    return _in_any_image(flags.any()), False


@jax.jit(static_argnames=("method", "max_detections"))
def nms(
    boxes: Real[ArrayLike, "n 4"],
    scores: Float[ArrayLike, "n classes"],
    *,
    method: NmsMethod = "greedy",
    iou_threshold: ArrayLike = 0.45,
    diou_exponent: ArrayLike = 1.0,
    soft_sigma: ArrayLike = 0.5,
    score_threshold: ArrayLike = 0.005,
    max_detections: int = 300,
) -> Survivors:
    """Keep the best box, suppress those of its class that overlap it, and repeat.

    - `greedy` drops a box whose IoU is strictly above `iou_threshold`.
    - `diou` does the same with IoU - (rho^2 / c^2)^`diou_exponent` (arXiv:1911.08287).
    - `soft` multiplies each score by exp(-IoU^2 / `soft_sigma`) (arXiv:1704.04503).
    - `soft_linear` multiplies it by 1 - IoU, where the IoU is strictly above `iou_threshold`.

    Each (box, class) competes while it scores strictly above `score_threshold`; there is no cap on
    candidates. Equal scores go to the lower class, then to the earlier box.
    """
    boxes, scores = as_boxes(boxes), jnp.asarray(scores, jnp.float32)
    if boxes.ndim != 2 or scores.ndim != 2 or len(scores) != len(boxes):
        raise ValueError(
            f"nms takes [N, 4] boxes and [N, classes] scores, not {boxes.shape} and {scores.shape}."
        )
    # One dead candidate at the end gives the search something to find when N is 0.
    scores = jnp.pad(scores, ((0, 1), (0, 0)), constant_values=-jnp.inf)
    boxes = jnp.pad(boxes, ((0, 1), (0, 0)))
    numbers = jnp.arange(len(boxes))

    def still_live(scores: Array) -> Array:
        return jnp.where(scores > score_threshold, scores, -jnp.inf)

    def suppress(rivals: Array, best: Array) -> Array:
        overlap = iou(boxes, best)
        match method:
            case "greedy":
                return jnp.where(overlap > iou_threshold, -jnp.inf, rivals)
            case "diou":
                overlap -= distance_penalty(*as_pair(boxes, best)) ** diou_exponent
                return jnp.where(overlap > iou_threshold, -jnp.inf, rivals)
            case "soft":
                return still_live(rivals * jnp.exp(-(overlap**2) / soft_sigma))
            case "soft_linear":
                return still_live(rivals * jnp.where(overlap > iou_threshold, 1 - overlap, 1))
        raise ValueError(f"method is {method!r}, not one of {get_args(NmsMethod)}.")

    # Carrying each class's best score lets a round touch one class, not all of them.
    def keep_best(search: _Search) -> _Search:
        rounds, live, class_best, kept = search
        label = jnp.argmax(class_best)
        rivals = live[label]
        # The first best, as argmax would find it; XLA's CPU argmax is not vectorised.
        index = jnp.where(rivals == class_best[label], numbers, len(boxes)).min()
        rivals = jnp.where(numbers == index, -jnp.inf, suppress(rivals, boxes[index]))
        found = index, class_best[label], label
        return _Search(
            rounds + 1,
            live.at[label].set(rivals),
            class_best.at[label].set(rivals.max()),
            tuple(column.at[rounds].set(each) for column, each in zip(kept, found, strict=True)),
        )

    def goes_on(search: _Search) -> Bool[Array, ""]:
        return (search.rounds < max_detections) & _in_any_image(search.class_best.max() > -jnp.inf)

    live = still_live(scores).T
    zeros = jnp.zeros(max_detections, numbers.dtype)
    empty = zeros, jnp.full(max_detections, -jnp.inf, scores.dtype), zeros
    _, _, class_best, (indices, kept_scores, labels) = jax.lax.while_loop(
        goes_on, keep_best, _Search(jnp.int32(0), live, live.max(axis=1), empty)
    )
    mask = kept_scores > -jnp.inf
    return Survivors(
        boxes=jnp.where(mask[:, None], boxes[indices], 0),
        scores=jnp.where(mask, kept_scores, 0),
        labels=jnp.where(mask, labels, 0),
        mask=mask,
        truncated=class_best.max() > -jnp.inf,
    )
