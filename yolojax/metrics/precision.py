"""From matched detections to each class's average precision and recall."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

Figures = dict[str, Float[np.ndarray, "classes thresholds"]]
"""By name. A class with no truth to find has NaN."""


class Outcomes(NamedTuple):
    """Detections in order of class and falling score. One that is ignored is no hit and no miss."""

    labels: Int[np.ndarray, " detections"]
    is_hit: Bool[np.ndarray, "thresholds detections"]
    is_miss: Bool[np.ndarray, "thresholds detections"]
    wanted: Int[np.ndarray, " classes"]
    """How many truths there are to find."""


def average_precision(
    outcomes: Outcomes, recall_points: int | None
) -> Float[np.ndarray, "classes thresholds"]:
    """The best precision at each recall or beyond, averaged over evenly spaced points, or all."""
    labels, is_hit, is_miss, wanted = outcomes
    # As in the official evaluators, the points keep their round-off: 3 of 10 falls short of 0.3.
    points = np.linspace(0, 1, recall_points or 0)
    averages = np.full((len(wanted), len(is_hit)), np.nan)
    for label in np.flatnonzero(wanted):
        own = slice(*np.searchsorted(labels, [label, label + 1]))
        for threshold, (hit, miss) in enumerate(zip(is_hit[:, own], is_miss[:, own], strict=True)):
            hits = np.arange(1, hit.sum() + 1)
            precision = hits / (hits + miss.cumsum()[hit])
            best_beyond = np.maximum.accumulate(np.append(precision, 0)[::-1])[::-1]
            averages[label, threshold] = (
                best_beyond[np.searchsorted(hits / wanted[label], points)].mean()
                if recall_points
                else best_beyond.sum() / wanted[label]
            )
    return averages


def recall(outcomes: Outcomes) -> Float[np.ndarray, "classes thresholds"]:
    labels, is_hit, _, wanted = outcomes
    found = np.stack([np.bincount(labels[hit], minlength=len(wanted)) for hit in is_hit], axis=1)
    return found / np.where(wanted > 0, wanted, np.nan)[:, None]
