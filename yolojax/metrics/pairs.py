"""Which detections could match which truths, for all images and classes at once."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from yolojax import geometry
from yolojax.config import MeasureName
from yolojax.metrics.tables import Detections, GroundTruth

_PAIRS_AT_ONCE = 2**18  # Bounds the memory; in crowded images nearly all pairs are far apart.


class Pairs(NamedTuple):
    """Detections and truths of one image and class, in order of detection and truth."""

    detection: Int[np.ndarray, " pairs"]
    truth: Int[np.ndarray, " pairs"]
    overlap: Float[np.ndarray, " pairs"]

    def take(self, rows: Int[np.ndarray, " taken"] | slice) -> "Pairs":
        return Pairs(*(column[rows] for column in self))


def group(table: Detections | GroundTruth) -> Int[np.ndarray, " rows"]:
    """One number for each image and class."""
    return table.image.astype(np.int64) << 32 | table.labels


def find_pairs(
    detections: Detections,
    truths: GroundTruth,
    measure: MeasureName,
    min_overlap: float,
    is_region: Bool[np.ndarray, " truths"],
) -> Pairs:
    """Against a region, such as a crowd, the detection's own area stands for the union."""
    by_group = np.argsort(group(truths), kind="stable")
    truth_groups, groups = group(truths)[by_group], group(detections)
    first = np.searchsorted(truth_groups, groups, side="left")
    count = np.searchsorted(truth_groups, groups, side="right") - first

    def among(rows: Int[np.ndarray, " rows"]) -> Pairs:
        own = count[rows]
        detection = np.repeat(rows, own)
        offsets = np.repeat(first[rows] - own.cumsum() + own, own)
        truth = by_group[np.arange(len(detection)) + offsets]
        found = geometry.corners(detections.boxes[detection].astype(np.float64))
        wanted = geometry.corners(truths.boxes[truth].astype(np.float64))
        union = np.where(is_region[truth], found.area, geometry.union_area(found, wanted))
        overlap = _share(geometry.intersection(found, wanted).area, union)
        if measure == "giou":
            enclosing = geometry.enclosure(found, wanted).area
            overlap -= _share(enclosing - union, enclosing)
        return Pairs(detection, truth, overlap).take(np.flatnonzero(overlap >= min_overlap))

    cuts = np.searchsorted(count.cumsum(), range(_PAIRS_AT_ONCE, count.sum(), _PAIRS_AT_ONCE))
    parts = map(among, np.split(np.arange(len(groups)), cuts))
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def _share(
    part: Float[np.ndarray, " n"], whole: Float[np.ndarray, " n"]
) -> Float[np.ndarray, " n"]:
    return part / np.where(whole > 0, whole, 1)
