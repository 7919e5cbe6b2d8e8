"""One evaluator: any protocol, overlap measure and thresholds, overall and for each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from yolojax.config import MeasureName, ProtocolName
from yolojax.errors import InputError
from yolojax.metrics.coco import coco_figures, coco_outcomes
from yolojax.metrics.precision import average_precision, resampled_precision
from yolojax.metrics.tables import Detections, GroundTruth
from yolojax.metrics.voc import voc_outcomes

HEADLINE_SCORES = ("AP", "AP50", "AP75")
PRECISIONS = (*HEADLINE_SCORES, "APs", "APm", "APl")
RECALLS = ("AR1", "AR10", "AR100", "ARs", "ARm", "ARl")

_VOC_POINTS = {"voc07": 11, "voc12": None}
_ONE_THRESHOLD = {"AP50": 0.5, "AP75": 0.75}
_SAMPLES_AT_ONCE = 50  # Bounds the memory.
_TITLES = {"coco": "COCO", "voc07": "VOC 11-point", "voc12": "VOC all-point"}

Scores = dict[str, float | None]
"""Fractions by name; None where there is no truth to find."""


@dataclass(frozen=True)
class Rules:
    protocol: ProtocolName = "coco"
    measure: MeasureName = "iou"
    threshold: float | None = None
    """The one overlap at which to match, in place of 0.50 to 0.95."""

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise InputError(f"The threshold is {self.threshold}. Give one between 0 and 1.")

    @property
    def thresholds(self) -> Float[np.ndarray, " thresholds"]:
        if self.threshold is not None:
            return np.array([self.threshold])
        spread = np.linspace(0.5, 0.95, 10)
        # pycocotools keeps the round-off, by which its 0.9 is a little less.
        return spread if self.protocol == "coco" else spread.round(2)

    @property
    def score_names(self) -> tuple[str, ...]:
        return PRECISIONS + RECALLS if self.protocol == "coco" else HEADLINE_SCORES

    def __str__(self) -> str:
        measure = " matched by GIoU" if self.measure == "giou" else ""
        threshold = f" at {self.threshold:g}" if self.threshold else ""
        return f"{_TITLES[self.protocol]} protocol{measure}{threshold}"


class Evaluation(NamedTuple):
    rules: Rules
    overall: Scores
    by_class: dict[str, Scores]
    by_threshold: dict[str, float | None]
    """AP."""


def evaluate(
    detections: Detections, truths: GroundTruth, classes: Sequence[str], rules: Rules
) -> Evaluation:
    """Each overall score is the mean over the classes that have a truth to find."""
    thresholds = rules.thresholds
    arguments = detections, truths, len(classes), rules.measure, thresholds
    if rules.protocol == "coco":
        figures = coco_figures(coco_outcomes(*arguments))
    else:
        figures = {"AP": average_precision(voc_outcomes(*arguments, _VOC_POINTS[rules.protocol]))}
    precision = figures["AP"]
    figures |= {name: precision[:, thresholds == at] for name, at in _ONE_THRESHOLD.items()}

    def scores(rows: int | slice) -> Scores:
        return {name: _mean(figures[name][rows]) for name in rules.score_names}

    return Evaluation(
        rules,
        overall=scores(slice(None)),
        by_class={name: scores(label) for label, name in enumerate(classes)},
        by_threshold={f"{at:g}": _mean(precision[:, i]) for i, at in enumerate(thresholds)},
    )


def resampled_scores(
    detections: Detections,
    truths: GroundTruth,
    classes: int,
    rules: Rules,
    copies: Int[np.ndarray, "samples images"],
    score: str,
) -> Float[np.ndarray, " samples"]:
    """One of the `HEADLINE_SCORES`, had the split held so many `copies` of each image."""
    thresholds = rules.thresholds if score == "AP" else np.array([_ONE_THRESHOLD[score]])
    arguments = detections, truths, classes, rules.measure, thresholds
    if rules.protocol == "coco":
        outcomes, _ = next(coco_outcomes(*arguments))
    else:
        outcomes = voc_outcomes(*arguments, _VOC_POINTS[rules.protocol])
    parts = np.split(copies, range(_SAMPLES_AT_ONCE, len(copies), _SAMPLES_AT_ONCE))
    return np.array(
        [_mean(each) for part in parts for each in resampled_precision(outcomes, part)], float
    )


def _mean(values: Float[np.ndarray, "..."]) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else None
