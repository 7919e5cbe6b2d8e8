"""`yolojax run`"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import tyro

from yolojax import process
from yolojax.cli import console
from yolojax.cli.overrides import Overrides, given
from yolojax.cli.sweep_progress import SweepProgress
from yolojax.config import BUILTIN_SHAPES
from yolojax.errors import InputError
from yolojax.studies.experiment import WEIGHT, Experiment, load_experiment
from yolojax.studies.plan import PlannedRun
from yolojax.studies.stages import Stage, stages
from yolojax.studies.sweep import run_sweep, tables_of
from yolojax.studies.sweep_folder import SweepFolder


@dataclass(frozen=True, kw_only=True)
class Run:
    """Train an experiment's variants and seeds, and print the table. Repeat it to resume."""

    experiment: tyro.conf.Positional[str]
    """A shipped experiment, such as quickstart or box_losses, or a Python file."""
    out: Path | None = None
    """The sweep's folder. Unset: runs/EXPERIMENT, or runs/EXPERIMENT-DATA with --data."""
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
    dry_run: bool = False
    """Check the settings and the data, and list the runs without training."""
    overrides: Overrides

    def execute(self) -> int:
        if self.workers is not None and self.workers < 1:
            raise InputError(f"--workers is {self.workers}. Give a count of 1 or more.")
        folder = SweepFolder(self.out or self._default_out())
        with process.leaving_accelerators_free():  # For the workers; a user's loss imports JAX.
            experiment = self._experiment()
            to_come = stages(experiment, folder)
            first = next(to_come)
        for stage in itertools.chain([first], to_come):
            self._carry_out(stage)
        if stage.folder != folder:
            console.say("The reported runs follow once every trial has a result.")
        if self.dry_run:
            return 0
        if stage.folder != folder:
            return 1
        _show_table(folder)
        return 0 if all(run.status == "finished" for run in folder.runs()) else 1

    def _carry_out(self, stage: Stage) -> None:
        _, planned, folder = stage
        to_do = folder.remaining(planned)
        for dataset, source in {run.dataset: run.config.data for run in planned}.items():
            console.show_dataset(source, dataset)
        console.say(f"{len(planned)} runs in {folder.path}, {len(to_do)} to train")
        if self.dry_run:
            _list_runs(planned, to_do)
            return
        with console.progress_bars() as bars:
            run_sweep(*stage, self.workers, SweepProgress(bars, folder, to_do))

    def _experiment(self) -> Experiment:
        changes = given(self.overrides)
        experiment = load_experiment(self.experiment).overridden(changes)
        if self.losses is not None:
            if "loss" in changes:
                raise InputError("Give --loss or --losses, not both.")
            experiment = replace(experiment, axes={**experiment.axes, "loss": self.losses})
        if self.tuning_seeds and not (self.weights or experiment.weights):
            raise InputError("--tuning-seeds needs --weights.")
        if self.weights and WEIGHT in changes:
            raise InputError("Give --objective.box-weight or --weights, not both.")
        own = {
            name: getattr(self, name) for name in ("seeds", "baseline", "weights", "tuning_seeds")
        }
        return replace(experiment, **{k: v for k, v in own.items() if v is not None})

    def _default_out(self) -> Path:
        name, data = Path(self.experiment).stem, self.overrides.data
        if data not in (None, BUILTIN_SHAPES):
            name += f"-{Path(data).resolve().name}"
        return Path("runs", name)


def _list_runs(planned: Sequence[PlannedRun], to_do: Sequence[PlannedRun]) -> None:
    for run in planned:
        config, state = run.config, "to train" if run in to_do else "done"
        print(f"{run.name}: {config.steps:,} steps of {config.batch_size} images, {state}")


def _show_table(folder: SweepFolder) -> None:
    for summary in tables_of(folder):
        console.show_summary(summary)
    others = folder.table_file, folder.curves_file, folder.diagnostics_file
    console.say(f"Wrote {folder.csv_file}, {', '.join(file.name for file in others)}")
