"""Whole jobs beside Ultralytics, from a cold start. yolojax's evaluator scores both sides."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from command_cost import LAUNCH, cost_of
from contest import Row, cold_caches, machine_rate

from yolojax.config import Source
from yolojax.data.records import Dataset
from yolojax.data.sources import StoredDataset
from yolojax.process import pin_to, usable_cores
from yolojax.studies.results import open_results

PEERS: dict[str, dict[str, Any]] = {
    "defaults": {"epochs": 100},
    # More and larger updates and mild augmentation suit a short run.
    "tuned": {
        "epochs": 70,
        "batch": 8,
        "nbs": 8,
        "optimizer": "AdamW",
        "lr0": 0.003,
        "warmup_bias_lr": 0.0,
        "cls": 1.5,
        "mosaic": 0,
        "scale": 0.2,
    },
}


def write_for_ultralytics(data: Path, root: Path) -> Dataset:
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
    index = {"path": str(root), "names": list(dataset.classes)} | {s: s for s in dataset.splits}
    (root / "data.yaml").write_text(yaml.safe_dump(index))
    return dataset


def _ultralytics(
    root: Path, name: str, settings: Mapping[str, Any], seeds: Sequence[int], processes: int = 1
) -> float:
    began, script = time.perf_counter(), Path(__file__).with_name("ultralytics_run.py")
    started, all_cores = [], usable_cores()
    for n, cores in enumerate(np.array_split(all_cores, processes)):
        arguments = script, root / "data.yaml", root / f"{name}-{n}", json.dumps(settings)
        command = [sys.executable, *map(str, (*arguments, *seeds[n::processes]))]
        pin_to(cores.tolist())  # The child inherits this. A hook would fork with JAX's threads.
        with (root / f"log-{n}.txt").open("w") as log:
            started.append(subprocess.Popen(command, stdout=log, stderr=log))
    pin_to(all_cores)
    for n, process in enumerate(started):
        if process.wait():
            raise SystemExit((root / f"log-{n}.txt").read_text())
    return time.perf_counter() - began


def _ap(*arguments: object) -> str:
    command = [sys.executable, str(LAUNCH), *map(str, arguments), "--json"]
    figures = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return f"{figures['AP']:.3f}"


def _peers_ap(data: Path, split: str, root: Path, name: str, classes: Sequence[str]) -> str:
    """Of seed 0. Its classes are numbered from 1, and its images are known by their files."""
    _ultralytics(root, name, {"split": split}, [0])
    folder = root / f"{name}-0/0/{split}"
    rows = json.loads((folder / "predictions.json").read_bytes())
    named = [
        row | {"image_id": 0, "category_name": classes[row["category_id"] - 1]} for row in rows
    ]
    (found := folder / "named.json").write_text(json.dumps(named))
    return _ap("score", "--data", data, "--split", split, "--detections", found)


def accuracy(data: Path, scratch: Path) -> Iterator[Row]:
    """Our three seeds come before, between and after the peer's runs, since machines drift."""
    classes = write_for_ultralytics(data, scratch).classes

    def ours(seed: int) -> float:
        out = scratch / f"ours-{seed}"
        with cold_caches() as cache:
            cost = cost_of(["train", "--data", data, "--out", out, "--seed", seed], cache)
        val, test = (_ap("eval", out, "--split", split) for split in ("val", "test"))
        print(f"yolojax, seed {seed}: {cost}; AP {val} on val, {test} on test; {machine_rate()}")
        return cost.seconds

    own, peers = [ours(0)], {}
    for seed, (name, settings) in enumerate(PEERS.items(), start=1):
        peers[name] = _ultralytics(scratch, name, settings, [0])
        val, test = (_peers_ap(data, split, scratch, name, classes) for split in ("val", "test"))
        print(f"Ultralytics, {name}: AP {val} on val, {test} on test; {machine_rate()}")
        own.append(ours(seed))
    for name, seconds in peers.items():
        yield Row("Plain `train`", own, f"Ultralytics, {name}", [seconds])


def sweep(data: Path, scratch: Path, peer_runs: int) -> Iterator[Row]:
    """Both sides' runs are of one length, with one process on each core."""
    dataset = write_for_ultralytics(data, scratch)
    images = len(dataset.splits["train"])
    ours = cost_of(["run", "box_losses", "--data", data, "--out", scratch / "ours"], scratch)
    runs = open_results(scratch / "ours").runs
    config = runs[0].folder.config()
    seen = config.steps * config.batch_size
    print(f"{len(runs)} runs of {seen:,} images: {ours}; {machine_rate()}")
    print((scratch / "ours/table.md").read_text(encoding="utf-8"))

    epochs, processes = round(seen / images), min(peer_runs, len(usable_cores()))
    settings = {"epochs": epochs, "mosaic": 0}  # Few updates and no mosaic cost it least.
    theirs = _ultralytics(scratch, "sweep", settings, range(peer_runs), processes)
    print(f"Ultralytics, {peer_runs} runs of {epochs} epochs: {theirs:.0f} s; {machine_rate()}")
    print(f"Its first run's AP on val: {_peers_ap(data, 'val', scratch, 'sweep', dataset.classes)}")
    own, peer = ours.seconds / (len(runs) * seen), theirs / (peer_runs * epochs * images)
    yield Row("Plain `run box_losses`, 1,000 images", [1000 * own], "Ultralytics", [1000 * peer])
