"""A run's inputs, made once for all the runs that see the same."""

import time
from collections.abc import Generator, Hashable, Iterator, Sequence
from functools import partial

import jax

from yolojax.config import Config
from yolojax.data.batches import Batch, TrainingBatches, loader_threads, prefetch
from yolojax.data.records import Dataset
from yolojax.models.tracing import Variables
from yolojax.models.variables import backbone_of
from yolojax.models.yolov3 import YOLOv3
from yolojax.training.inputs import Inputs, MicroBatch
from yolojax.training.kinship import input_key
from yolojax.training.parallel import Layout, parallel_features
from yolojax.training.prediction import letterboxed_batches

# A frozen backbone's maps of the scored split are kept if they fit in this many bytes.
_KEPT_BYTES = 2**30


class Feed:
    """Steps may be asked for in any order. Asking for them in order, together, saves the work."""

    def __init__(self, config: Config, dataset: Dataset, model: YOLOv3, layout: Layout) -> None:
        self._config, self._model, self._layout = config, model, layout
        self._source = TrainingBatches(dataset.splits[config.train_split], config)
        self._make_batch = partial(self._source, rows=layout.own_rows(config.batch_size))
        self._pictures = [example.picture for example in dataset.splits[config.eval_split]]
        self._batches: Generator[Batch] | None = None
        self._step, self._latest = -1, list[MicroBatch]()
        self._scored: Sequence[Inputs] = ()
        self.seconds_waited = 0.0

    def training(self, step: int, variables: Variables) -> list[MicroBatch]:
        if step == self._step:
            return self._latest
        if self._batches is None or step != self._step + 1:
            self.close()
            steps = range(step, self._config.steps)
            self._batches = prefetch(self._make_batch, steps, loader_threads(self._config))
        asked = time.monotonic()
        try:
            batch = next(self._batches)
        except Exception:
            self.close()  # The next run to ask meets the same fault, and not a spent generator.
            raise
        self.seconds_waited += time.monotonic() - asked
        self._step, self._latest = step, self._split(variables, batch)
        return self._latest

    def of_each_shape(self, start: int, variables: Variables) -> Iterator[list[MicroBatch]]:
        """A batch of each canvas side that the steps from `start` on will have."""
        for step in self._source.first_step_of_each_side(start):
            yield self._split(variables, self._make_batch(step))

    def scored(self, variables: Variables) -> Generator[Inputs]:
        """The scored split, as `letterboxed_batches` divides it."""
        if self._scored:
            yield from self._scored
            return
        config, devices = self._config, self._layout.devices
        kept: list[Inputs] = []
        room = _KEPT_BYTES if config.model.has_frozen_backbone else 0
        for images in letterboxed_batches(
            self._pictures, config, devices, config.images_per_device(len(devices))
        ):
            inputs = self._encode(variables, images)
            room -= sum(leaf.nbytes for leaf in jax.tree.leaves(inputs))
            kept = [*kept, inputs] if room >= 0 else []
            yield inputs
        self._scored = kept

    def close(self) -> None:
        if self._batches:
            self._batches.close()
        self._batches = None

    def _split(self, variables: Variables, batch: Batch) -> list[MicroBatch]:
        return [
            MicroBatch(self._encode(variables, images), truths)
            for images, truths in self._layout.split(batch)
        ]

    def _encode(self, variables: Variables, images: Inputs) -> Inputs:
        if not self._config.model.has_frozen_backbone:
            return images
        return parallel_features(self._model, self._layout.devices)(backbone_of(variables), images)


class Feeds:
    """Gives runs with the same inputs the same feed."""

    def __init__(self) -> None:
        self._feeds: dict[Hashable, Feed] = {}

    def of(self, config: Config, dataset: Dataset, model: YOLOv3, layout: Layout) -> Feed:
        key = input_key(config), dataset.fingerprint, model.architecture.backbone, layout
        if key not in self._feeds:
            self._feeds[key] = Feed(config, dataset, model, layout)
        return self._feeds[key]

    def close(self) -> None:
        for feed in self._feeds.values():
            feed.close()
