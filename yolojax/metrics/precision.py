"""From matched detections to each class's average precision and recall."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from yolojax.metrics.tables import Detections, GroundTruth

Figures = dict[str, Float[np.ndarray, "classes thresholds"]]
"""By name. A class with no truth to find has NaN."""


class Outcomes(NamedTuple):
    """A detection that is ignored is no hit and no miss."""

    detections: Detections
    """In order of class and falling score."""
    is_hit: Bool[np.ndarray, "thresholds detections"]
    is_miss: Bool[np.ndarray, "thresholds detections"]
    wanted: GroundTruth
    """The truths that there are to find."""
    classes: int
    recall_points: int | None
    """How many evenly spaced recalls the precision is averaged over; None for all."""


def average_precision(outcomes: Outcomes) -> Float[np.ndarray, "classes thresholds"]:
    images = 1 + max(each.image.max(initial=0) for each in (outcomes.detections, outcomes.wanted))
    return resampled_precision(outcomes, np.ones((1, images), np.int32))[0]


def resampled_precision(
    outcomes: Outcomes, copies: Int[np.ndarray, "samples images"]
) -> Float[np.ndarray, "samples classes thresholds"]:
    """The best precision at each recall or beyond, averaged, for such `copies` of the images."""
    detections, is_hit, is_miss, wanted, classes, recall_points = outcomes
    # As in the official evaluators, the points keep their round-off: 3 of 10 falls short of 0.3.
    points = np.linspace(0, 1, recall_points or 0)
    averages = np.full((len(copies), classes, len(is_hit)), np.nan)
    for label in np.unique(wanted.labels):
        truths = copies[:, wanted.image[wanted.labels == label]].sum(axis=1, keepdims=True)
        present = np.flatnonzero(truths)
        own = slice(*np.searchsorted(detections.labels, [label, label + 1]))
        weights, truths = copies[present][:, detections.image[own]], truths[present]
        seen = weights.cumsum(axis=1, dtype=weights.dtype)
        for threshold, (hit, miss) in enumerate(zip(is_hit[:, own], is_miss[:, own], strict=True)):
            # Most detections are misses, so only the others are added up again at each threshold.
            (at,), (others,) = hit.nonzero(), (~miss).nonzero()
            hits = weights.take(at, axis=1).cumsum(axis=1)
            unmissed = weights.take(others, axis=1).cumsum(axis=1, dtype=weights.dtype)
            misses = seen.take(at, axis=1) - unmissed.compress(hit[others], axis=1)
            precision = hits / np.maximum(hits + misses, 1)
            best_beyond = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
            covered = hits / truths
            if recall_points:
                covered = np.searchsorted(points, covered, side="right") / recall_points
            covered[:, 1:] -= covered[:, :-1]
            averages[present, label, threshold] = (covered * best_beyond).sum(axis=1)
    return averages


def recall(outcomes: Outcomes) -> Float[np.ndarray, "classes thresholds"]:
    def count(labels: Int[np.ndarray, " n"]) -> Int[np.ndarray, " classes"]:
        return np.bincount(labels, minlength=outcomes.classes)

    found = np.stack([count(outcomes.detections.labels[hit]) for hit in outcomes.is_hit], axis=1)
    wanted = count(outcomes.wanted.labels)
    return found / np.where(wanted > 0, wanted, np.nan)[:, None]
