"""The evaluator's input: a whole split's boxes as flat columns, in original-image pixels."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int


class Detections(NamedTuple):
    image: Int[np.ndarray, " detections"]
    boxes: Float[np.ndarray, "detections 4"]
    labels: Int[np.ndarray, " detections"]
    scores: Float[np.ndarray, " detections"]


class GroundTruth(NamedTuple):
    image: Int[np.ndarray, " truths"]
    boxes: Float[np.ndarray, "truths 4"]
    labels: Int[np.ndarray, " truths"]
    difficult: Bool[np.ndarray, " truths"]
    """Such a truth need not be found, and a detection that it absorbs is not counted."""
