"""The results in a sweep's folder, or in a single run's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from yolojax.errors import InputError
from yolojax.loss_names import parse_loss
from yolojax.metrics.scoring import PRECISIONS, RECALLS
from yolojax.studies.paper import Paper
from yolojax.studies.sweep_folder import Run, SweepFolder, Tuning
from yolojax.training.run_folder import RunFolder

_DETAILS = ("protocol", "step", "seconds", "collisions", "truncated_images", "measure")


class Results(NamedTuple):
    name: str
    runs: list[Run]
    caption: str = ""
    baseline: str | None = None
    tuning: Tuning | None = None
    paper: Paper | None = None
    is_reduced: bool = False


def open_results(path: Path) -> Results:
    sweep, run, name = SweepFolder(path), RunFolder(path), path.resolve().name
    if sweep.index_file.exists():
        return Results(
            name,
            sweep.runs(),
            sweep.caption(),
            sweep.baseline(),
            sweep.tuning(),
            sweep.paper(),
            sweep.is_reduced(),
        )
    if not run.record_file.exists():
        raise InputError(f"{path} holds no sweep or run. Name the --out of run or train.")
    config = run.config()
    return Results(name, [Run(parse_loss(config.loss).title, config.seed, run, run.result())])


def load_results(folder: str | Path) -> list[dict[str, Any]]:
    """The rows of results.csv as plain values, with None for what a run does not have."""
    return as_records(open_results(Path(folder)).runs)


def as_records(runs: Sequence[Run]) -> list[dict[str, Any]]:
    return [
        {"variant": run.variant, "seed": run.seed, "status": run.status}
        | {name: run.score(name) for name in PRECISIONS}
        | {name: getattr(run.result, name, None) for name in _DETAILS}
        | {name: run.score(name) for name in RECALLS}
        for run in runs
    ]
