"""A network that is ready to be measured, whichever its task."""

import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PyTree

from yolojax.training.inputs import Images

_FEWEST_TIMINGS, _SECONDS = 5, 0.5

OnProgress = Callable[[int], None]
"""Told how many images are done."""


class Files(NamedTuple):
    """The trained networks that the user named."""

    models: tuple[str, ...] = ()
    cfg: Path | None = None
    names: Path | None = None


class Subject(NamedTuple):
    name: str
    size: int
    parameters: int
    operations: float
    forward: Callable[[PyTree, Images], PyTree]
    weights: PyTree
    published: Mapping[str, float]
    images: int = 0
    """That it is scored on."""
    score: Callable[[OnProgress], Mapping[str, float | None]] = lambda on_progress: {}
    notes: tuple[str, ...] = ()

    def measure(self, on_progress: OnProgress) -> dict[str, Any]:
        seconds, billions = self._latency(), self.operations / 1e9
        return {
            "Network": self.name,
            "Size": self.size,
            "Parameters": self.parameters,
            "BFLOPs": billions,
            "ms": 1000 * seconds,
            "FPS": 1 / seconds,
            "BFLOP/s": billions / seconds,
            **self.score(on_progress),
        }

    def _latency(self) -> float:
        """The median forward pass of one image, which is on the device already."""
        image = np.random.default_rng(0).integers(256, size=(1, self.size, self.size, 3))
        arguments = jax.device_put((self.weights, image.astype(np.uint8)), jax.local_devices()[0])
        forward = jax.jit(self.forward)
        jax.block_until_ready(forward(*arguments))
        times: list[float] = []
        while len(times) < _FEWEST_TIMINGS or sum(times) < _SECONDS:
            start = time.perf_counter()
            jax.block_until_ready(forward(*arguments))
            times.append(time.perf_counter() - start)
        return statistics.median(times)
