"""What a sweep's training will cost."""

import functools
from collections.abc import Iterator, Sequence
from statistics import mean
from typing import NamedTuple

from yolojax.config import ModelConfig
from yolojax.models.architecture import Architecture
from yolojax.models.darknet.cfg import read_cfg
from yolojax.models.operations import count_network
from yolojax.studies.plan import PlannedRun
from yolojax.studies.teams import form_teams

_PASSES = 3  # Forward, and backward to both the inputs and the kernels.


class Cost(NamedTuple):
    images: int
    operations: float

    def __str__(self) -> str:
        return f"{self.images:,} images and about {self.operations:.2g} FLOPs"


def cost_of(runs: Sequence[PlannedRun]) -> Cost:
    """Of the convolutions in training. A frozen backbone counts once for a team that shares it."""
    costs = [cost for team in form_teams(runs, workers=1) for cost in _costs(team)]
    return Cost(sum(cost.images for cost in costs), sum(cost.operations for cost in costs))


def _costs(team: Sequence[PlannedRun]) -> Iterator[Cost]:
    trained = [run for run in team if not run.weights_of]
    for run in trained:
        config, is_read = run.config, "model.pretrained" in run.digests
        operations = count_network(
            _architecture(config.model, run.dataset.classes, is_read), config.model.frozen_stages
        )
        largest = min(config.augment.largest_for, config.steps)
        areas = [side**2 for side in config.training_sizes]
        pixels = config.batch_size * (largest * max(areas) + (config.steps - largest) * mean(areas))
        for_each = _PASSES * operations.trainable + operations.frozen / len(trained)
        yield Cost(config.steps * config.batch_size, pixels * for_each)


@functools.cache
def _architecture(model: ModelConfig, classes: tuple[str, ...], is_read: bool) -> Architecture:
    if is_read:  # Pretrained weights bring their own network, and reading them takes JAX.
        from yolojax.training.starting_point import starting_point

        return starting_point(model, classes).model.architecture
    if model.cfg:
        return Architecture(len(classes), cfg=read_cfg(model.cfg))
    return Architecture.of(model, len(classes))
