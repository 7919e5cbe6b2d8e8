"""The Pascal VOC protocol.

The readers have taken 1 off each minimum corner, which is the devkit's extra pixel of width.
"""

import numpy as np
from jaxtyping import Float

from yolojax.config import MeasureName
from yolojax.metrics.pairs import find_pairs
from yolojax.metrics.precision import Outcomes
from yolojax.metrics.tables import Detections, GroundTruth


def voc_outcomes(
    detections: Detections,
    truths: GroundTruth,
    classes: int,
    measure: MeasureName,
    thresholds: Float[np.ndarray, " thresholds"],
    recall_points: int | None,
) -> Outcomes:
    """A detection claims the truth it overlaps most, taken or not, if strictly above the threshold.

    The first claim on a truth is a hit and the later ones are misses. A crowd counts as difficult.
    """
    detections = detections.take(np.lexsort((-detections.scores, detections.labels)))
    no_regions = np.zeros_like(truths.crowd)
    pairs = find_pairs(detections, truths, measure, float(thresholds.min()), no_regions)
    pairs = pairs.take(np.lexsort((-pairs.overlap, pairs.detection)))
    best = pairs.take(np.unique(pairs.detection, return_index=True)[1])

    required = truths.required
    is_hit = np.zeros((len(thresholds), len(detections.scores)), bool)
    is_miss = ~is_hit
    for row, threshold in enumerate(thresholds):
        detection, truth, _ = best.take(np.flatnonzero(best.overlap > threshold))
        claimed, first = np.unique(truth, return_index=True)
        is_hit[row, detection[first]] = required[claimed]
        is_miss[row, detection] = required[truth] & ~is_hit[row, detection]
    wanted = truths.take(np.flatnonzero(required))
    return Outcomes(detections, is_hit, is_miss, wanted, classes, recall_points)
