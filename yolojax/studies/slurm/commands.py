"""The calls to Slurm that submitit lacks. Its own job states need sacct, which is optional."""

import os
import re
import subprocess

from yolojax.errors import InputError


def job_states(name: str) -> dict[str, str]:
    """By id, for the jobs of that name that have not ended."""
    return _ask_squeue(name, "State")


def is_preempted(name: str, job: str) -> bool:
    return _ask_squeue(name, "PreemptTime").get(job, "")[:1].isdigit()


def requeue(job: str) -> None:
    _call("scontrol", "requeue", job)


def max_array_size() -> int:
    (size,) = re.findall(r"^MaxArraySize *= (\d+)", _call("scontrol", "show", "config"), re.M)
    return int(size)


def _ask_squeue(name: str, field: str) -> dict[str, str]:
    columns = f"--Format=JobArrayID:40,{field}:40"
    listing = _call("squeue", "--noheader", "--all", "--array", f"--name={name}", columns)
    return {job: value for job, value, *_ in map(str.split, listing.splitlines())}


def _call(*command: str) -> str:
    # A user's defaults for squeue could hide jobs, which would then be submitted twice.
    hidden = "SQUEUE_", "SLURM_TIME_FORMAT"
    environment = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    try:
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
    except FileNotFoundError:
        raise InputError(f"Slurm's {command[0]} is not installed here.") from None
    if done.returncode:
        raise InputError(f"Slurm's {command[0]} failed: {done.stderr.strip()}")
    return done.stdout
