"""Kill a sweep at random moments, and check that it ends exactly like an undisturbed one.

    python benchmarks/kill_sweep.py FOLDER [--kills 20] [--steps 600]

Multi-scale training, the weights' average and a loss with running state are all on.
"""

import contextlib
import hashlib
import json
import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tyro
from command_cost import LAUNCH

from yolojax.studies import load_results

# A checkpoint follows every ten steps, so that many kills fall inside one.
SWEEP = (
    "run box_losses --losses ciou wiou_v3 --seeds 2 --size 64 --augment.sizes 32 64 "
    "--batch-size 4 --model.width 0.0625 --model.depth 0 0 0 0 0 --model.neck-depth 1 "
    "--runtime.log-every 10 --runtime.evaluations 2 --runtime.checkpoint-seconds 0"
)
LONGEST_WAIT = 2.0
UNTIMED = {"seconds": 0, "input_wait": 0}


def log_size(out: Path) -> int:
    return sum(file.stat().st_size for file in out.glob("*/*/metrics.jsonl"))


def kill_in_mid_work(command: Sequence[str], out: Path, delay: float) -> None:
    """The delay counts from the first change to a log, since starting up takes far longer."""
    before = log_size(out)
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    ) as sweep:
        try:
            while sweep.poll() is None and log_size(out) <= before:
                time.sleep(0.02)
            time.sleep(delay)
            if sweep.poll() is not None:
                raise SystemExit(f"The sweep ended, with status {sweep.returncode}, before a kill.")
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(sweep.pid, signal.SIGKILL)


def outcome(out: Path) -> dict[str, Any]:
    """Every score, log line and detection, without the times."""
    found: dict[str, Any] = {"results": [row | {"seconds": 0} for row in load_results(out)]}
    for log in out.glob("*/*/metrics.jsonl"):
        lines = [json.loads(line) | UNTIMED for line in log.read_text().splitlines()]
        with np.load(log.with_name("scored.npz")) as columns:
            digest = hashlib.sha256(b"".join(each.tobytes() for each in columns.values()))
        found[log.parent.relative_to(out).as_posix()] = lines, digest.digest()
    return found


def main(folder: Path, /, kills: int = 20, steps: int = 600, seed: int = 0) -> None:
    folder.mkdir(parents=True)
    calm, killed = folder / "undisturbed", folder / "killed"
    command = [sys.executable, str(LAUNCH), *SWEEP.split(), "--steps", str(steps), "--out"]
    subprocess.run([*command, str(calm)], check=True, stdout=subprocess.DEVNULL)
    rng = random.Random(seed)
    for _ in range(kills):
        kill_in_mid_work([*command, str(killed)], killed, rng.uniform(0, LONGEST_WAIT))
    subprocess.run([*command, str(killed)], check=True, stdout=subprocess.DEVNULL)

    wanted, found = outcome(calm), outcome(killed)
    if differing := [name for name in wanted | found if wanted.get(name) != found.get(name)]:
        raise SystemExit(f"After {kills} kills, these differ: {', '.join(differing)}")
    print(f"After {kills} kills, all {len(wanted['results'])} runs ended as if undisturbed.")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
