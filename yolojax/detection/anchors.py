"""Anchor shapes: the paper's, or k-means priors under the IoU distance."""

import numpy as np
from jaxtyping import Float

from yolojax.geometry import shape_iou

YOLOV3_ANCHORS = np.array(
    [
        (10, 13),
        (16, 30),
        (33, 23),
        (30, 61),
        (62, 45),
        (59, 119),
        (116, 90),
        (156, 198),
        (373, 326),
    ],
    np.float32,
)
TINY_ANCHORS = np.array(
    [(10, 14), (23, 27), (37, 58), (81, 82), (135, 169), (344, 319)], np.float32
)

_RESTARTS = 8
_MAX_ROUNDS = 100
_MAX_SHAPES = 20_000


def mean_best_iou(shapes: Float[np.ndarray, "n 2"], anchors: Float[np.ndarray, "k 2"]) -> float:
    """How well anchors cover (width, height) shapes: the figure that k-means raises."""
    return float(shape_iou(shapes, anchors).max(axis=1).mean())


def fit_anchors(shapes: Float[np.ndarray, "n 2"], count: int = 9) -> Float[np.ndarray, "count 2"]:
    """k-means under the distance 1 - IoU, smallest area first.

    The result depends on the set of shapes alone, so every run on a dataset gets the same anchors.
    A large set is subsampled.
    """
    rng = np.random.default_rng(0)
    shapes = shapes[np.lexsort(shapes.T)].astype(np.float64)
    if len(shapes) > _MAX_SHAPES:
        shapes = rng.choice(shapes, _MAX_SHAPES, replace=False)
    fits = (_refine(shapes, _spread_out(shapes, count, rng)) for _ in range(_RESTARTS))
    best = max(fits, key=lambda anchors: mean_best_iou(shapes, anchors))
    return best[np.argsort(best.prod(axis=1), kind="stable")].astype(np.float32)


def _spread_out(
    shapes: Float[np.ndarray, "n 2"], count: int, rng: np.random.Generator
) -> Float[np.ndarray, "count 2"]:
    """The k-means++ start: each pick favours shapes unlike those already picked."""
    picked = rng.choice(shapes, 1)
    while len(picked) < count:
        weights = (1 - shape_iou(shapes, picked).max(axis=1)) ** 2
        chances = weights / weights.sum() if weights.any() else None
        picked = np.concatenate([picked, rng.choice(shapes, 1, p=chances)])
    return picked


def _refine(
    shapes: Float[np.ndarray, "n 2"], centres: Float[np.ndarray, "k 2"]
) -> Float[np.ndarray, "k 2"]:
    for _ in range(_MAX_ROUNDS):
        nearest = shape_iou(shapes, centres).argmax(axis=1)
        members = np.bincount(nearest, minlength=len(centres))[:, None]
        totals = np.stack([np.bincount(nearest, side, len(centres)) for side in shapes.T], axis=1)
        moved = np.where(members > 0, totals / np.maximum(members, 1), centres)
        if np.array_equal(moved, centres):
            break
        centres = moved
    return centres
