"""Average precision under the COCO protocol, as pycocotools computes it."""

import numpy as np
from jaxtyping import Bool, Float

from yolojax.boxes.geometry import corners
from yolojax.metrics.coco_matching import find_candidates, match, rank_detections
from yolojax.metrics.tables import Detections, GroundTruth

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALL_POINTS = np.linspace(0, 1, 101)
MAX_DETECTIONS = 100
"""For each image and class."""

_AREA_RANGES = {"AP": (0, 10**10), "APs": (0, 32**2), "APm": (32**2, 96**2), "APl": (96**2, 10**10)}

Scores = dict[str, float | None]


def coco_scores(detections: Detections, truths: GroundTruth) -> Scores:
    """AP, AP50, AP75, APs, APm and APl as fractions; None where there is no truth to find."""
    ranked = rank_detections(detections, MAX_DETECTIONS)
    detections = ranked.detections
    candidates = find_candidates(ranked, truths, IOU_THRESHOLDS[0])
    by_score = np.lexsort((-detections.scores, detections.labels))
    sorted_labels = detections.labels[by_score]

    precision = {}
    for name, area_range in _AREA_RANGES.items():
        counted = ~truths.difficult & _within(truths.boxes, area_range)
        matched = match(candidates, len(by_score), counted, IOU_THRESHOLDS)
        is_hit = np.append(counted, False)[matched]
        is_miss = (matched < 0) & _within(detections.boxes, area_range)
        per_class = []
        for label, wanted in zip(
            *np.unique(truths.labels[counted], return_counts=True), strict=True
        ):
            own = by_score[slice(*np.searchsorted(sorted_labels, [label, label + 1]))]
            curves = zip(is_hit[:, own], is_miss[:, own], strict=True)
            per_class.append([_average_precision(*curve, int(wanted)) for curve in curves])
        precision[name] = np.reshape(per_class, (-1, len(IOU_THRESHOLDS)))

    overall = precision.pop("AP")
    figures = {"AP": overall, "AP50": overall[:, 0], "AP75": overall[:, 5], **precision}
    return {name: float(each.mean()) if each.size else None for name, each in figures.items()}


def _within(boxes: Float[np.ndarray, "n 4"], limits: tuple[int, int]) -> Bool[np.ndarray, " n"]:
    area = corners(boxes.astype(np.float64)).area
    return (limits[0] <= area) & (area <= limits[1])


def _average_precision(
    is_hit: Bool[np.ndarray, " detections"], is_miss: Bool[np.ndarray, " detections"], wanted: int
) -> float:
    """The mean, over the recall points, of the best precision at that recall or beyond."""
    hits = np.arange(1, is_hit.sum() + 1)
    precision = hits / (hits + is_miss.cumsum()[is_hit])
    best_beyond = np.maximum.accumulate(np.append(precision, 0)[::-1])[::-1]
    return float(best_beyond[np.searchsorted(hits / wanted, RECALL_POINTS)].mean())
