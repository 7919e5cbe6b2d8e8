"""Training batches as a pure function of (seed, step), and the threads that make them early."""

import functools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from yolojax.config import Config
from yolojax.data.augmentation import Sample, augment
from yolojax.data.records import Example
from yolojax.process import usable_cores
from yolojax.randomness import Stream, generator

# A training split whose pixels fit in this many bytes is decoded only once.
CACHE_BYTES = 512 * 2**20


class Batch(NamedTuple):
    images: UInt8[np.ndarray, "*batch side side 3"]
    boxes: Float[np.ndarray, "*batch truths 4"]
    labels: Int[np.ndarray, "*batch truths"]
    mask: Bool[np.ndarray, "*batch truths"]


class TrainingBatches:
    """Call it with a step to get that step's batch. Each epoch visits every image once."""

    def __init__(self, examples: Sequence[Example], config: Config) -> None:
        self._examples, self._config = examples, config
        # Room for the fullest image, so no object is ever cut to fit.
        self._capacity = max(1, *(len(example.boxes) for example in examples))
        fits = sum(3 * e.picture.width * e.picture.height for e in examples) <= CACHE_BYTES
        self._pixels = functools.lru_cache(None if fits else 0)(
            lambda index: examples[index].picture.pixels()
        )
        self._order = functools.lru_cache(4)(
            lambda epoch: generator(config.seed, Stream.ORDER, epoch).permutation(len(examples))
        )

    def __call__(self, step: int, rows: Sequence[int] | None = None) -> Batch:
        """The whole batch, or only the images at some places in it."""
        first, side = step * self._config.batch_size, self.side(step)
        rows = range(self._config.batch_size) if rows is None else rows
        size = len(rows)
        batch = Batch(
            images=np.empty((size, side, side, 3), np.uint8),
            boxes=np.zeros((size, self._capacity, 4), np.float32),
            labels=np.zeros((size, self._capacity), np.int32),
            mask=np.zeros((size, self._capacity), bool),
        )
        for row, place in enumerate(rows):
            batch.images[row], boxes, labels = self._sample(first + place, side)
            filled = row, slice(len(boxes))
            batch.boxes[filled], batch.labels[filled], batch.mask[filled] = boxes, labels, True
        return batch

    def side(self, step: int) -> int:
        """The canvas side of a step."""
        config = self._config
        if config.steps - config.augment.largest_for <= step < config.steps:
            return max(config.training_sizes)
        rng = generator(config.seed, Stream.CANVAS, step // config.augment.resize_every)
        return int(rng.choice(config.training_sizes))

    def first_step_of_each_side(self, start: int) -> list[int]:
        """Among the steps from `start` on."""
        config, firsts = self._config, dict[int, int]()
        for step in range(start, config.steps):
            firsts.setdefault(self.side(step), step)
            if len(firsts) == len(set(config.training_sizes)):
                break
        return list(firsts.values())

    def _sample(self, position: int, side: int) -> Sample:
        epoch, place = divmod(position, len(self._examples))
        index = int(self._order(epoch)[place])
        rng = generator(self._config.seed, Stream.AUGMENTATION, position)
        return augment(self._examples[index], self._pixels(index), side, self._config.augment, rng)


def loader_threads(config: Config) -> int:
    return config.runtime.loader_threads or min(16, len(usable_cores()))


def prefetch[Key, Item](
    make: Callable[[Key], Item], keys: Iterable[Key], threads: int
) -> Generator[Item]:
    """`map(make, keys)`, worked out a bounded distance ahead. OpenCV releases the GIL."""
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Item]] = deque()
        for key in keys:
            pending.append(pool.submit(make, key))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
