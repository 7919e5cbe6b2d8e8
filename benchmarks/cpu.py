"""Time yolojax on the CPU beside its peers. Every compilation cache starts empty.

    pip install -r benchmarks/requirements.txt
    python benchmarks/cpu.py DATA [--parts functions scoring ...]

DATA is a dataset of JPEGs with train, val and test splits. Nothing else should be running.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import tyro
from command_cost import cost_of
from contest import Row, cold_caches, with_spread
from network_contest import Setup, detect_all, timed_config, train_all
from training_contest import accuracy, sweep

from yolojax.cli.console import show_table
from yolojax.config import Source
from yolojax.data.sources import StoredDataset

Part = Literal["starting", "functions", "scoring", "network", "accuracy", "sweep"]

_NETWORK = {"batch_size": 4, "steps": 7, "runtime.log_every": 1, "model.dtype": "float32"}


def measure(part: Part, data: Path, scratch: Path) -> Iterator[Row]:
    from function_contest import functions, scoring  # The contestants' processes import this file.

    match part:
        case "starting":
            checks = ["run", "box_losses", "--dry-run"], ["data", data, "--out", scratch]
            for command in (["--help"], *checks):
                seconds = [cost_of(command, scratch).seconds for _ in range(5)]
                print(f"{' '.join(map(str, command[:3]))}: {with_spread(seconds, '.2f')} s")
        case "functions":
            yield from functions()
        case "scoring":
            example = StoredDataset(Source(str(data))).read(["val"]).splits["val"][0]
            yield from scoring(Path(example.picture.place), scratch)
        case "network":
            setup = Setup(timed_config(data, _NETWORK), scratch / "run", (320, 416, 608), "cpu", 1)
            train_all(setup, with_compiled=False)
            detect_all(setup, with_compiled=False)
        case "accuracy":
            yield from accuracy(data, scratch)
        case "sweep":
            yield from sweep(data, scratch)


def main(data: Path, /, parts: tuple[Part, ...] = get_args(Part)) -> None:
    os.environ["JAX_PLATFORMS"] = "cpu"
    for part in parts:
        with cold_caches() as scratch:
            rows = [
                [
                    work,
                    with_spread(ours, ".3g"),
                    peer,
                    with_spread(theirs, ".3g"),
                    with_spread(np.divide.outer(theirs, ours), ".1f"),
                ]
                for work, ours, peer, theirs in measure(part, data, scratch)
            ]
        if rows:
            show_table(["Work", "yolojax, s", "Peer", "Peer, s", "Our lead"], rows)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
