"""How far a sweep or a run has come. This only reads, and only JSON, text and locks."""

from pathlib import Path
from typing import Literal, NamedTuple

from yolojax import storage
from yolojax.studies.results import open_results
from yolojax.studies.slurm.ledger import Ledger
from yolojax.studies.sweep_folder import Run, SweepFolder

State = Literal["done", "diverged", "running", "waiting", "failed", "stopped"]


class RunStatus(NamedTuple):
    run: Run
    state: State
    job: str | None
    """The Slurm job that has it, or that had it when it stopped."""


class FolderStatus(NamedTuple):
    runs: list[RunStatus]
    is_active: bool
    """Whether a process or a job is at work there, if only on the report."""


def status_of(path: Path) -> FolderStatus:
    # Who is at work is asked before what has ended, so that a run that ends now is not "stopped".
    ledger = Ledger(SweepFolder(path))
    is_locked, claims, jobs = storage.is_held(path), ledger.claims(), ledger.job_states()

    def look_at(run: Run) -> RunStatus:
        is_training = storage.is_held(run.folder.path)
        run = run._replace(result=run.result or run.folder.result())
        claim = claims.get(run.folder.path.relative_to(path).as_posix())
        job = claim.job if claim else None
        if run.result:
            return RunStatus(run, "done" if run.status == "finished" else "diverged", None)
        if is_training:
            return RunStatus(run, "running", job)
        if run.status == "failed":
            return RunStatus(run, "failed", None)
        if job in jobs:  # Not every file system shows one node's locks to another.
            return RunStatus(run, "running" if jobs[job] == "RUNNING" else "waiting", job)
        return RunStatus(run, "waiting" if is_locked and not job else "stopped", job)

    runs = [look_at(run) for run in open_results(path).runs]
    return FolderStatus(runs, is_locked or bool(jobs) or any(r.state == "running" for r in runs))
