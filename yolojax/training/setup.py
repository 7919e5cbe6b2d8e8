"""From a config and a dataset to the pieces that a run computes with."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from yolojax.boxes.geometry import corners
from yolojax.config import Config
from yolojax.data.placement import letterbox
from yolojax.data.records import Example
from yolojax.detection import box_terms
from yolojax.detection.anchors import YOLOV3_ANCHORS, fit_anchors
from yolojax.detection.objective import Objective


def letterboxed_shapes(examples: Sequence[Example], side: int) -> Float[np.ndarray, "objects 2"]:
    """The width and height at which the network sees each training object, unaugmented."""
    boxes = [letterbox(e.picture, side).to_canvas(e.boxes[~e.difficult]) for e in examples]
    return corners(np.concatenate(boxes)).size


def choose_anchors(config: Config, examples: Sequence[Example]) -> Float[np.ndarray, "9 2"]:
    if config.anchors == "fit":
        return fit_anchors(letterboxed_shapes(examples, config.size))
    return np.array(YOLOV3_ANCHORS if config.anchors == "yolov3" else config.anchors, np.float32)


def make_objective(config: Config, anchors: Float[np.ndarray, "9 2"]) -> Objective:
    return Objective(anchors, box_terms.named(config.loss), **vars(config.objective))
