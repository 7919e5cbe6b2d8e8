"""What has no peer: every loss, the input pipeline, and every command on data of other kinds."""

import inspect
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import jax
import numpy as np
from coco_size import write_dataset
from command_cost import cost_of
from contest import random_boxes, seconds_each
from network_contest import Setup

from yolojax import boxes
from yolojax.boxes.measures import PairFunction
from yolojax.cli.console import show_table
from yolojax.config import Source
from yolojax.data.batches import TrainingBatches, loader_threads, prefetch
from yolojax.data.sources import StoredDataset

_NEEDED = {"image_size": (416, 416), "mean_iou_loss": 0.5}
_STEPS, _BATCHES = 100, 20


def losses() -> None:
    rng, rows = np.random.default_rng(0), []
    inputs = [
        (jax.device_put((random_boxes(rng, count), random_boxes(rng, count))), calls)
        for count, calls in ((1000, 50), (1_000_000, 1))
    ]

    def milliseconds(loss: PairFunction) -> list[float]:
        gradient = jax.jit(jax.grad(lambda pred, target: loss(pred, target).sum()))
        each = (
            seconds_each(partial(gradient, *pair), calls, jax.block_until_ready)
            for pair, calls in inputs
        )
        return [1000 * float(np.median(seconds)) for seconds in each]

    for name in (name for name in boxes.__all__ if name.endswith("_loss")):
        loss = getattr(boxes, name)
        options = {key: _NEEDED[key] for key in _NEEDED.keys() & inspect.signature(loss).parameters}
        small, large = milliseconds(partial(loss, **options))
        rows.append((large, small, name))
    cells = [[name, f"{small:.3f}", f"{large:.0f}"] for large, small, name in sorted(rows)]
    show_table(["Gradient", "1,000 pairs, ms", "A million, ms"], cells)


def loader(setup: Setup) -> None:
    """Reading, decoding and augmenting, with nothing kept between epochs."""
    config, rows = setup.config, []
    batches = TrainingBatches(setup.dataset().splits["train"], config)
    for threads in sorted({1, loader_threads(config)}):
        began, used = time.perf_counter(), time.process_time()
        images = sum(len(batch.images) for batch in prefetch(batches, range(_BATCHES), threads))
        seconds = time.perf_counter() - began, time.process_time() - used
        rows.append([str(threads), *(f"{images / each:.0f}" for each in seconds)])
    show_table(["Threads", f"Images of {config.size} px a second", "For each core used"], rows)


def commands(others: Sequence[Path], photo: Path, scratch: Path) -> None:
    write_dataset(crowded := scratch / "crowded", photo, scale=0.01, crowding=50)
    rows = []
    for data in (*others, crowded):
        run = scratch / f"run-{data.name}"
        example = StoredDataset(Source(str(data))).read(["val"]).splits["val"][0]
        short = "--steps", _STEPS, "--runtime.evaluations", 1
        every: list[list[object]] = [
            ["data", data, "--out", scratch],
            ["anchors", "--data", data],
            ["train", "--data", data, "--out", run, *short],
            ["eval", run],
            ["detect", run, example.picture.place, "--out", scratch / f"drawn-{data.name}"],
            ["export", run, "--out", scratch / f"{data.name}.weights"],
        ]
        rows.append([data.name, *(str(cost_of(command, scratch)) for command in every)])
    show_table(["", *(str(command[0]) for command in every)], rows)
