"""The rows of an experiment's table: each one's name and settings."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

from yolojax.config import Config, override, settings
from yolojax.errors import InputError, suggest
from yolojax.loss_names import parse_loss
from yolojax.studies.experiment import Experiment
from yolojax.training.kinship import training_key


def variant_configs(experiment: Experiment) -> dict[str, Config]:
    """Each named variant at each combination of the axes; then the rescored ones."""
    variants: dict[str, Config] = {}

    def add(name: str, config: Config) -> None:
        if name in variants:
            raise InputError(
                f"The variant {name!r} comes up twice. "
                "List each value once, and give each of your losses a name of its own."
            )
        variants[name] = config

    for name, config in _trained(experiment):
        add(name, config)
    trained = dict(variants)
    for name, (of, changes) in experiment.rescored.items():
        if of not in trained:
            raise InputError(
                f"{name!r} rescores {of!r}, which is no variant. {suggest(of, trained)}"
            )
        add(name, override(trained[of], changes))
        if training_key(variants[name]) != training_key(trained[of]):
            raise InputError(
                f"{name!r} changes the training of {of!r}. A rescored variant may change nms, "
                "protocol and measure; and size, with augment.sizes and unfitted anchors."
            )
    return variants


def _trained(experiment: Experiment) -> Iterator[tuple[str, Config]]:
    axes = experiment.axes
    # Fixed, so that reordering the axes does not rename finished runs.
    label_order = sorted(axes, key=lambda axis: (axis != "loss", axis))
    named = (experiment.variants or {"": {}}).items()
    for (name, changes), *values in itertools.product(named, *axes.values()):
        config = override(experiment.base, {**changes, **dict(zip(axes, values, strict=True))})
        title = parse_loss(config.loss).title
        chosen = settings(config) | {"loss": title}
        labels = [name, *(label(axis, chosen[axis]) for axis in label_order)]
        yield ", ".join(filter(None, labels)) or title, config


def label(setting: str, value: Any) -> str:
    if setting == "loss":
        return value
    return f"{setting}={value if isinstance(value, str) else json.dumps(value)}"
