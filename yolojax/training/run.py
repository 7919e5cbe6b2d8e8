"""One run's course: its steps, log lines, evaluations and checkpoints."""

import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

import jax

from yolojax.config import Config
from yolojax.data.batches import prefetch
from yolojax.data.records import Dataset
from yolojax.errors import InputError
from yolojax.interruptions import Interrupted
from yolojax.losses.loading import PairLoss
from yolojax.metrics.scored import Scored, write_scored
from yolojax.metrics.scoring import Rules, evaluate
from yolojax.metrics.tables import ground_truth
from yolojax.process import usable_cores
from yolojax.training import checkpoints, hosts
from yolojax.training.checkpoints import Checkpoint
from yolojax.training.feed import Feed
from yolojax.training.inputs import MicroBatch
from yolojax.training.logbook import Logbook
from yolojax.training.optimizer import rates_at
from yolojax.training.parallel import Layout, parallel_train_step, replicate
from yolojax.training.prediction import predict
from yolojax.training.provenance import software
from yolojax.training.run_folder import Result, RunFolder, saved_steps
from yolojax.training.setup import choose_anchors, make_objective
from yolojax.training.starting_point import StartingPoint
from yolojax.training.state import initial_state
from yolojax.training.summaries import Diverged, Window, summarise
from yolojax.training.together import Turns

ProgressCallback = Callable[[int, dict[str, Any] | None], None]
"""Told the number of steps done, with the line of metrics whenever one is logged."""

_MOST_COMPILING = 4
"""Each compilation of the full network holds a gigabyte or more."""

_ROUND_OFF = ("cores", "devices", "libraries")
"""What a launch records that decides the order of sums."""


class Job(NamedTuple):
    config: Config
    folder: RunFolder
    dataset: Dataset
    loss: PairLoss
    on_progress: ProgressCallback
    weights_of: RunFolder | None = None
    """A run that has ended and differs only in its scoring, which saves this one its training."""
    interruption: Callable[[], int] = lambda: 0
    """Tells of a signal that asks the run to save and stop."""


