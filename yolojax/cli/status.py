"""`yolojax status`"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import tyro

from yolojax import storage
from yolojax.cli import console
from yolojax.studies.slurm.ledger import Ledger
from yolojax.studies.status import FolderStatus, RunStatus, State, status_of
from yolojax.studies.sweep_folder import SweepFolder

UNDER_WAY = 3


@dataclass(frozen=True, kw_only=True)
class Status:
    """List a sweep's runs as done, running, waiting or failed. Exits with 3 while under way."""

    folder: tyro.conf.Positional[Path]
    """The --out of run or train."""

    def execute(self) -> int:
        sweep = SweepFolder(self.folder)
        trials = SweepFolder(sweep.trials)
        is_active = is_tuning = False
        if trials.index_file.exists():
            status = _show(trials, "trials")
            is_active = status.is_active or storage.is_held(sweep.path)
            is_tuning = (
                not all(each.run.result for each in status.runs)
                or not sweep.index_file.exists()
                or Ledger(trials).sequel_file.exists()
            )
        runs: list[RunStatus] = []
        if sweep.index_file.exists() or not is_tuning:
            runs, is_training = _show(sweep, "runs")
            is_active |= is_training
        if is_tuning:
            print("The runs at the tuned weights have yet to begin.")
        if is_active:
            return UNDER_WAY
        return 0 if not is_tuning and all(each.state == "done" for each in runs) else 1


def _show(folder: SweepFolder, noun: str) -> FolderStatus:
    status = status_of(folder.path)
    names = [f"{each.run.variant}, seed {each.run.seed}" for each in status.runs]
    width = max(map(len, names), default=0)
    for name, each in zip(names, status.runs, strict=True):
        print(f"{each.state:8}  {name:{width}}  {_detail(each, Ledger(folder))}".rstrip())
    counts = Counter(each.state for each in status.runs)
    tally = ", ".join(f"{counts[state]} {state}" for state in get_args(State) if counts[state])
    print(f"{noun.capitalize()}: {tally}")
    return status


def _detail(status: RunStatus, ledger: Ledger) -> str:
    run, state, job = status
    if run.result:
        return console.describe(run.result)
    if state == "failed":
        return console.last_line(run.folder.error_file.read_text("utf-8", errors="replace"))
    details = []
    if (lines := run.folder.metrics()) or state == "running":
        details.append(f"step {lines[-1]['step'] if lines else 0:,}")
    if run.folder.record_file.exists() and details:
        details[0] += f" of {run.folder.config().steps:,}"
    if job:
        log = ledger.log_of(job)
        details.append(f"see {log}" if state == "stopped" and log.exists() else f"job {job}")
    return ", ".join(details)
