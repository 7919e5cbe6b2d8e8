"""Which Slurm job may train which run of a sweep. Write to it only under the sweep's lock."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from yolojax import storage
from yolojax.config import decisive_settings
from yolojax.errors import InputError
from yolojax.studies.plan import PlannedRun
from yolojax.studies.slurm import commands
from yolojax.studies.sweep_folder import SweepFolder
from yolojax.training.run_folder import RunFolder


class Claim(NamedTuple):
    """A job's right to train a run."""

    job: str
    key: str
    """The run's `key_of` when it was submitted."""


def key_of(run: PlannedRun) -> str:
    """A digest of all that decides its result."""
    decisive = [decisive_settings(run.config), run.dataset.fingerprint, run.digests]
    return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Ledger:
    sweep: SweepFolder

    @property
    def path(self) -> Path:
        return self.sweep.path / "_slurm"  # No variant's folder is named like this.

    @property
    def file(self) -> Path:
        return self.path / "jobs.json"

    @property
    def sequel_file(self) -> Path:
        """For a sweep of trials, the pickled call that submits the reported runs."""
        return self.path / "sequel.pkl"

    def log_of(self, job: str) -> Path:
        return self.path / f"{job}_0_log.out"

    def job_name(self) -> str:
        return storage.read_record(self.file)["job_name"]

    def claims(self) -> dict[str, Claim]:
        """By run folder, for the runs that have neither ended nor failed."""
        return {
            place: Claim(**claim)
            for place, claim in self._record().get("runs", {}).items()
            if not (run := RunFolder(self.sweep.path / place)).result_file.exists()
            and not run.error_file.exists()
        }

    def live_claims(self) -> dict[str, Claim]:
        """Those whose jobs are still queued or running."""
        claims = self.claims()
        states = self.job_states() if claims else {}
        return {place: claim for place, claim in claims.items() if claim.job in states}

    def job_states(self) -> dict[str, str]:
        """By id, for those of its jobs that have not ended."""
        if not (record := self._record()):
            return {}
        try:
            states = commands.job_states(record["job_name"])
        except InputError as error:
            raise InputError(
                f"{error}\nIt must tell whether the jobs in {self.file} have ended. "
                "Try again on the cluster, or delete that file if they have."
            ) from None
        jobs = {claim["job"] for claim in record["runs"].values()}
        return {job: state for job, state in states.items() if job in jobs}

    def write(self, job_name: str, claims: Mapping[str, Claim]) -> None:
        runs = {place: claim._asdict() for place, claim in claims.items()}
        storage.write_record(self.file, {"job_name": job_name, "runs": runs})

    def close(self) -> None:
        """A job that comes back after this, as by `scontrol requeue`, does nothing."""
        if self.live_claims():
            raise InputError(
                f"Slurm jobs are training in {self.sweep.path}. Wait for them, "
                f"or end them with `scancel --name {self.job_name()}`."
            )
        self.file.unlink(missing_ok=True)
        self.sequel_file.unlink(missing_ok=True)

    def _record(self) -> storage.Record:
        return storage.read_record(self.file) if self.file.exists() else {}
