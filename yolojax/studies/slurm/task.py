"""What one job of the array does on its node."""

import pickle
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from types import FrameType

import submitit

from yolojax import process, storage
from yolojax.data.fitness import open_for_training
from yolojax.errors import InputError
from yolojax.studies.hardware import share_out, this_machine
from yolojax.studies.slurm import commands
from yolojax.studies.slurm.ledger import Claim, Ledger, key_of
from yolojax.studies.slurm.resources import WARNING_SECONDS
from yolojax.studies.sweep import train_runs, write_report
from yolojax.studies.sweep_folder import SweepFolder
from yolojax.studies.workers import Advanced, Ended, explain
from yolojax.training.run_folder import RunFolder, saved_steps

_SAVING_SECONDS = WARNING_SECONDS - 20
_LOCK_SECONDS = 1800
"""Others hold the sweep's lock while they submit an array or write the report."""


@dataclass(frozen=True)
class Task:
    folder: SweepFolder
    job_name: str
    packed_runs: bytes
    """Without their images and labels, which are large, and are read again on the node."""
    needs_gpu: bool

    def __call__(self) -> None:
        job = submitit.JobEnvironment().job_id
        signal.signal(signal.SIGTERM, _interrupt)  # submitit would ignore it.
        runs: list[RunFolder] = []
        saved_before = _saved_work(runs)
        try:
            with self._lock():
                claims = Ledger(self.folder).claims()
            own = {place: claim for place, claim in claims.items() if claim.job == job}
            runs = [RunFolder(self.folder.path / place) for place in own]
            saved_before = _saved_work(runs)
            with _failing(runs):
                self._train(own)
            self._conclude_if_last()
        except KeyboardInterrupt:
            signal.alarm(0)
            # After scancel, or once Slurm has requeued the job itself, it is no longer RUNNING.
            if commands.job_states(self.job_name).get(job) != "RUNNING":
                sys.exit("Stopped by Slurm.")
            if _saved_work(runs) != saved_before or commands.is_preempted(self.job_name, job):
                commands.requeue(job)
                sys.exit("Requeued.")
            _fail(runs, "The job's time ran out before it saved a step. Raise --slurm.minutes.")
            self._conclude_if_last()
        if any(run.error_file.exists() for run in runs):
            sys.exit("A run failed; its error.txt says why.")

    def _train(self, own: dict[str, Claim]) -> None:
        if not own:
            return
        with process.leaving_accelerators_free():  # For the worker; a user's loss imports JAX.
            packed = [run for run in pickle.loads(self.packed_runs) if run.folder in own]
        open_once = cache(open_for_training)
        runs = [
            replace(run, dataset=open_once(run.config.source, run.config.eval_split))
            for run in packed
        ]
        if any(key_of(run) != own[run.folder].key for run in runs):
            raise InputError("The data, or yolojax's settings, changed after the job was queued.")
        machine = this_machine()
        if self.needs_gpu and machine.platform != "gpu":
            raise InputError("The job has a GPU that JAX does not see. Install yolojax[cuda].")
        shares = share_out(machine, [run.config for run in runs], workers=1)
        train_runs(runs, self.folder, shares, _log)

    def _conclude_if_last(self) -> None:
        """Of the jobs that end together, the first to get the lock does it."""
        ledger = Ledger(self.folder)
        with self._lock():
            if not ledger.file.exists() or ledger.live_claims():
                return
            write_report(self.folder)
            if ledger.sequel_file.exists():
                with process.leaving_accelerators_free():
                    sequel = pickle.loads(ledger.sequel_file.read_bytes())
                sequel()
            ledger.close()

    def _lock(self) -> AbstractContextManager[None]:
        return storage.exclusive(self.folder.path, _LOCK_SECONDS)


def _interrupt(number: int, frame: FrameType | None) -> None:
    signal.signal(number, signal.SIG_IGN)  # Another must not cut the saving short.
    # But a worker that is deep in a compilation must not outlast the job's chance to requeue.
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(_SAVING_SECONDS)
    raise KeyboardInterrupt


def _saved_work(runs: Sequence[RunFolder]) -> list[tuple[bool, list[int]]]:
    return [(run.result_file.exists(), saved_steps(run.checkpoints)) for run in runs]


@contextmanager
def _failing(runs: Sequence[RunFolder]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _fail(runs, explain(error))


def _fail(runs: Sequence[RunFolder], reason: str) -> None:
    print(reason)
    for run in runs:
        if not (run.result_file.exists() or run.error_file.exists()):
            run.fail(reason)


def _log(news: Advanced | Ended) -> None:
    if isinstance(news, Ended):
        print(f"{news.run.name}: {news.error or 'ended'}")
