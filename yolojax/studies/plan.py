"""From an experiment to its runs, each with a checked config and an opened dataset."""

import functools
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from yolojax.config import Config, override
from yolojax.data.fitness import open_for_training
from yolojax.data.records import Dataset
from yolojax.loss_names import LossSpec, parse_loss
from yolojax.studies.experiment import Experiment
from yolojax.studies.parcels import pack
from yolojax.studies.variants import variant_configs
from yolojax.training.kinship import training_key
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
    weights_of: str | None = None
    """The folder of the run whose weights it scores, if it needs no training of its own."""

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
    variants = variant_configs(experiment)
    fingerprints: dict[str, str] = {}
    digests = {}
    for name, config in variants.items():
        spec = parse_loss(config.loss)
        if spec.title not in fingerprints:
            fingerprints[spec.title] = loss_fingerprint(spec)
        pack(config)  # Fails now if it ever will.
        # This finds, or downloads, what all the workers will need.
        digests[name] = file_digests(config.model, fingerprints[spec.title])

    open_once = functools.cache(open_for_training)
    first = experiment.base.seed
    return sharing_weights(
        PlannedRun(
            name,
            override(config, {"seed": seed}),
            open_once(config.source, config.eval_split),
            digests[name],
        )
        for seed in range(first, first + experiment.seeds)
        for name, config in variants.items()
    )


def sharing_weights(runs: Iterable[PlannedRun]) -> list[PlannedRun]:
    """Of the runs that differ only in their scoring, the first trains for all."""
    firsts: dict[tuple[str, str], PlannedRun] = {}
    linked = []
    for run in runs:
        first = firsts.setdefault((training_key(run.config), run.dataset.fingerprint), run)
        linked.append(replace(run, weights_of=None if first is run else first.folder))
    return linked


def loss_fingerprint(spec: LossSpec) -> str:
    """Empty for a shipped loss, which needs JAX only if it has options to check."""
    if not (spec.file or spec.options):
        return ""
    from yolojax.losses.own import usable_loss

    return usable_loss(spec).fingerprint
