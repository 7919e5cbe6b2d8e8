"""YOLOv3's training and detection, beside the same network in PyTorch."""

import math
import os
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from contest import Contestant, Figures, Measure, hold, peak_rate, seconds_each, with_spread

from yolojax import process
from yolojax.cli.console import show_table
from yolojax.config import Config, override
from yolojax.data.batches import CACHE_BYTES, TrainingBatches
from yolojax.data.fitness import open_for_training
from yolojax.data.placement import letterbox
from yolojax.data.records import Dataset
from yolojax.models.architecture import Architecture
from yolojax.models.operations import count_network
from yolojax.recipes import FULL

CLASSES, BATCHES = 80, (1, 32)
_DETECTIONS = 100
"""So young a network is sure of nothing, so the score threshold is set to let so many through."""
OURS, EAGER, COMPILED = "yolojax", "PyTorch eager", "PyTorch compiled"


class Setup(NamedTuple):
    config: Config
    run: Path
    """Where yolojax's training leaves the weights with which both sides detect."""
    sizes: tuple[int, ...]
    device: str
    calls: int = 10
    """Of a detector, in each round."""
    rounds: int = 5

    def dataset(self) -> Dataset:
        """With COCO's number of classes, and too large for its decoded images to be kept."""
        real = open_for_training(self.config.source, "val")
        train = list(real.splits["train"])
        decoded = sum(3 * each.picture.width * each.picture.height for each in train)
        classes = (*real.classes, *map(str, range(len(real.classes), CLASSES)))
        splits = {"train": train * (CACHE_BYTES // decoded + 1), "val": real.splits["val"]}
        return replace(real, classes=classes, splits=splits)

    def images(self, size: int, count: int) -> np.ndarray:
        examples = open_for_training(self.config.source, "val").splits["val"]
        pictures = [examples[number % len(examples)].picture for number in range(count)]
        placed = ((letterbox(each, size), each.pixels()) for each in pictures)
        return np.stack([place.paste(place.resize(pixels)) for place, pixels in placed])


def timed_config(data: Path, changes: Mapping[str, Any]) -> Config:
    fixed = {"anchors": "yolov3", "runtime.evaluations": 1}
    return override(FULL, {"data": str(data), **fixed, **changes})


def our_training(setup: Setup) -> Measure:
    """All of `train`: decoding, augmenting, the step and the log."""
    process.tune_for_jax()
    import jax

    from yolojax.inference import load
    from yolojax.training.loop import train
    from yolojax.training.run_folder import RunFolder

    dataset, config = setup.dataset(), setup.config
    train(override(config, {"steps": 1}), setup.run.with_name("warm-up"), dataset=dataset)

    def measure() -> Measure:
        times: list[float] = []

        def note(step: int, line: Any) -> None:
            times.extend([time.perf_counter()] if line else [])

        train(config, setup.run, dataset=dataset, on_progress=note)
        size = {"size": setup.sizes[-1], "nms.max_detections": _DETECTIONS}
        found = load(setup.run, settings=size).detect(setup.images(size["size"], 1)[0], min_score=0)
        yield {
            "seconds": np.diff(times[:-1]) / config.runtime.log_every,  # The last has the scoring.
            "wait": np.median([line["input_wait"] for line in RunFolder(setup.run).metrics()]),
            "loss": RunFolder(setup.run.with_name("warm-up")).metrics()[0]["loss"],
            "peak": peak_rate(1024 if setup.device == "cpu" else 8192, config.model.dtype),
            "threshold": found.detections[-1].score,
            "hardware": f"{jax.devices()[0].device_kind}, JAX {jax.__version__}",
        }

    return measure()


def torch_training(setup: Setup, compiled: bool) -> Measure:
    """The step alone, on one batch that lies on the device."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    process.keep_freed_memory()
    import torch
    import torch_yolo

    batch = TrainingBatches(setup.dataset().splits["train"], setup.config)(0)
    step = torch_yolo.trainer(setup.config, CLASSES, batch, setup.device, compiled=compiled)
    first, *_ = (float(step()) for _ in range(4))

    def measure() -> Measure:
        seconds = seconds_each(step, setup.config.runtime.log_every, float)
        yield {"seconds": seconds, "loss": first, "hardware": f"PyTorch {torch.__version__}"}

    return measure()


def _timing(detectors: dict[str, Any], setup: Setup) -> Measure:
    """Each goes from images in the host's memory to the number of detections that came back."""
    warm_ups = range(min(3, setup.calls))
    found = {case: [detect() for _ in warm_ups][-1] for case, detect in detectors.items()}
    return (
        {case: (seconds_each(each, setup.calls, rounds=setup.rounds), found[case])}
        for case, each in detectors.items()
    )


def our_detection(setup: Setup, threshold: float) -> Measure:
    process.tune_for_jax()
    from yolojax.inference import load

    def count(detector: Any, images: np.ndarray) -> int:
        return sum(len(found.detections) for found in detector.detect_all(images))

    detectors = {}
    for size in setup.sizes:
        detector = load(setup.run, settings={"size": size, "nms.score_threshold": threshold})
        for batch in BATCHES:
            detectors[f"{size} px, batch {batch}"] = partial(
                count, detector, setup.images(size, batch)
            )
    return _timing(detectors, setup)


def torch_detection(setup: Setup, threshold: float, compiled: bool) -> Measure:
    os.environ["JAX_PLATFORMS"] = "cpu"
    process.keep_freed_memory()
    import torch_yolo

    from yolojax.training.trained import read_run

    def count(detect: Any, images: np.ndarray) -> int:
        each = 4 if setup.device == "cpu" else len(images)  # As yolojax does, to stay in the cache.
        parts = (images[first : first + each] for first in range(0, len(images), each))
        return sum(len(found) for part in parts for found in detect(part))

    trained, detectors = read_run(setup.run), {}
    trained = trained._replace(config=override(trained.config, {"nms.score_threshold": threshold}))
    for size in setup.sizes:
        detect = torch_yolo.detector(trained, size, setup.device, compiled=compiled)
        for batch in BATCHES:
            detectors[f"{size} px, batch {batch}"] = partial(
                count, detect, setup.images(size, batch)
            )
    return _timing(detectors, setup)


def report_training(setup: Setup, results: dict[str, Figures]) -> None:
    config, ours = setup.config, results[OURS]
    network = count_network(Architecture.of(config.model, CLASSES))
    operations = 3 * network.forward(config.size) * config.batch_size
    rows = [
        [
            name,
            with_spread(config.batch_size / np.array(own["seconds"]), ".4g"),
            f"{np.median(own['seconds']) / np.median(ours['seconds']):.2f}",
            f"{operations / np.median(own['seconds']) / ours['peak']:.0%}",
            f"{own['loss']:.1f}",
        ]
        for name, own in results.items()
    ]
    show_table(["Training", "Images a second", "Our lead", "Of the peak", "First loss"], rows)
    print(f"{ours['hardware']}, {results[EAGER]['hardware']}, {len(process.usable_cores())} cores")
    print(f"The peak, a {config.model.dtype} matrix product, is {ours['peak'] / 1e12:.3g} TFLOP/s.")
    print("The shares count a direct convolution's operations, whatever the method.")
    print(f"yolojax waited for input for {ours['wait']:.0%} of the time.", flush=True)


def report_detection(results: dict[str, Figures]) -> None:
    rows = [
        [
            case,
            name.partition(",")[0],
            with_spread(1000 * np.array(own[case][0]), ".2f"),
            f"{np.median(own[case][0]) / np.median(ours):.2f}",
            str(own[case][1]),
        ]
        for case, (ours, _) in results[OURS].items()
        for name, own in results.items()
        if case in own
    ]
    show_table(["Detection", "", "Milliseconds", "Our lead", "Detections"], rows)


def train_all(
    setup: Setup, *, with_compiled: bool, others: Mapping[str, Contestant] = {}
) -> dict[str, Figures]:
    """Returns all figures, with those of the `others`, which only share the wait."""
    sides = {OURS: partial(our_training, setup), EAGER: partial(torch_training, setup, False)}
    if with_compiled:
        sides[COMPILED] = partial(torch_training, setup, True)
    results = hold({**sides, **others})
    report_training(setup, {name: results[name] for name in sides})
    if not all(
        math.isclose(results[n]["loss"], results[OURS]["loss"], rel_tol=0.01) for n in sides
    ):
        raise SystemExit("The first losses differ, so the sides did not do the same work.")
    return results


def detect_all(setup: Setup, trained: dict[str, Figures], *, with_compiled: bool) -> None:
    threshold = trained[OURS]["threshold"]
    sides = {
        OURS: partial(our_detection, setup, threshold),
        EAGER: partial(torch_detection, setup, threshold, False),
    }
    for size in setup.sizes if with_compiled else ():  # Apart, since each takes long to compile.
        one_size = setup._replace(sizes=(size,))
        sides[f"{COMPILED}, {size}"] = partial(torch_detection, one_size, threshold, True)
    report_detection(hold(sides))