class Run:
    def __init__(self, job: Job, start: StartingPoint, layout: Layout, feed: Feed) -> None:
        config = job.config
        self.job, self.config, self.dataset, self.folder = job, config, job.dataset, job.folder
        self.layout, self.model, self.feed = layout, start.model, feed
        self.train_step = parallel_train_step(self.model, config.optimizer.name, layout)
        self.rules = Rules(config.protocol, config.measure)
        self.anchors = choose_anchors(config, start, job.dataset.splits[config.train_split])
        objective = make_objective(config, self.anchors, job.loss)
        self.objective = replicate(objective, layout.devices)
        self.state = initial_state(config, self.model, objective.box_term, start.pretrained)
        self.interruption = hosts.polling(job.interruption)

    def complete(self, digests: dict[str, str]) -> Turns:
        self._resume()
        self.saved_step = self.window.step
        if hosts.is_leader():
            self._record_launch(digests)
        self.log = Logbook(self.folder if hosts.is_leader() else None, self.window.first_step)
        divergence = None
        try:
            if self.job.weights_of and not self.saved_step:
                self._score_weights_of(self.job.weights_of)
            else:
                yield from self._train()
        except Diverged as error:
            divergence = error
        if hosts.is_leader():
            self.folder.finish(_result(self.log.lines, self.rules, divergence))

    def _resume(self) -> None:
        def restore() -> list[Any]:
            step, self.state, unlogged = checkpoints.restore(self.folder.checkpoints, self.state)
            return [step, unlogged]

        self.window = Window(*hosts.by_leader(restore))
        state = hosts.arrays_from_leader(self.state) if self.window.step else self.state
        self.state = replicate(state, self.layout.devices)

    def _save(self) -> None:
        step, unlogged = self.window.step, self.window.rows()
        if step > self.saved_step and hosts.is_leader():
            self.log.sync()  # After a power cut, the log must still reach the checkpoint.
            checkpoints.save(self.folder.checkpoints, Checkpoint(step, self.state, unlogged))
        self.saved_step = step

    def _record_launch(self, digests: dict[str, str]) -> None:
        launch = {
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "from_step": self.window.step,
            "devices": [device.device_kind for device in self.layout.devices],
            "cores": len(usable_cores()),
            "deterministic": self.config.runtime.deterministic,
            **software(),
        }
        before = self.folder.record()["launches"][-1] if self.window.step else launch
        if changed := [name for name in _ROUND_OFF if before.get(name) != launch[name]]:
            logging.getLogger(__name__).warning(
                f"{self.folder.path} continues with other {' and '.join(changed)}, so its scores "
                "may differ from an undisturbed run's, much as with another seed."
            )
        self.folder.begin(
            self.config,
            self.dataset,
            digests,
            self.model.architecture,
            self.anchors.tolist(),
            launch,
        )

    def _score_weights_of(self, source: RunFolder) -> None:
        """End as that run did, with its log and weights, but by this one's scoring."""
        if (result := source.result()) is None:
            raise InputError(f"It scores the weights of {source.path}, which has no result.")
        scores = {*result.scores, "truncated_images"}
        lines = [{k: v for k, v in line.items() if k not in scores} for line in source.metrics()]
        if result.non_finite is None:
            if self.config.steps not in saved_steps(source.checkpoints):
                raise InputError(f"It scores the last checkpoint of {source.path}. Restore that.")
            like = jax.device_get(self.state)
            step, state, _ = checkpoints.read(source.checkpoints, self.config.steps, like)
            self.state, self.window = replicate(state, self.layout.devices), Window(step, [])
            lines[-1] |= self._evaluate()
        for line in lines:
            self.log.write(line)
        if result.non_finite:
            raise Diverged(result.step, result.non_finite)
        self._save()

    def _train(self) -> Turns:
        try:
            yield from self._log_windows()
        except Interrupted:
            self._save()
            raise

    def _compile_every_size(self) -> None:
        """Side by side and before the first step, so that no new size holds the devices up."""
        rates = rates_at(self.config.optimizer, 0, self.config.steps)

        def lowered(batch: list[MicroBatch]) -> jax.stages.Lowered:
            self._stop_if_asked()
            return self.train_step.lower(self.state, batch, self.objective, rates)

        batches = self.feed.of_each_shape(self.window.step, self.state.variables)
        threads = min(_MOST_COMPILING, len(usable_cores()))
        for _ in prefetch(jax.stages.Lowered.compile, map(lowered, batches), threads):
            self._stop_if_asked()

    def _log_windows(self) -> Turns:
        config, runtime, window = self.config, self.config.runtime, self.window
        count = min(runtime.evaluations, config.steps)
        evaluations = {config.steps * number // count for number in range(1, count + 1)}
        stops = evaluations | set(range(0, config.steps, runtime.log_every))
        earliest = max(window.step, window.first_step + 1)

        last_save = time.monotonic()
        began = last_save - (self.log.lines[-1]["seconds"] if self.log.lines else 0)
        # With several processes, `pmap`'s lowering may delete the donated state.
        if len(config.training_sizes) > 1 and jax.process_count() == 1:
            self._compile_every_size()
        for stop in sorted(stop for stop in stops if stop >= earliest):
            opened, waited = time.monotonic(), self.feed.seconds_waited
            yield from self._take_steps(stop)
            line = {
                "step": stop,
                "learning_rate": rates_at(config.optimizer, stop - 1, config.steps).learning_rate,
                **summarise(window.rows(), config.batch_size),
            }
            wait = (self.feed.seconds_waited - waited) / (time.monotonic() - opened)
            if stop in evaluations:
                line |= self._evaluate()
            times = {"seconds": round(time.monotonic() - began, 2), "input_wait": round(wait, 3)}
            self.log.write(line | times)
            window.clear()
            self.job.on_progress(stop, line | times)
            if stop == config.steps or time.monotonic() - last_save >= runtime.checkpoint_seconds:
                self._save()
                last_save = time.monotonic()

    def _take_steps(self, stop: int) -> Turns:
        config = self.config
        for step in range(self.window.step, stop):
            yield step
            self._stop_if_asked()
            rates = rates_at(config.optimizer, step, config.steps)
            batch = self.feed.training(step, self.state.variables)
            self.state, metrics = self.train_step(self.state, batch, self.objective, rates)
            self.window.add(metrics)
            self.job.on_progress(step, None)

    def _stop_if_asked(self) -> None:
        if number := self.interruption():
            raise Interrupted(number)

    def _evaluate(self) -> dict[str, Any]:
        examples, step = self.dataset.splits[self.config.eval_split], self.window.step
        found = predict(
            self.model,
            self.state.averaged,
            self.anchors,
            [example.picture for example in examples],
            self.config,
            self.layout.devices,
            self.config.images_per_device(len(self.layout.devices)),
            on_progress=lambda images: self._stop_if_asked(),
            batches=self.feed.scored(self.state.averaged),
        )
        if not found.is_finite:
            raise Diverged(step, "predictions")
        truths = ground_truth(examples)
        if step == self.config.steps and hosts.is_leader():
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
