"""Contestants get ready side by side, each in a process of its own, and are then timed alone."""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

Figures = dict[str, Any]
Measure = Iterator[Figures]
"""Does one piece of the timing whenever it is advanced."""
Contestant = Callable[[], Measure]
"""Compiles and warms up."""

_ready: list[Measure] = []


class Row(NamedTuple):
    """Times in seconds, one for each round."""

    work: str
    ours: list[float]
    peer: str
    theirs: list[float]


def _get_ready(contestant: Contestant) -> float:
    began = time.perf_counter()
    _ready.append(contestant())
    return time.perf_counter() - began


def _take_turn() -> Figures:
    return next(_ready[0], {})


def hold(contestants: Mapping[str, Contestant]) -> dict[str, Figures]:
    """They take turns, so that each piece is timed close to its rivals'."""
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        pools = {name: stack.enter_context(ProcessPoolExecutor(1, spawn)) for name in contestants}
        started = {name: pools[name].submit(_get_ready, each) for name, each in contestants.items()}
        for name, each in started.items():
            print(f"{name}: ready in {each.result():.0f} s", flush=True)
        results: dict[str, Figures] = {name: {} for name in pools}
        while any(turn := [pool.submit(_take_turn).result() for pool in pools.values()]):
            for own, figures in zip(results.values(), turn, strict=True):
                own.update(figures)
        return results


@contextmanager
def cold_caches() -> Iterator[Path]:
    """A scratch folder. Processes that start from now on keep their compiled code in it."""
    names = "JAX_COMPILATION_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, {name: f"{folder}/{name}" for name in names}),
    ):
        yield Path(folder)


def seconds_each(
    work: Callable[[], Any],
    calls: int,
    wait: Callable[[Any], Any] = lambda outcome: None,
    rounds: int = 5,
) -> list[float]:
    """The time of a call, in each of some rounds that end by waiting for the last one's outcome."""
    seconds = []
    for _ in range(rounds):
        began = time.perf_counter()
        for _ in range(calls):
            outcome = work()
        wait(outcome)
        seconds.append((time.perf_counter() - began) / calls)
    return seconds


def peak_rate(side: int = 1024, dtype: str = "float32") -> float:
    """Operations a second in a matrix product, at best."""
    import jax

    matrix = jax.random.normal(jax.random.key(0), (side, side), dtype)
    return 2 * side**3 / min(seconds_each(lambda: matrix @ matrix, 10, jax.block_until_ready))


def machine_rate() -> str:
    """A shared host's speed changes from minute to minute."""
    return f"the machine is at {peak_rate() / 1e9:.0f} GFLOP/s"


def with_spread(rounds: Any, style: str) -> str:
    low, median, high = (format(each, style) for each in np.quantile(rounds, [0, 0.5, 1]))
    return f"{median} ({low} to {high})"


def random_boxes(rng: np.random.Generator, count: int) -> np.ndarray:
    corner, size = rng.uniform(0, 200, (count, 2)), rng.uniform(2, 200, (count, 2))
    return np.hstack([corner, corner + size], dtype=np.float32)
