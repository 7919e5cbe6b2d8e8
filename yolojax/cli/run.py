"""`yolojax run`"""

import itertools
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import tyro

from yolojax import process
from yolojax.cli import console
from yolojax.cli.measure import measure
from yolojax.cli.overrides import Overrides, given
from yolojax.cli.sweep_plan import announce, dry_run
from yolojax.cli.sweep_progress import SweepProgress
from yolojax.config import BUILTIN_SHAPES
from yolojax.errors import InputError
from yolojax.studies.experiment import WEIGHT, Experiment
from yolojax.studies.experiment_files import load_experiment
from yolojax.studies.measurement import Measurement
from yolojax.studies.reduction import reduced, reduced_measurement
from yolojax.studies.slurm.resources import Resources
from yolojax.studies.stages import Stage, stages
from yolojax.studies.sweep import run_sweep
from yolojax.studies.sweep_folder import SweepFolder

_EXPERIMENT_FIELDS = ("seeds", "baseline", "weights", "tuning_seeds")
_FOR_TRAINING = (*_EXPERIMENT_FIELDS, "losses", "workers", "slurm")
_FOR_MEASURING = ("models", "cfg", "names")


@dataclass(frozen=True, kw_only=True)
class Run:
    """Train an experiment's variants and seeds, and print the table. Repeat it to resume."""

    experiment: tyro.conf.Positional[str]
    """A shipped experiment, such as quickstart or box_losses, or a Python file."""
    out: Path | None = None
    """The sweep's folder. Unset: runs/EXPERIMENT, then -reduced and -DATA for those flags."""
    seeds: int | None = None
    """Runs of each variant, with seeds counted up from --seed."""
    losses: tuple[str, ...] | None = None
    """The box losses to compare, in place of the experiment's; each is as for --loss."""
    baseline: str | None = None
    """The variant that the others are compared with. Unset: the experiment's, or the first."""
    weights: tuple[float, ...] | None = None
    """Box weights to try first; each variant gets its best on held-out training images."""
    tuning_seeds: int | None = None
    """Trials at each of those weights. Unset: the experiment's, usually 1."""
    workers: int | None = None
    """Most runs at a time. Unset: one for each GPU, or for each core that memory allows."""
    reduced: bool = False
    """Run a small form of it, which suits any dataset and a CPU, and reproduces nothing."""
    dry_run: bool = False
    """Check the settings and the data, and list the runs and their cost without training."""
    slurm: bool = False
    """Queue the remaining runs as a Slurm job array, and return. `yolojax status` follows them."""
    resources: Annotated[Resources, tyro.conf.arg(name="slurm")] = Resources()
    models: tuple[str, ...] = ()
    """For an experiment that trains nothing: the trained networks to measure."""
    cfg: Path | None = None
    """Such a network's .cfg file. Unset: the one of the same name as its .weights."""
    names: Path | None = None
    """Its classes, one on each line. Unset, for a detector: the .names file of the same name."""
    overrides: Overrides

    def execute(self) -> int:
        if self.workers is not None and self.workers < 1:
            raise InputError(f"--workers is {self.workers}. Give a count of 1 or more.")
        if self.slurm and self.workers:
            raise InputError("--workers is for this machine. With --slurm, give --slurm.jobs.")
        if self.resources != Resources() and not self.slurm:
            raise InputError("The --slurm.* flags need --slurm.")
        out = self.out or self._default_out()
        with process.leaving_accelerators_free():  # For the workers; a user's loss imports JAX.
            loaded = load_experiment(self.experiment)
            if isinstance(loaded, Experiment):
                self._refuse(_FOR_MEASURING, "trains its own networks")
                experiment, folder = self._adjusted(loaded), SweepFolder(out)
                if self.dry_run:
                    dry_run(experiment, folder)
                    return 0
                to_come = stages(experiment, folder)
                first = next(to_come)
        if isinstance(loaded, Measurement):
            self._refuse(_FOR_TRAINING, "trains nothing")
            loaded = reduced_measurement(loaded) if self.reduced else loaded
            measurement = loaded.overridden(given(self.overrides))
            scores = "data" in measurement.settings or measurement.settings != loaded.settings
            if (scores or self.cfg or self.names) and not self.models:
                raise InputError(
                    "Data, scoring flags, --cfg and --names are for trained networks. "
                    "Name those with --models."
                )
            measure(measurement, out, self.models, self.cfg, self.names, dry_run=self.dry_run)
            return 0
        return self._sweep(itertools.chain([first], to_come), experiment, folder)

    def _sweep(self, to_come: Iterable[Stage], experiment: Experiment, folder: SweepFolder) -> int:
        for stage in to_come:
            to_do = announce(stage)
            if self.slurm and to_do:
                self._submit(stage, experiment, folder)
                return 0
            with console.progress_bars() as bars:
                tables = run_sweep(*stage, self.workers, SweepProgress(bars, stage.folder, to_do))
        if stage.folder != folder:
            console.say("The reported runs follow once every trial has a result.")
            return 1
        for summary in tables:
            console.show_summary(summary)
        others = folder.table_file, folder.curves_file, folder.diagnostics_file
        console.say(f"Wrote {folder.csv_file}, {', '.join(file.name for file in others)}")
        return 0 if all(run.status == "finished" for run in folder.runs()) else 1

    def _submit(self, stage: Stage, experiment: Experiment, folder: SweepFolder) -> None:
        from yolojax.studies.slurm.submission import submit  # Slow to import.

        console.say(str(submit(stage, experiment, folder, self.resources)))
        if stage.folder != folder:
            console.say("The last of these trials to end submits the reported runs.")
        console.say(f"Follow them with `yolojax status {shlex.quote(str(folder.path))}`.")

    def _refuse(self, flags: Sequence[str], reason: str) -> None:
        for flag in (flag for flag in flags if getattr(self, flag) not in (None, (), False)):
            raise InputError(f"{self.experiment} {reason}. Leave --{flag.replace('_', '-')} out.")

    def _adjusted(self, experiment: Experiment) -> Experiment:
        changes = given(self.overrides)
        if self.reduced:
            experiment = reduced(experiment)
        if self.losses is not None:
            if "loss" in changes:
                raise InputError("Give --loss or --losses, not both.")
            experiment = experiment.with_losses(self.losses)
        experiment = experiment.overridden(changes)
        if self.tuning_seeds and not (self.weights or experiment.weights):
            raise InputError("--tuning-seeds needs --weights.")
        if self.weights and WEIGHT in changes:
            raise InputError("Give --objective.box-weight or --weights, not both.")
        own = {name: getattr(self, name) for name in _EXPERIMENT_FIELDS}
        return replace(experiment, **{k: v for k, v in own.items() if v is not None})

    def _default_out(self) -> Path:
        name, data = Path(self.experiment).stem + "-reduced" * self.reduced, self.overrides.data
        if data not in (None, BUILTIN_SHAPES):
            name += f"-{Path(data).resolve().name}"
        return Path("runs", name)
