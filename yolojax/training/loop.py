"""Train one config into one run folder."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, cast

import jax

from yolojax import storage
from yolojax.config import Config
from yolojax.data.fitness import open_for_training
from yolojax.data.records import Dataset
from yolojax.errors import InputError
from yolojax.losses.loading import PairLoss
from yolojax.losses.own import usable_loss
from yolojax.metrics.scored import Scored, write_scored
from yolojax.metrics.scoring import Rules, evaluate
from yolojax.metrics.tables import ground_truth
from yolojax.process import usable_cores
from yolojax.training import checkpoints
from yolojax.training.feed import Feed, Feeds
from yolojax.training.kinship import scoring_settings
from yolojax.training.logbook import Logbook
from yolojax.training.optimizer import rates_at
from yolojax.training.parallel import Layout, parallel_train_step, plan_layout, replicate
from yolojax.training.prediction import predict
from yolojax.training.provenance import software
from yolojax.training.run_folder import Result, RunFolder
from yolojax.training.setup import choose_anchors, make_objective
from yolojax.training.starting_files import file_digests
from yolojax.training.starting_point import StartingPoint, starting_point
from yolojax.training.state import initial_state
from yolojax.training.step import StepMetrics
from yolojax.training.summaries import Diverged, summarise
from yolojax.training.together import Turns

ProgressCallback = Callable[[int, dict[str, Any] | None], None]
"""Told the number of steps done, with the line of metrics whenever one is logged."""


class Job(NamedTuple):
    config: Config
    folder: RunFolder
    dataset: Dataset
    loss: PairLoss
    on_progress: ProgressCallback
    weights_of: RunFolder | None = None
    """A run that has ended and differs only in its scoring, which saves this one its training."""


def train(
    config: Config,
    out: str | Path,
    *,
    dataset: Dataset | None = None,
    start: StartingPoint | None = None,
    loss: PairLoss | None = None,
    devices: Sequence[jax.Device] | None = None,
    on_progress: ProgressCallback = lambda step, line: None,
) -> Result:
    """Train on all local devices, or continue from where `out` was left, and score the last step.

    `dataset`, `start` and `loss` save reading again the files that `config` names.
    """
    dataset = dataset or open_for_training(config.source, config.eval_split)
    job = Job(config, RunFolder(Path(out)), dataset, loss or usable_loss(config.loss), on_progress)
    with closing(Feeds()) as feeds, closing(turns(job, feeds, start, devices)) as steps:
        deque(steps, maxlen=0)
    return cast(Result, job.folder.result())


def turns(
    job: Job,
    feeds: Feeds,
    start: StartingPoint | None = None,
    devices: Sequence[jax.Device] | None = None,
) -> Turns:
    """`train`, a step at a time."""
    config, folder, dataset = job.config, job.folder, job.dataset
    digests = file_digests(config.model, job.loss.fingerprint)
    layout = plan_layout(config, devices or jax.local_devices())
    with storage.exclusive(folder.path):
        folder.require_same(config, dataset, digests)
        if job.weights_of:
            job.weights_of.require_same(config, dataset, digests, scoring_settings(config))
        if folder.result() is None:
            start = start or starting_point(config.model, dataset.classes)
            feed = feeds.of(config, dataset, start.model, layout)
            yield from _Run(job, start, layout, feed).complete(digests)


class _Run:
    def __init__(self, job: Job, start: StartingPoint, layout: Layout, feed: Feed) -> None:
        config = job.config
        self.job, self.config, self.dataset, self.folder = job, config, job.dataset, job.folder
        self.layout, self.model, self.feed = layout, start.model, feed
        self.rules = Rules(config.protocol, config.measure)
        self.anchors = choose_anchors(config, start, job.dataset.splits[config.train_split])
        objective = make_objective(config, self.anchors, job.loss)
        self.objective = replicate(objective, layout.devices)
        self.state = initial_state(config, self.model, objective.box_term, start.pretrained)

    def complete(self, digests: dict[str, str]) -> Turns:
        start = self._restore(self.folder)
        source = None if start else self.job.weights_of
        self._begin(start, digests)
        with closing(Logbook(self.folder, start)) as log:
            divergence = None
            try:
                if source:
                    self._score_weights_of(source, log)
                else:
                    yield from self._train_from(start, log)
            except Diverged as error:
                divergence = error
        self.folder.finish(_result(log.lines, self.rules, divergence))

    def _restore(self, folder: RunFolder) -> int:
        step, state = checkpoints.restore(folder.checkpoints, jax.device_get(self.state))
        self.state = replicate(state, self.layout.devices)
        return step

    def _begin(self, start: int, digests: dict[str, str]) -> None:
        launch = {
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "from_step": start,
            "devices": [device.device_kind for device in self.layout.devices],
            "cores": len(usable_cores()),
            **software(),
        }
        self.folder.begin(
            self.config,
            self.dataset,
            digests,
            self.model.architecture,
            self.anchors.tolist(),
            launch,
        )

    def _score_weights_of(self, source: RunFolder, log: Logbook) -> None:
        """End as that run did, with its log and weights, but by this one's scoring."""
        if (result := source.result()) is None:
            raise InputError(f"It scores the weights of {source.path}, which has no result.")
        scores = {*result.scores, "truncated_images"}
        lines = [{k: v for k, v in line.items() if k not in scores} for line in source.metrics()]
        if result.non_finite is None:
            if self._restore(source) != self.config.steps:
                raise InputError(f"It scores the last checkpoint of {source.path}. Restore that.")
            lines[-1] |= self._evaluate(self.config.steps)
        for line in lines:
            log.write(line)
        if result.non_finite:
            raise Diverged(result.step, result.non_finite)
        checkpoints.save(self.folder.checkpoints, self.config.steps, self.state)

    def _train_from(self, start: int, log: Logbook) -> Turns:
        steps, runtime = self.config.steps, self.config.runtime
        count = min(runtime.evaluations, steps)
        evaluations = {steps * number // count for number in range(1, count + 1)}
        stops = evaluations | set(range(0, steps, runtime.log_every))
        windows = itertools.pairwise([start, *sorted(stop for stop in stops if stop > start)])

        last_save = time.monotonic()
        began = last_save - (log.lines[-1]["seconds"] if log.lines else 0)
        for first, stop in windows:
            line = {"step": stop} | (yield from self._take_steps(range(first, stop)))
            if stop in evaluations:
                line |= self._evaluate(stop)
            log.write(line | {"seconds": round(time.monotonic() - began, 2)})
            self.job.on_progress(stop, line)
            if stop == steps or time.monotonic() - last_save >= runtime.checkpoint_seconds:
                checkpoints.save(self.folder.checkpoints, stop, self.state)
                last_save = time.monotonic()

    def _take_steps(self, steps: range) -> Generator[int, None, dict[str, Any]]:
        config = self.config
        train_step = parallel_train_step(self.model, config.optimizer.name, self.layout)
        history: list[StepMetrics] = []
        for step in steps:
            yield step
            rates = rates_at(config.optimizer, step, config.steps)
            batch = self.feed.training(step, self.state.variables)
            self.state, metrics = train_step(self.state, batch, self.objective, rates)
            # Waiting for the step before keeps one step queued: the devices never idle, and
            # batches do not pile up in their memory.
            jax.block_until_ready(history[-1:])
            history.append(metrics)
            self.job.on_progress(step, None)
        summary = summarise(jax.device_get(history), steps, config.batch_size)
        return {"learning_rate": rates.learning_rate, **summary}

    def _evaluate(self, step: int) -> dict[str, Any]:
        examples = self.dataset.splits[self.config.eval_split]
        pictures = [example.picture for example in examples]
        found = predict(
            self.model,
            self.state.averaged,
            self.anchors,
            pictures,
            self.config,
            self.layout.devices,
            self.config.images_per_device(len(self.layout.devices)),
            batches=self.feed.scored(self.state.averaged),
        )
        if not found.is_finite:
            raise Diverged(step, "predictions")
        truths = ground_truth(examples)
        if step == self.config.steps:
            write_scored(self.folder.scored_file, Scored(found.detections, truths, len(examples)))
        scores = evaluate(found.detections, truths, self.dataset.classes, self.rules)
        return {**scores.overall, "truncated_images": int(found.truncated.sum())}


def _result(lines: list[dict[str, Any]], rules: Rules, divergence: Diverged | None) -> Result:
    last = lines[-1] if lines else {"seconds": 0.0}
    return Result(
        status="diverged" if divergence else "finished",
        step=divergence.step if divergence else int(last["step"]),
        protocol=rules.protocol,
        measure=rules.measure,
        scores={name: 0.0 if divergence else last.get(name) for name in rules.score_names},
        non_finite=divergence.quantity if divergence else None,
        collisions=sum(line["collisions"] for line in lines),
        truncated_images=0 if divergence else int(last["truncated_images"]),
        seconds=last["seconds"],
    )
