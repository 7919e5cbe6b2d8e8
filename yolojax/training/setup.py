"""From a config and a dataset to the pieces that a run computes with."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from yolojax.config import Config
from yolojax.data.placement import letterbox
from yolojax.data.records import Example
from yolojax.detection.anchors import fit_anchors
from yolojax.detection.box_terms import box_term
from yolojax.detection.coding import Coding
from yolojax.detection.objective import Objective
from yolojax.geometry import corners
from yolojax.losses.loading import PairLoss
from yolojax.losses.own import usable_loss
from yolojax.training.starting_point import StartingPoint


def letterboxed_shapes(examples: Sequence[Example], side: int) -> Float[np.ndarray, "objects 2"]:
    """The width and height at which the network sees each training object, unaugmented."""
    boxes = [letterbox(each.picture, side).to_canvas(each.targets()[0]) for each in examples]
    shapes = corners(np.concatenate(boxes)).size
    return shapes[shapes.all(axis=1)]


def choose_anchors(
    config: Config, start: StartingPoint, examples: Sequence[Example]
) -> Float[np.ndarray, "anchors 2"]:
    own = start.model.architecture.own_anchors
    config.require_anchors(len(own))
    if config.anchors == "auto" and start.anchors is not None:
        return start.anchors
    if config.anchors in ("auto", "fit"):
        return fit_anchors(letterboxed_shapes(examples, config.size), len(own))
    return own if config.anchors == "yolov3" else np.array(config.anchors, np.float32)


def make_objective(
    config: Config, anchors: Float[np.ndarray, "anchors 2"], loss: PairLoss | None = None
) -> Objective:
    chosen = config.objective
    return Objective(
        anchors,
        box_term(loss or usable_loss(config.loss)),
        chosen.box_weight,
        chosen.objectness_weight,
        chosen.class_weight,
        chosen.ignore_threshold,
        truth_threshold=chosen.truth_threshold if chosen.truth_threshold < 1 else None,
        focal_gamma=chosen.focal_gamma or None,
        coding=Coding(*config.model.coding, chosen.gradient),
    )
