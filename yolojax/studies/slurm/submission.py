"""Queue a stage's remaining runs as one job array."""

import hashlib
import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import submitit
from submitit.core.utils import FailedJobError

from yolojax import process, storage
from yolojax.errors import InputError
from yolojax.studies.experiment import Experiment
from yolojax.studies.parcels import pickled
from yolojax.studies.plan import PlannedRun, sharing_weights
from yolojax.studies.slurm import commands
from yolojax.studies.slurm.ledger import Claim, Ledger, key_of
from yolojax.studies.slurm.resources import WARNING_SECONDS, Resources
from yolojax.studies.slurm.task import Task
from yolojax.studies.stages import Stage, stages
from yolojax.studies.sweep_folder import SweepFolder
from yolojax.studies.teams import Team, form_teams


class Submitted(NamedTuple):
    job_name: str
    jobs: list[str]
    runs: int
    runs_queued_before: int

    def __str__(self) -> str:
        ids = " to ".join(dict.fromkeys(self.jobs[:1] + self.jobs[-1:]))
        new = f"{self.runs} runs as job {ids}" if self.jobs else "nothing"
        old = f"; {self.runs_queued_before} are in Slurm already" if self.runs_queued_before else ""
        return f"Submitted {new}{old}. `scancel --name {self.job_name}` ends the sweep."


def submit(stage: Stage, whole: Experiment, out: SweepFolder, resources: Resources) -> Submitted:
    """`stage` is one of `stages(whole, out)`. If another follows, the last job submits that."""
    experiment, planned, folder = stage
    ledger, place = Ledger(folder), str(out.path.resolve())
    if not place.isprintable() or {"%", "\\"} & set(place):
        raise InputError(f"Slurm cannot keep its logs under {place!r}. Use a plainer --out.")
    if "SBATCH_JOB_NAME" in os.environ:  # It would overrule the script.
        raise InputError("A sweep finds its jobs by their name. Unset SBATCH_JOB_NAME.")
    most_jobs = max(1, commands.max_array_size())
    with storage.exclusive(folder.path):
        folder.require_compatible(experiment, planned)
        claims = ledger.live_claims()
        name = ledger.job_name() if claims else _job_name(place)
        _require_planned(claims, planned, folder, name)
        to_do = _unclaimed(folder.remaining(planned), claims)
        teams = _at_most(most_jobs, form_teams(to_do, resources.jobs or 1))
        folder.enrol(experiment, planned)
        folder.forget_errors(to_do)
        if folder != out:
            with storage.writing(ledger.sequel_file) as stream:
                stream.write(pickled(partial(_submit_reported_runs, whole, out, resources)))
        # A job waits for the lock and then trains only what it has a claim to. So if this process
        # dies before it has written the claims, the next one doubles no run.
        ledger.write(name, claims)
        tasks = [Task(folder, name, _packed(team), resources.gpus > 0) for team in teams]
        jobs = _sbatch(tasks, name, ledger.path, resources) if tasks else []
        new = {
            run.folder: Claim(job, key_of(run))
            for job, team in zip(jobs, teams, strict=True)
            for run in team
        }
        ledger.write(name, claims | new)
    return Submitted(name, jobs, len(new), len(claims))


def _submit_reported_runs(whole: Experiment, out: SweepFolder, resources: Resources) -> None:
    with process.leaving_accelerators_free():  # Not around sbatch, whose jobs would inherit it.
        *_, last = stages(whole, out)
    if last.folder == out:
        print(submit(last, whole, out, resources))


def _job_name(place: str) -> str:
    return f"yolojax-{hashlib.sha256(place.encode()).hexdigest()[:8]}"


def _require_planned(
    claims: dict[str, Claim], planned: Sequence[PlannedRun], folder: SweepFolder, job_name: str
) -> None:
    """A queued run has left nothing yet that `require_compatible` could compare with."""
    keys = {run.folder: key_of(run) for run in planned}
    for place, claim in claims.items():
        if keys.get(place) != claim.key:
            raise InputError(
                f"Job {claim.job} is to train {folder.path / place}, which this command changes or "
                f"leaves out. Wait for it, use another --out, or `scancel --name {job_name}`."
            )


def _unclaimed(runs: Sequence[PlannedRun], claims: dict[str, Claim]) -> list[PlannedRun]:
    """A job cannot wait for another job's weights, so a run that would score those trains."""
    free = [run for run in runs if run.folder not in claims]
    stranded = [run for run in free if run.weights_of in claims]
    return [run for run in free if run.weights_of not in claims] + sharing_weights(stranded)


def _at_most(count: int, teams: Sequence[Team]) -> list[Team]:
    """Several teams share a job, and not several arrays a sweep, so that --slurm.jobs holds."""
    return [
        [run for team in teams[first::count] for run in team]
        for first in range(min(count, len(teams)))
    ]


def _packed(team: Team) -> bytes:
    return pickled([replace(run, dataset=replace(run.dataset, splits={})) for run in team])


def _sbatch(tasks: Sequence[Task], name: str, logs: Path, resources: Resources) -> list[str]:
    # With exec and no srun, the task is the batch process, which is all that "B:" signals.
    executor = submitit.SlurmExecutor(logs, python=f"exec {shlex.quote(sys.executable)}")
    executor.update_parameters(
        job_name=name,
        use_srun=False,
        stderr_to_stdout=True,
        wckey=None,
        array_parallelism=resources.jobs or len(tasks),
        # submitit sends a lone task as a plain job, which must not inherit an array's id.
        setup=["unset SLURM_ARRAY_JOB_ID"] if len(tasks) == 1 else None,
        additional_parameters={
            **resources.sbatch_options(),
            "requeue": True,
            # On its own SIGUSR2, submitit would requeue before the runs had saved.
            "signal": f"B:TERM@{WARNING_SECONDS}",
        },
    )
    try:
        return [job.job_id for job in executor.submit_array(tasks)]
    except FailedJobError:  # It has printed sbatch's message.
        raise InputError("sbatch refused the jobs. Mend the --slurm options.") from None
