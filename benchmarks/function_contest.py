"""The box functions beside torchvision's, and COCO AP beside three other evaluators."""

import contextlib
import importlib
import io
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import torch
from coco_size import SPLITS, write_split
from command_cost import cost_of
from contest import Row, random_boxes, seconds_each
from torchvision import ops

from yolojax import boxes
from yolojax.boxes.suppression import nms
from yolojax.config import Source
from yolojax.data.sources import StoredDataset
from yolojax.metrics.coco_results import read_coco_results
from yolojax.metrics.identities import Identities
from yolojax.metrics.scoring import Rules, evaluate
from yolojax.metrics.tables import ground_truth

_EVALUATORS = {
    "pycocotools": ("pycocotools.coco", "pycocotools.cocoeval", "COCOeval"),
    "faster-coco-eval": ("faster_coco_eval", "faster_coco_eval", "COCOeval_faster"),
    "hotcoco": ("hotcoco", "hotcoco", "COCOeval"),
}


def _beside_torchvision(
    work: str, ours: Callable[..., Any], theirs: Callable[..., Any], *arrays: np.ndarray, calls: int
) -> Row:
    compiled = partial(jax.jit(ours), *jax.device_put(arrays))
    eager = partial(theirs, *map(torch.tensor, arrays))
    np.testing.assert_allclose(compiled(), eager(), rtol=1e-2, atol=1e-4)
    own = seconds_each(lambda: jax.block_until_ready(compiled()), calls)
    return Row(work, own, "torchvision", seconds_each(eager, calls))


def functions() -> Iterator[Row]:
    rng = np.random.default_rng(0)

    def our_gradient(pred: jax.Array, target: jax.Array) -> jax.Array:
        return jax.grad(lambda own: boxes.ciou_loss(own, target).sum())(pred)

    def their_gradient(pred: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        loss = ops.complete_box_iou_loss(pred.requires_grad_(), target, "sum")
        return torch.autograd.grad(loss, pred)[0]

    for count, calls in ((1000, 200), (1_000_000, 3)):
        pairs = random_boxes(rng, count), random_boxes(rng, count)
        work = f"CIoU's gradient, {count:,} pairs"
        yield _beside_torchvision(work, our_gradient, their_gradient, *pairs, calls=calls)

    ours, pairs = (
        partial(boxes.pairwise, boxes.iou),
        (random_boxes(rng, 2000), random_boxes(rng, 2000)),
    )
    yield _beside_torchvision("Pairwise IoU, 2,000 x 2,000", ours, ops.box_iou, *pairs, calls=20)

    def our_nms(found: jax.Array, scores: jax.Array, labels: jax.Array) -> jax.Array:
        return nms(found, scores[:, None] * jax.nn.one_hot(labels, 20)).boxes

    def their_nms(found: torch.Tensor, scores: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return found[ops.batched_nms(found, scores, labels, 0.45)[:300]]

    count = 10_647
    inputs = random_boxes(rng, count), rng.random(count, np.float32), rng.integers(20, size=count)
    work = "NMS, 10,647 boxes of 20 classes, keeping 300"
    yield _beside_torchvision(work, our_nms, their_nms, *inputs, calls=10)


def scoring(photo: Path, scratch: Path) -> Iterator[Row]:
    """The peers' times leave out starting Python, which that of `yolojax score` includes."""
    (scratch / "annotations").mkdir(parents=True)
    write_split(scratch, photo, "val2017", *SPLITS["val2017"], np.random.default_rng(0))
    labels, results = scratch / "annotations/instances_val2017.json", scratch / "results.json"
    command = "score", "--data", labels, "--detections", results
    from_files = [cost_of(command, scratch).seconds for _ in range(3)]

    dataset = StoredDataset(Source(str(labels))).read(["val"])
    detections = read_coco_results(results, Identities(dataset, "val"))
    score = partial(evaluate, detections, ground_truth(dataset.splits["val"]), dataset.classes)
    from_arrays, wanted = seconds_each(partial(score, Rules()), 1), score(Rules()).overall["AP"]

    for peer, (reading, evaluating, name) in _EVALUATORS.items():
        coco, evaluator = importlib.import_module(reading).COCO, importlib.import_module(evaluating)
        seconds = []
        for _ in range(1 if peer == "pycocotools" else 3):
            began = time.perf_counter()
            with contextlib.redirect_stdout(io.StringIO()):
                truths = coco(str(labels))
                job = getattr(evaluator, name)(truths, truths.loadRes(str(results)), "bbox")
                job.evaluate(), job.accumulate(), job.summarize()
            seconds.append(time.perf_counter() - began)
        np.testing.assert_allclose(job.stats[0], float(wanted or 0), atol=1e-5)
        yield Row("COCO AP of 500,000 detections, from JSON", from_files, peer, seconds)
    yield Row("The same from arrays; the peer from JSON", from_arrays, peer, seconds)
