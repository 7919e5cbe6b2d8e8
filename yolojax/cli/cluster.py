"""The flags by which several `train` processes find each other."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from yolojax.cli import console
from yolojax.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Cluster:
    """Several hosts that train one model. Run the same command on each."""

    distributed: bool = False
    """Join the other processes of a Slurm step, an Open MPI job or a TPU pod."""
    coordinator: str | None = None
    """Elsewhere: process 0's HOST:PORT."""
    processes: int | None = None
    """How many there are."""
    process_id: int | None = None
    """Which this is, counted from 0."""

    @contextmanager
    def joined(self) -> Iterator[None]:
        if self == Cluster():
            yield
            return
        from yolojax.training import hosts

        hosts.join(self.coordinator, self.processes, self.process_id)
        try:
            yield
        except Exception as error:
            error.add_note("If another process was lost, repeat the command on every host.")
            # JAX's own exit would wait minutes for the others, while they wait for this one.
            atexit.register(os._exit, console.BAD_INPUT if isinstance(error, InputError) else 1)
            raise
