"""Whole jobs beside Ultralytics, from a cold start. yolojax's evaluator scores both sides."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import yaml
from command_cost import LAUNCH, cost_of
from contest import Row

from yolojax.config import Source
from yolojax.data.sources import StoredDataset
from yolojax.process import pin_to, usable_cores
from yolojax.recipes import SMALL

EPOCHS = 100
SWEEP_RUNS, SWEEP_EPOCHS = 12, 12


def write_for_ultralytics(data: Path, root: Path) -> int:
    """Returns the number of training images."""
    dataset = StoredDataset(Source(str(data))).read(["train", "val", "test"])
    for split, examples in dataset.splits.items():
        (root / split).mkdir(parents=True)
        for each in examples:
            place, sides = Path(each.picture.place), (each.picture.width, each.picture.height)
            (image := root / split / place.name).write_bytes(place.read_bytes())
            boxes, labels = each.targets()
            low, high = boxes[:, :2] / sides, boxes[:, 2:] / sides
            rows = np.column_stack([labels, (low + high) / 2, high - low])
            np.savetxt(image.with_suffix(".txt"), rows, "%g")
    index = {"path": str(root), "train": "train", "val": "val", "names": list(dataset.classes)}
    (root / "data.yaml").write_text(yaml.safe_dump(index))
    return len(dataset.splits["train"])


def _ultralytics(root: Path, epochs: int, seeds: Sequence[int], processes: int) -> float:
    began, script = time.perf_counter(), Path(__file__).with_name("ultralytics_run.py")
    started = []
    for n, cores in enumerate(np.array_split(usable_cores(), processes)):
        arguments = script, root / "data.yaml", root / f"out-{n}", epochs, *seeds[n::processes]
        with (root / f"log-{n}.txt").open("w") as log:
            command, pin = [sys.executable, *map(str, arguments)], partial(pin_to, cores.tolist())
            started.append(subprocess.Popen(command, stdout=log, stderr=log, preexec_fn=pin))
    for n, process in enumerate(started):
        if process.wait():
            raise SystemExit((root / f"log-{n}.txt").read_text())
    return time.perf_counter() - began


def _ap(*arguments: object) -> str:
    command = [sys.executable, str(LAUNCH), *map(str, arguments), "--json"]
    figures = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return f"{figures['AP']:.3f}"


def accuracy(data: Path, scratch: Path) -> Iterator[Row]:
    write_for_ultralytics(data, scratch)
    ours = cost_of(["train", "--data", data, "--out", scratch / "ours"], scratch).seconds
    theirs = _ultralytics(scratch, EPOCHS, [0], 1)
    for split in ("val", "test"):
        where, found = ("--data", data, "--split", split), scratch / f"out-0/{split}-0.json"
        own, peer = (
            _ap("eval", scratch / "ours", *where),
            _ap("score", *where, "--detections", found),
        )
        print(f"AP on {split}: yolojax {own}, Ultralytics {peer}")
    yield Row(f"Plain `train`; the peer for {EPOCHS} epochs", [ours], "Ultralytics", [theirs])


def sweep(data: Path, scratch: Path) -> Iterator[Row]:
    """Both sides train on as many images, with one process on each core."""
    images = SWEEP_EPOCHS * write_for_ultralytics(data, scratch)
    losses, steps = ("iou", "giou", "diou", "ciou"), round(images / SMALL.batch_size)
    command = "run", "box_losses", "--data", data, "--out", scratch / "ours", "--steps", steps
    ours = cost_of([*command, "--seeds", SWEEP_RUNS // len(losses), "--losses", *losses], scratch)
    theirs = _ultralytics(scratch, SWEEP_EPOCHS, range(SWEEP_RUNS), len(usable_cores()))
    yield Row(f"{SWEEP_RUNS} runs of {images:,} images", [ours.seconds], "Ultralytics", [theirs])
