"""From an experiment to its runs, each with a checked config and an opened dataset."""

import functools
import hashlib
import itertools
import json
import re
from dataclasses import dataclass
from typing import Any

from yolojax.config import Config, override, settings
from yolojax.data.fitness import open_for_training
from yolojax.data.records import Dataset
from yolojax.errors import InputError
from yolojax.loss_names import LossSpec, parse_loss
from yolojax.studies.experiment import Experiment
from yolojax.studies.parcels import pack
from yolojax.training.starting_files import file_digests

_MAX_FOLDER_NAME = 80


@dataclass(frozen=True)
class PlannedRun:
    variant: str
    config: Config
    dataset: Dataset
    digests: dict[str, str]
    """Of its starting files and of a user's loss, as they were when the sweep began."""
    is_undecided: bool = False
    """Whether its box weight was tuned, but every trial scored the same."""

    @property
    def name(self) -> str:
        return f"{self.variant}, seed {self.config.seed}"

    @property
    def folder(self) -> str:
        """Relative to the sweep's folder."""
        plain = self.variant.replace(", ", ",")
        name = re.sub(r"[^a-z0-9_.,=-]+", "_", plain.lower())[:_MAX_FOLDER_NAME]
        if name != plain or name.startswith("_"):  # It could now look like another folder.
            name += "-" + hashlib.sha256(self.variant.encode()).hexdigest()[:8]
        return f"{name}/seed-{self.config.seed}"


def plan(experiment: Experiment) -> list[PlannedRun]:
    """Seed by seed, so that a sweep stopped early has every variant under the same seeds."""
    # Fixed, so that reordering the axes does not rename finished runs.
    label_order = sorted(experiment.axes, key=lambda axis: (axis != "loss", axis))
    variants: dict[str, tuple[Config, dict[str, str]]] = {}
    fingerprints: dict[str, str] = {}
    for values in itertools.product(*experiment.axes.values()):
        config = override(experiment.base, dict(zip(experiment.axes, values, strict=True)))
        spec = parse_loss(config.loss)
        chosen = settings(config) | {"loss": spec.title}
        name = ", ".join(_label(axis, chosen[axis]) for axis in label_order) or spec.title
        if name in variants:
            raise InputError(
                f"The variant {name!r} comes up twice. "
                "List each value once, and give each of your losses a name of its own."
            )
        if spec.title not in fingerprints:
            fingerprints[spec.title] = loss_fingerprint(spec)
        pack(config)  # Fails now if it ever will.
        # This finds, or downloads, what all the workers will need.
        variants[name] = config, file_digests(config.model, fingerprints[spec.title])

    open_once = functools.cache(open_for_training)
    first = experiment.base.seed
    return [
        PlannedRun(
            name,
            override(config, {"seed": seed}),
            open_once(config.source, config.eval_split),
            digests,
        )
        for seed in range(first, first + experiment.seeds)
        for name, (config, digests) in variants.items()
    ]


def loss_fingerprint(spec: LossSpec) -> str:
    """Empty for a shipped loss, which needs JAX only if it has options to check."""
    if not (spec.file or spec.options):
        return ""
    from yolojax.losses.own import usable_loss

    return usable_loss(spec).fingerprint


def _label(axis: str, value: Any) -> str:
    if axis == "loss":
        return value
    return f"{axis}={value if isinstance(value, str) else json.dumps(value)}"
