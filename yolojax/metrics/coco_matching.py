"""COCO's greedy matching of detections to truths, for all images and classes at once."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from yolojax.boxes import geometry
from yolojax.metrics.tables import Detections, GroundTruth


class Ranked(NamedTuple):
    """Detections in order of image, class and falling score."""

    detections: Detections
    rank: Int[np.ndarray, " detections"]
    """The place within its image and class."""


class Candidates(NamedTuple):
    """Pairs of one image and class, in order of rank, detection, rising overlap and truth."""

    detection: Int[np.ndarray, " pairs"]
    truth: Int[np.ndarray, " pairs"]
    overlap: Float[np.ndarray, " pairs"]
    rank: Int[np.ndarray, " pairs"]


def _group(table: Detections | GroundTruth) -> Int[np.ndarray, " rows"]:
    return table.image.astype(np.int64) << 32 | table.labels


def rank_detections(detections: Detections, limit: int) -> Ranked:
    """Keep the best `limit` of each image and class. Equal scores stay in the order given."""
    order = np.lexsort((-detections.scores, _group(detections)))
    group = _group(detections)[order]
    rank = np.arange(len(group)) - np.searchsorted(group, group)
    kept = order[rank < limit]
    return Ranked(Detections(*(column[kept] for column in detections)), rank[rank < limit])


def find_candidates(ranked: Ranked, truths: GroundTruth, min_overlap: float) -> Candidates:
    by_group = np.argsort(_group(truths), kind="stable")
    truth_groups, groups = _group(truths)[by_group], _group(ranked.detections)
    first = np.searchsorted(truth_groups, groups, side="left")
    count = np.searchsorted(truth_groups, groups, side="right") - first
    detection = np.repeat(np.arange(len(groups)), count)
    truth = by_group[np.arange(len(detection)) + np.repeat(first - count.cumsum() + count, count)]

    found = geometry.corners(ranked.detections.boxes[detection].astype(np.float64))
    wanted = geometry.corners(truths.boxes[truth].astype(np.float64))
    union = geometry.union_area(found, wanted)
    overlap = geometry.intersection(found, wanted).area / np.where(union > 0, union, 1)

    pairs = Candidates(detection, truth, overlap, ranked.rank[detection])
    near = np.flatnonzero(overlap >= min_overlap)
    near = near[np.lexsort((truth[near], overlap[near], detection[near], pairs.rank[near]))]
    return Candidates(*(column[near] for column in pairs))


def match(
    candidates: Candidates,
    detections: int,
    counted: Bool[np.ndarray, " truths"],
    thresholds: Float[np.ndarray, " thresholds"],
) -> Int[np.ndarray, "thresholds detections"]:
    """The truth that each detection takes, or -1.

    In order of score, a detection takes the free truth that it overlaps most, by the threshold at
    least, preferring any counted truth to one that is not. Detections of one rank never compete
    for a truth, so each rank is a single array operation.
    """
    matched = np.full((len(thresholds), detections), -1, np.int32)
    taken = np.zeros((len(thresholds), len(counted)), bool)
    for rank in np.unique(candidates.rank):
        rows = slice(*np.searchsorted(candidates.rank, [rank, rank + 1]))
        detection, truth, overlap, _ = (column[rows] for column in candidates)
        is_open = (overlap >= thresholds[:, None]) & ~taken[:, truth]
        preference = np.arange(len(truth)) + len(truth) * counted[truth]
        starts = np.flatnonzero(np.diff(detection, prepend=-1))
        best = np.maximum.reduceat(np.where(is_open, preference, -1), starts, axis=1)
        threshold, _ = hits = np.nonzero(best >= 0)
        pair = best[hits] % len(truth)
        matched[threshold, detection[pair]] = truth[pair]
        taken[threshold, truth[pair]] = True
    return matched
