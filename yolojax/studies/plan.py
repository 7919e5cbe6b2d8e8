"""From an experiment to its runs, each with a checked config and an opened dataset."""

import functools
import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from yolojax.config import BUILTIN_SHAPES, Config, override
from yolojax.data.fitness import open_for_training
from yolojax.data.records import Dataset
from yolojax.errors import InputError
from yolojax.loss_names import LossSpec, parse_loss
from yolojax.studies.experiment import Experiment
from yolojax.studies.paper import Paper
from yolojax.studies.parcels import pack
from yolojax.training.kinship import weights_key
from yolojax.training.starting_files import file_digests

_MAX_FOLDER_NAME = 80


@dataclass(frozen=True)
class PlannedRun:
    variant: str
    config: Config
    dataset: Dataset
    digests: dict[str, str]
    """Of its starting files and of a user's loss, as they were when the sweep began."""
    own_settings: frozenset[str]
    """Those that its variant's name stands for, apart from the axes."""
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
    if paper := paper_without_data(experiment):
        raise InputError(
            f"This experiment needs {paper.data}. Name it with --data, "
            "or add --reduced to run a small form of it on any dataset."
        )
    rows = experiment.rows()
    fingerprints: dict[str, str] = {}
    digests = {}
    for name, config, _ in rows:
        spec = parse_loss(config.loss)
        if spec.title not in fingerprints:
            fingerprints[spec.title] = loss_fingerprint(spec)
        pack(config)  # Fails now if it ever will.
        # This finds, or downloads, what all the workers will need.
        digests[name] = file_digests(config.model, fingerprints[spec.title])

    open_once = functools.cache(open_for_training)
    firsts = [
        PlannedRun(name, config, open_once(config.source, config.eval_split), digests[name], own)
        for name, config, own in rows
    ]
    return _under_every_seed(experiment, firsts)


def paper_without_data(experiment: Experiment) -> Paper | None:
    """Its paper, if that needs a dataset which the user has not named."""
    is_named = experiment.base.data != BUILTIN_SHAPES
    return None if is_named or experiment.is_reduced else experiment.paper


def outline(experiment: Experiment, classes: int) -> list[PlannedRun]:
    """The plan as far as it is known without any data or weights. It cannot be run."""
    unopened = Dataset(tuple(map(str, range(classes))), {})
    firsts = [
        PlannedRun(name, config, unopened, {}, own) for name, config, own in experiment.rows()
    ]
    return _under_every_seed(experiment, firsts)


def _under_every_seed(experiment: Experiment, firsts: Sequence[PlannedRun]) -> list[PlannedRun]:
    seeds = range(experiment.base.seed, experiment.base.seed + experiment.seeds)
    return sharing_weights(
        replace(run, config=override(run.config, {"seed": seed}))
        for seed in seeds
        for run in firsts
    )


def sharing_weights(runs: Iterable[PlannedRun]) -> list[PlannedRun]:
    """Of the runs that differ only in their scoring, the first trains for all."""
    firsts: dict[str, PlannedRun] = {}
    linked = []
    for run in runs:
        key = weights_key(run.config, run.dataset.fingerprint, run.digests)
        first = firsts.setdefault(key, run)
        linked.append(replace(run, weights_of=None if first is run else first.folder))
    return linked


def loss_fingerprint(spec: LossSpec) -> str:
    """Empty for a shipped loss, which needs JAX only if it has options to check."""
    if not (spec.file or spec.options):
        return ""
    from yolojax.losses.own import usable_loss

    return usable_loss(spec).fingerprint
