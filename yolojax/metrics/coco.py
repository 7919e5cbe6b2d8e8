"""The COCO protocol, as pycocotools computes it."""

from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Bool, Float, Int, UInt

from yolojax.config import MeasureName
from yolojax.data.records import box_areas
from yolojax.metrics.pairs import Pairs, find_pairs, group
from yolojax.metrics.precision import Figures, Outcomes, average_precision, recall
from yolojax.metrics.tables import Detections, GroundTruth

_RECALL_POINTS = 101
_DETECTION_LIMITS = (1, 10, 100)  # For each image and class.
_AREA_RANGES = {"": (0, 10**10), "s": (0, 32**2), "m": (32**2, 96**2), "l": (96**2, 10**10)}


def coco_outcomes(
    detections: Detections,
    truths: GroundTruth,
    classes: int,
    measure: MeasureName,
    thresholds: Float[np.ndarray, " thresholds"],
) -> Iterator[tuple[Outcomes, Int[np.ndarray, " detections"]]]:
    """For all objects and then for each size, with each detection's rank in its image and class."""
    detections, rank = _best_of_each_image(detections)
    pairs = find_pairs(detections, truths, measure, float(thresholds.min()), truths.crowd)
    rounds = _rounds(pairs, rank)
    found_areas = box_areas(detections.boxes)
    for least, most in _AREA_RANGES.values():
        counted = truths.required & (least <= truths.areas) & (truths.areas <= most)
        matched = _match(rounds, len(rank), counted, truths.crowd, thresholds)
        is_hit = np.append(counted, False)[matched]
        is_miss = (matched < 0) & (least <= found_areas) & (found_areas <= most)
        wanted = truths.take(np.flatnonzero(counted))
        yield Outcomes(detections, is_hit, is_miss, wanted, classes, _RECALL_POINTS), rank


def coco_figures(by_size: Iterable[tuple[Outcomes, Int[np.ndarray, " detections"]]]) -> Figures:
    figures = {}
    for size, (outcomes, rank) in zip(_AREA_RANGES, by_size, strict=True):
        figures[f"AP{size}"] = average_precision(outcomes)
        if size:
            figures[f"AR{size}"] = recall(outcomes)
        else:
            for limit in _DETECTION_LIMITS:
                is_hit = outcomes.is_hit & (rank < limit)
                figures[f"AR{limit}"] = recall(outcomes._replace(is_hit=is_hit))
    return figures


def _best_of_each_image(detections: Detections) -> tuple[Detections, Int[np.ndarray, " kept"]]:
    """In order of class and falling score, each with its place in its own image and class.

    Equal scores go to the earlier image, and then stay in the order given.
    """
    image, labels = _narrowed(detections.image), _narrowed(detections.labels)
    order = np.lexsort((image, -detections.scores, labels))
    by_group, places = np.argsort(image[order], kind="stable"), np.arange(len(order))
    is_first = np.diff(group(detections)[order[by_group]], prepend=-1) != 0
    rank = np.empty_like(order)
    rank[by_group] = places - np.maximum.accumulate(places * is_first)
    kept = rank < max(_DETECTION_LIMITS)
    return detections.take(order[kept]), rank[kept]


def _narrowed(numbers: Int[np.ndarray, " n"]) -> UInt[np.ndarray, " n"]:
    """NumPy sorts numbers of 16 bits or fewer by radix, in linear time."""
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


def _rounds(pairs: Pairs, rank: Int[np.ndarray, " detections"]) -> list[Pairs]:
    """The pairs of each rank, in order of detection, rising overlap and truth."""
    pairs = pairs.take(np.lexsort((pairs.overlap, pairs.detection, rank[pairs.detection])))
    _, starts, counts = np.unique(rank[pairs.detection], return_index=True, return_counts=True)
    return [pairs.take(slice(*rows)) for rows in zip(starts, starts + counts, strict=True)]


def _match(
    rounds: list[Pairs],
    detections: int,
    counted: Bool[np.ndarray, " truths"],
    crowd: Bool[np.ndarray, " truths"],
    thresholds: Float[np.ndarray, " thresholds"],
) -> Int[np.ndarray, "thresholds detections"]:
    """The truth that each detection takes, or -1.

    In order of score, a detection takes the free truth that it overlaps most, by the threshold at
    least, preferring any counted truth to one that is not. A crowd is always free. Detections of
    one rank never compete for a truth, so each rank is a single array operation.
    """
    matched = np.full((len(thresholds), detections), -1, np.int32)
    taken = np.zeros((len(thresholds), len(counted)), bool)
    for detection, truth, overlap in rounds:
        is_open = (overlap >= thresholds[:, None]) & ~taken[:, truth]
        preference = np.arange(len(truth)) + len(truth) * counted[truth]
        starts = np.flatnonzero(np.diff(detection, prepend=-1))
        best = np.maximum.reduceat(np.where(is_open, preference, -1), starts, axis=1)
        threshold, _ = hits = np.nonzero(best >= 0)
        pair = best[hits] % len(truth)
        matched[threshold, detection[pair]] = truth[pair]
        taken[threshold, truth[pair]] = ~crowd[truth[pair]]
    return matched
