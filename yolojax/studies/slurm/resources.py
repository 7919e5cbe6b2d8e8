"""What each job asks Slurm for."""

import re
from dataclasses import dataclass

from yolojax.errors import InputError

WARNING_SECONDS = 90
"""A job is told to save this long before its time limit, or up to a minute earlier."""

_LEAST = {"gpus": 0, "cores": 1, "memory_gb": 1, "minutes": 3, "jobs": 1}
_OURS = {"array", "job-name", "signal", "requeue", "no-requeue", "output", "error", "chdir"}
# After these, sbatch would not return at once, or squeue would not list the jobs.
_OURS |= {"wait", "wrap", "parsable", "quiet", "test-only", "clusters"}


@dataclass(frozen=True, kw_only=True)
class Resources:
    """With --slurm, what each job asks for."""

    partition: str | None = None
    """Unset: the cluster's default."""
    gpus: int = 0
    """GPUs for each job."""
    cores: int = 4
    """Cores for each job."""
    memory_gb: int | None = None
    """Memory for each job. Unset: the cluster's default."""
    minutes: int = 240
    """The time limit. A job that reaches it saves its runs and is requeued."""
    jobs: int | None = None
    """Most jobs at a time. Unset: as many as the cluster allows."""
    options: tuple[str, ...] = ()
    """Other long options of sbatch without their dashes, such as account=lab exclusive."""

    def __post_init__(self) -> None:
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not None and value < least:
                flag = name.replace("_", "-")
                raise InputError(f"--slurm.{flag} is {value}. Give {least} or more.")
        for option in (f"partition={self.partition}", *self.options):
            # submitit quotes a value, but a line break would still end its #SBATCH comment.
            if not (re.fullmatch(r"[a-z][a-z0-9-]+(=.+)?", option) and option.isprintable()):
                raise InputError(f"The sbatch option {option!r} must be NAME=VALUE on one line.")
            if (name := option.partition("=")[0]) in _OURS:
                raise InputError(f"A sweep cannot take sbatch's --{name}. Leave it out.")

    def sbatch_options(self) -> dict[str, str | int | bool]:
        """By their long names; True stands for one that takes no value."""
        wanted = {
            "partition": self.partition,
            "gres": self.gpus and f"gpu:{self.gpus}",
            "cpus-per-task": self.cores,
            "mem": self.memory_gb and f"{self.memory_gb}G",
            "time": self.minutes,
        }
        others = (option.partition("=") for option in self.options)
        return {
            **{name: value for name, value in wanted.items() if value},
            **{name: value or True for name, _, value in others},
        }
