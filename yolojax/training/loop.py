"""Train one config into one run folder."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jax

from yolojax import storage
from yolojax.config import Config
from yolojax.data.batches import Batch, TrainingBatches, loader_threads, prefetch
from yolojax.data.fitness import open_for_training
from yolojax.data.records import Dataset
from yolojax.losses.loading import PairLoss
from yolojax.losses.own import usable_loss
from yolojax.metrics.scored import Scored, write_scored
from yolojax.metrics.scoring import Rules, evaluate
from yolojax.metrics.tables import ground_truth
from yolojax.process import usable_cores
from yolojax.training import checkpoints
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

ProgressCallback = Callable[[int, dict[str, Any] | None], None]
"""Told the number of steps done, with the line of metrics whenever one is logged."""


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
    loss, folder = loss or usable_loss(config.loss), RunFolder(Path(out))
    digests = file_digests(config.model, loss.fingerprint)
    layout = plan_layout(config, devices or jax.local_devices())
    with storage.exclusive(folder.path):
        folder.require_same(config, dataset, digests)
        if (result := folder.result()) is None:
            start = start or starting_point(config.model, dataset.classes)
            result = _Run(config, dataset, start, loss, layout, on_progress).complete(
                folder, digests
            )
            folder.finish(result)
    return result


class _Run:
    def __init__(
        self,
        config: Config,
        dataset: Dataset,
        start: StartingPoint,
        loss: PairLoss,
        layout: Layout,
        on_progress: ProgressCallback,
    ) -> None:
        self.config, self.dataset, self.on_progress = config, dataset, on_progress
        self.layout, self.model = layout, start.model
        self.rules = Rules(config.protocol, config.measure)
        self.anchors = choose_anchors(config, start, dataset.splits[config.train_split])
        objective = make_objective(config, self.anchors, loss)
        self.objective = replicate(objective, layout.devices)
        self.state = initial_state(config, self.model, objective.box_term, start.pretrained)

    def complete(self, folder: RunFolder, digests: dict[str, str]) -> Result:
        start, state = checkpoints.restore(folder.checkpoints, self.state)
        self.state = replicate(state, self.layout.devices)
        launch = {
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "from_step": start,
            "devices": [device.device_kind for device in self.layout.devices],
            "cores": len(usable_cores()),
            **software(),
        }
        folder.begin(
            self.config,
            self.dataset,
            digests,
            self.model.architecture,
            self.anchors.tolist(),
            launch,
        )
        with closing(Logbook(folder, start)) as log:
            try:
                self._train_from(start, folder, log)
            except Diverged as divergence:
                return _result(log.lines, self.rules, divergence)
            return _result(log.lines, self.rules, None)

    def _train_from(self, start: int, folder: RunFolder, log: Logbook) -> None:
        steps, runtime = self.config.steps, self.config.runtime
        count = min(runtime.evaluations, steps)
        evaluations = {steps * number // count for number in range(1, count + 1)}
        stops = evaluations | set(range(0, steps, runtime.log_every))
        windows = itertools.pairwise([start, *sorted(stop for stop in stops if stop > start)])

        make_batch = TrainingBatches(self.dataset.splits[self.config.train_split], self.config)
        last_save = time.monotonic()
        began = last_save - (log.lines[-1]["seconds"] if log.lines else 0)
        with closing(
            prefetch(make_batch, range(start, steps), loader_threads(self.config))
        ) as feed:
            for first, stop in windows:
                line = {"step": stop, **self._take_steps(range(first, stop), feed)}
                if stop in evaluations:
                    line |= self._evaluate(stop, folder)
                log.write(line | {"seconds": round(time.monotonic() - began, 2)})
                self.on_progress(stop, line)
                if stop == steps or time.monotonic() - last_save >= runtime.checkpoint_seconds:
                    checkpoints.save(folder.checkpoints, stop, self.state)
                    last_save = time.monotonic()

    def _take_steps(self, steps: range, feed: Iterator[Batch]) -> dict[str, Any]:
        config = self.config
        train_step = parallel_train_step(self.model, config.optimizer.name, self.layout)
        history: list[StepMetrics] = []
        for step in steps:
            rates = rates_at(config.optimizer, step, config.steps)
            self.state, metrics = train_step(self.state, next(feed), self.objective, rates)
            # Waiting for the step before keeps one step queued: the devices never idle, and
            # batches do not pile up in their memory.
            jax.block_until_ready(history[-1:])
            history.append(metrics)
            self.on_progress(step, None)
        summary = summarise(jax.device_get(history), steps, config.batch_size)
        return {"learning_rate": rates.learning_rate, **summary}

    def _evaluate(self, step: int, folder: RunFolder) -> dict[str, Any]:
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
        )
        if not found.is_finite:
            raise Diverged(step, "predictions")
        truths = ground_truth(examples)
        if step == self.config.steps:
            write_scored(folder.scored_file, Scored(found.detections, truths, len(examples)))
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
