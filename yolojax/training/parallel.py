"""All use of `jax.pmap`: weights are shared by the devices, and batches are split among them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree

from yolojax.config import Config
from yolojax.data.batches import Batch
from yolojax.detection.matching import Truths
from yolojax.detection.objective import Objective
from yolojax.models.tracing import Variables
from yolojax.models.yolov3 import Features, YOLOv3
from yolojax.training import step
from yolojax.training.inputs import Inputs, MicroBatch, features_of
from yolojax.training.optimizer import Rates
from yolojax.training.state import TrainState

AXIS = "devices"

Devices = tuple[jax.Device, ...]
StepOutput = tuple[TrainState, step.StepMetrics]


class Layout(NamedTuple):
    """How a batch divides. An image's batch-norm group never depends on the device count."""

    micro_batches: int
    devices: Devices
    groups_per_device: int
    devices_per_group: int

    def own_rows(self, batch_size: int) -> list[int]:
        """The places in a batch of the images that this process's devices take."""
        rows = np.arange(batch_size).reshape(self.micro_batches, len(self.devices), -1)
        return rows[:, own_devices(self.devices)].ravel().tolist()

    def split(self, batch: Batch) -> list[MicroBatch]:
        """For a batch of `own_rows`."""
        leading = self.micro_batches, len(own_devices(self.devices)), self.groups_per_device, -1
        parts = (part.reshape(*leading, *part.shape[1:]) for part in batch)
        return [MicroBatch(images, Truths(*truths)) for images, *truths in zip(*parts, strict=True)]


def own_devices(devices: Devices) -> list[int]:
    """The places of those that belong to this process."""
    return [n for n, device in enumerate(devices) if device.process_index == jax.process_index()]


def plan_layout(config: Config, devices: Sequence[jax.Device]) -> Layout:
    images, group = config.images_per_device(len(devices)), config.batch_norm_images
    return Layout(
        config.micro_batches, tuple(devices), max(1, images // group), max(1, group // images)
    )


def replicate(tree: PyTree, devices: Devices) -> PyTree:
    """Place a tree as the step returns it; otherwise the second step would compile again."""
    return jax.device_put(tree, NamedSharding(Mesh(devices, (AXIS,)).local_mesh, PartitionSpec()))


class TrainStep:
    """One update from a whole batch."""

    def __init__(self, model: YOLOv3, optimizer_name: str, layout: Layout) -> None:
        count, together = len(layout.devices), layout.devices_per_group
        if together > 1:
            teams = tuple(tuple(range(n, n + together)) for n in range(0, count, together))
            groups = teams if together < count else None
            model = model.clone(axis_name=AXIS, axis_index_groups=groups)
        differentiate = functools.partial(step.differentiate, model=model, axis_name=AXIS)
        update = functools.partial(
            step.update,
            model=model,
            micro_batches=layout.micro_batches,
            optimizer_name=optimizer_name,
            axis_name=AXIS,
        )
        pmap = functools.partial(jax.pmap, axis_name=AXIS, donate_argnums=0, devices=layout.devices)

        def both(
            state: TrainState, batch: MicroBatch, objective: Objective, rates: Rates
        ) -> StepOutput:
            return update(*differentiate(state, batch, objective), rates)

        self._both = pmap(both, in_axes=(None, 0, None, None), out_axes=None)
        self._differentiate = pmap(differentiate, in_axes=(None, 0, None), out_axes=(None, 0))
        self._update = pmap(update, in_axes=(None, 0, None), out_axes=None)
        self._add = jax.jit(optax.tree.add, donate_argnums=0)

    def __call__(
        self, state: TrainState, batch: Sequence[MicroBatch], objective: Objective, rates: Rates
    ) -> StepOutput:
        first, *rest = batch
        if not rest:
            return self._both(state, first, objective, rates)
        # Not a `lax.scan`: inside a loop, XLA's CPU kernel gradients run about 20 times slower.
        state, total = self._differentiate(state, first, objective)
        for micro_batch in rest:
            state, contribution = self._differentiate(state, micro_batch, objective)
            total = self._add(total, contribution)
        return self._update(state, total, rates)

    def lower(
        self, state: TrainState, batch: Sequence[MicroBatch], objective: Objective, rates: Rates
    ) -> jax.stages.Lowered:
        """The part that depends on the batch's shape. Once that is compiled, a call reuses it."""
        first, *rest = batch
        if not rest:
            return self._both.lower(state, first, objective, rates)
        return self._differentiate.lower(state, first, objective)


parallel_train_step = functools.cache(TrainStep)
"""Cached, so that a process's runs share one compilation."""


def map_inputs(
    function: Callable[[PyTree, Inputs], PyTree], devices: Devices
) -> Callable[[PyTree, Inputs], PyTree]:
    """`function(shared, inputs)` for inputs with a leading axis of this process's devices.

    Every process gets the outputs of all devices, joined along their first axis.
    """

    def gathered(shared: PyTree, inputs: Inputs) -> PyTree:
        return jax.lax.all_gather(function(shared, inputs), AXIS, tiled=True)

    return jax.pmap(gathered, AXIS, in_axes=(None, 0), out_axes=None, devices=devices)


@functools.cache
def parallel_features(model: YOLOv3, devices: Devices) -> Callable[[Variables, Inputs], Features]:
    """A frozen backbone, for images with any further leading axes."""

    def features(variables: Variables, images: Any) -> Features:
        maps = features_of(model, variables, jax.lax.collapse(images, 0, -3))
        return tuple(each.reshape(*images.shape[:-3], *each.shape[1:]) for each in maps)

    return jax.pmap(features, AXIS, in_axes=(None, 0), devices=devices)
