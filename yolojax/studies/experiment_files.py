"""Find and load an experiment: one that ships with yolojax, or a user's file."""

from dataclasses import replace
from pathlib import Path

from yolojax.errors import InputError, suggest
from yolojax.studies.experiment import Experiment
from yolojax.studies.measurement import Measurement
from yolojax.studies.paper import Paper
from yolojax.user_code import run_file

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the experiments inside the package; a checkout keeps them beside it.
_SHIPPED = _PACKAGE / "experiments"
if not _SHIPPED.is_dir():
    _SHIPPED = _PACKAGE.parent / "experiments"


def shipped_experiments() -> dict[str, Path]:
    return {file.stem: file for file in sorted(_SHIPPED.glob("*.py"))}


def load_experiment(name: str) -> Experiment | Measurement:
    """Run a Python file, or the shipped one of that name, and take its `experiment`."""
    shipped = shipped_experiments()
    file = shipped.get(name, Path(name))
    if not file.is_file():
        raise InputError(f"There is no experiment or file {name!r}. {suggest(name, shipped)}")
    experiment = run_file(file).get("experiment")
    if not isinstance(experiment, Experiment | Measurement):
        raise InputError(f"{file} must set `experiment = Experiment(base=..., axes=...)`.")
    if isinstance(experiment, Experiment) and experiment.paper and name not in shipped:
        return replace(experiment, paper=_with_shipped_protocols(experiment.paper))
    return experiment


def _with_shipped_protocols(paper: Paper) -> Paper:
    """An edited copy of a shipped file must not decide what that paper's protocol was."""
    for shipped in map(load_experiment, shipped_experiments()):
        if isinstance(shipped, Experiment) and shipped.paper and shipped.paper.table == paper.table:
            return replace(paper, protocols=shipped.paper.protocols)
    return paper
