"""The time and memory of a whole `yolojax` command, with its workers."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

LAUNCH = Path(__file__).parents[1] / "launch.py"


class Cost(NamedTuple):
    seconds: float
    gigabytes: list[float]
    """Resident memory, twenty times a second."""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {max(self.gigabytes):.2f} GB"


def cost_of(arguments: Sequence[object], cache: str | Path) -> Cost:
    began, gigabytes = time.perf_counter(), []
    with psutil.Popen(
        [sys.executable, LAUNCH, *map(str, arguments)],
        env=os.environ | {"XDG_CACHE_HOME": str(cache)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as command:
        while command.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                family = command, *command.children(recursive=True)
                gigabytes.append(sum(each.memory_info().rss for each in family) / 1e9)
            time.sleep(0.05)
    if command.returncode:
        raise SystemExit(f"Status {command.returncode}: yolojax {' '.join(map(str, arguments))}")
    return Cost(time.perf_counter() - began, gigabytes)
