"""One evaluator: any protocol, overlap measure and thresholds, overall and for each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from yolojax.config import MeasureName, ProtocolName
from yolojax.errors import InputError
from yolojax.metrics.coco import coco_figures
from yolojax.metrics.tables import Detections, GroundTruth
from yolojax.metrics.voc import voc_figures

HEADLINE_SCORES = ("AP", "AP50", "AP75")
PRECISIONS = (*HEADLINE_SCORES, "APs", "APm", "APl")
RECALLS = ("AR1", "AR10", "AR100", "ARs", "ARm", "ARl")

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
    match rules.protocol:
        case "coco":
            figures = coco_figures(*arguments)
        case "voc07":
            figures = voc_figures(*arguments, recall_points=11)
        case "voc12":
            figures = voc_figures(*arguments, recall_points=None)
    precision = figures["AP"]
    figures |= {"AP50": precision[:, thresholds == 0.5], "AP75": precision[:, thresholds == 0.75]}

    def scores(rows: int | slice) -> Scores:
        return {name: _mean(figures[name][rows]) for name in rules.score_names}

    return Evaluation(
        rules,
        overall=scores(slice(None)),
        by_class={name: scores(label) for label, name in enumerate(classes)},
        by_threshold={f"{at:g}": _mean(precision[:, i]) for i, at in enumerate(thresholds)},
    )


def _mean(values: Float[np.ndarray, "..."]) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else None
