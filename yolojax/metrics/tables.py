"""The evaluator's input: a whole split's boxes as flat columns, in original-image pixels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from yolojax.data.records import Example, column, owners


class Detections(NamedTuple):
    image: Int[np.ndarray, " detections"]
    boxes: Float[np.ndarray, "detections 4"]
    labels: Int[np.ndarray, " detections"]
    scores: Float[np.ndarray, " detections"]

    def take(self, rows: Int[np.ndarray, " taken"]) -> "Detections":
        return Detections(*(values.take(rows, axis=0) for values in self))


class GroundTruth(NamedTuple):
    """`Example` describes the columns."""

    image: Int[np.ndarray, " truths"]
    boxes: Float[np.ndarray, "truths 4"]
    labels: Int[np.ndarray, " truths"]
    difficult: Bool[np.ndarray, " truths"]
    crowd: Bool[np.ndarray, " truths"]
    areas: Float[np.ndarray, " truths"]

    def take(self, rows: Int[np.ndarray, " taken"]) -> "GroundTruth":
        return GroundTruth(*(values[rows] for values in self))

    @property
    def required(self) -> Bool[np.ndarray, " truths"]:
        """The others need not be found, and a detection that they absorb is not counted."""
        return ~self.difficult & ~self.crowd


def ground_truth(examples: Sequence[Example]) -> GroundTruth:
    columns = (column(examples, name) for name in GroundTruth._fields[1:])
    return GroundTruth(owners(examples), *columns)
