"""Everything that changes as a run trains, as one pytree."""

from typing import NamedTuple

import jax
import numpy as np
import optax
from jaxtyping import PyTree

from yolojax.config import Config
from yolojax.detection.box_terms import BoxTerm
from yolojax.models.initial_weights import initial_variables
from yolojax.models.tracing import Variables
from yolojax.models.variables import merge, unfrozen
from yolojax.models.yolov3 import YOLOv3
from yolojax.training.optimizer import make_optimizer, rates_at


class TrainState(NamedTuple):
    variables: Variables
    averaged: Variables
    """The moving average of `variables`, which is what gets evaluated."""
    optimizer: optax.OptState
    box_term: PyTree


def initial_state(
    config: Config, model: YOLOv3, box_term: BoxTerm, pretrained: Variables | None = None
) -> TrainState:
    """The state before the first step, in host memory."""
    variables = merge(initial_variables(model, config.seed), pretrained or {})
    optimizer = make_optimizer(config.optimizer.name, rates_at(config.optimizer, 0, config.steps))
    # Both optimisers start from zeros; calling `init` would compile once for each weight shape.
    moments = jax.eval_shape(optimizer.init, unfrozen(model, variables)["params"])
    return TrainState(
        variables=variables,
        averaged=jax.tree.map(np.copy, variables),
        optimizer=jax.tree.map(lambda moment: np.zeros(moment.shape, moment.dtype), moments),
        box_term=jax.tree.map(lambda value: np.asarray(value, np.float32), box_term.initial_state),
    )
