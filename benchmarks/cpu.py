"""Time yolojax on the CPU beside its peers. Every compilation cache starts empty.

    pip install -r benchmarks/requirements.txt
    python benchmarks/cpu.py DATA [--parts functions scoring ...] [--others DATA...]

DATA is a dataset of JPEGs with train, val and test splits. Nothing else should be running.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import tyro
from command_cost import cost_of
from contest import Row, cold_caches, machine_rate, with_spread
from network_contest import Setup, detect_all, timed_config, train_all
from training_contest import accuracy, sweep

from yolojax.cli.console import show_table
from yolojax.config import Source
from yolojax.data.sources import StoredDataset

Part = Literal[
    "starting",
    "functions",
    "losses",
    "scoring",
    "simulation",
    "loader",
    "network",
    "accuracy",
    "sweep",
    "commands",
]

_NETWORK = {"batch_size": 4, "steps": 7, "runtime.log_every": 1, "model.dtype": "float32"}


def measure(
    part: Part, data: Path, others: Sequence[Path], peer_runs: int, scratch: Path
) -> Iterator[Row]:
    # Late, because the contestants' processes import this file.
    from function_contest import functions, scoring
    from simulation import simulation
    from surveys import commands, loader, losses

    photo = Path(StoredDataset(Source(str(data))).read(["val"]).splits["val"][0].picture.place)
    match part:
        case "starting":
            checks = ["run", "box_losses", "--dry-run"], ["data", data, "--out", scratch]
            for command in (["--help"], *checks):
                seconds = [cost_of(command, scratch).seconds for _ in range(5)]
                print(f"{' '.join(map(str, command[:3]))}: {with_spread(seconds, '.2f')} s")
        case "functions":
            yield from functions()
        case "losses":
            losses()
        case "scoring":
            yield from scoring(photo, scratch)
        case "simulation":
            yield from simulation()
        case "loader":
            loader(Setup(timed_config(data, {}), scratch, (), "cpu"))
        case "network":
            sizes, config = (320, 416, 608), timed_config(data, _NETWORK)
            setup = Setup(config, scratch / "run", sizes, "cpu", calls=1, rounds=3)
            detect_all(setup, train_all(setup, with_compiled=False), with_compiled=False)
        case "accuracy":
            yield from accuracy(data, scratch)
        case "sweep":
            yield from sweep(data, scratch, peer_runs)
        case "commands":
            commands(others, photo, scratch)


def main(
    data: Path,
    /,
    parts: tuple[Part, ...] = get_args(Part),
    others: tuple[Path, ...] = (),
    peer_runs: int = 12,
) -> None:
    """The commands are timed on the `others`. The peer's sweep has `peer_runs` runs."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    for part in parts:
        print(f"Before {part}, {machine_rate()}.")
        with cold_caches() as scratch:
            rows = [
                [
                    work,
                    with_spread(ours, ".3g"),
                    peer,
                    with_spread(theirs, ".3g"),
                    with_spread(np.divide.outer(theirs, ours), ".1f"),
                ]
                for work, ours, peer, theirs in measure(part, data, others, peer_runs, scratch)
            ]
        if rows:
            show_table(["Work", "yolojax, s", "Peer", "Peer, s", "Our lead"], rows)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
