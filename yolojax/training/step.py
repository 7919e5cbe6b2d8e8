"""One device's part in a training step, as two pure functions.

Every state and metric that they return is the same on all devices.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PyTree

from yolojax.detection.matching import Truths
from yolojax.detection.objective import Objective, Terms, yolo_loss
from yolojax.models.tracing import Variables
from yolojax.models.variables import merge, unfrozen
from yolojax.models.yolov3 import YOLOv3
from yolojax.training.inputs import Inputs, MicroBatch, canvas_of, forward
from yolojax.training.optimizer import Rates, make_optimizer
from yolojax.training.state import TrainState


class Contribution(NamedTuple):
    """Means over one device's share of one micro-batch."""

    gradients: PyTree
    terms: Terms


class StepMetrics(NamedTuple):
    terms: Terms
    """Means over the batch's images."""
    gradient_norm: Float[Array, ""]


def differentiate(
    state: TrainState,
    micro_batch: MicroBatch,
    objective: Objective,
    *,
    model: YOLOv3,
    axis_name: str,
) -> tuple[TrainState, Contribution]:
    """This device's gradient, and the state with its running statistics advanced."""
    inputs, truths = micro_batch.inputs, Truths(*map(_merge_groups, micro_batch.truths))

    def loss(params: PyTree) -> tuple[Array, tuple[PyTree, PyTree, Terms]]:
        raw, statistics = _forward(model, merge(state.variables, {"params": params}), inputs)
        terms, box_state = yolo_loss(
            objective,
            _merge_groups(raw),
            truths,
            state.box_term,
            canvas=canvas_of(inputs),
            scales=model.architecture.scales,
            axis_name=axis_name,
        )
        terms = jax.tree.map(lambda each: each.mean(axis=0), terms)
        return terms.total, (statistics, box_state, terms)

    gradients, (statistics, box_state, terms) = jax.grad(loss, has_aux=True)(
        unfrozen(model, state.variables)["params"]
    )
    variables = merge(state.variables, jax.lax.pmean(unfrozen(model, statistics), axis_name))
    return state._replace(variables=variables, box_term=box_state), Contribution(gradients, terms)


def update(
    state: TrainState,
    total: Contribution,
    rates: Rates,
    *,
    model: YOLOv3,
    micro_batches: int,
    optimizer_name: str,
    axis_name: str,
) -> tuple[TrainState, StepMetrics]:
    """Descend the mean loss of all images, given the sum of this device's contributions."""
    gradients, terms = optax.tree.scale(1 / micro_batches, jax.lax.pmean(total, axis_name))
    params = unfrozen(model, state.variables)["params"]
    updates, moments = make_optimizer(optimizer_name, rates).update(
        gradients, state.optimizer, params
    )
    variables = merge(state.variables, {"params": optax.apply_updates(params, updates)})
    moving = unfrozen(model, state.averaged), unfrozen(model, variables)
    averaged = merge(
        state.averaged, optax.incremental_update(*moving, jnp.asarray(rates.ema_decay))
    )
    state = state._replace(variables=variables, averaged=averaged, optimizer=moments)
    return state, StepMetrics(terms, optax.tree.norm(gradients))


def _forward(
    model: YOLOv3, variables: Variables, inputs: Inputs
) -> tuple[Float[Array, "groups images slots channels"], PyTree]:
    """Each group is normalised by its own statistics; the running ones take their mean."""
    raw, updated = jax.vmap(
        lambda group: forward(model, variables, group, train=True, mutable="batch_stats")
    )(inputs)
    return raw, jax.tree.map(lambda each: each.mean(axis=0), updated)


def _merge_groups(array: Array) -> Array:
    return jax.lax.collapse(array, 0, 2)
