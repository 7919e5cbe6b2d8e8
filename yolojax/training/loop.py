"""Train one config into one run folder."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import cast

import jax

from yolojax import interruptions, storage
from yolojax.config import Config, decisive_settings
from yolojax.data.fitness import open_for_training
from yolojax.data.records import Dataset
from yolojax.losses.loading import PairLoss
from yolojax.losses.own import usable_loss
from yolojax.training import hosts
from yolojax.training.accelerators import explaining_memory, require_determinism
from yolojax.training.feed import Feeds
from yolojax.training.kinship import scoring_settings
from yolojax.training.parallel import plan_layout
from yolojax.training.provenance import software
from yolojax.training.run import Job, ProgressCallback, Run
from yolojax.training.run_folder import Result, RunFolder
from yolojax.training.starting_files import file_digests
from yolojax.training.starting_point import StartingPoint, starting_point
from yolojax.training.together import Turns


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
    """Train on all devices, or continue from where `out` was left, and score the last step.

    `dataset`, `start` and `loss` save reading again the files that `config` names. Ctrl-C and
    SIGTERM take effect once a checkpoint is saved.
    """
    dataset = dataset or open_for_training(config.source, config.eval_split)
    folder, loss = RunFolder(Path(out)), loss or usable_loss(config.loss)
    with interruptions.postponed() as arrived, closing(Feeds()) as feeds:
        job = Job(config, folder, dataset, loss, on_progress, interruption=arrived)
        with closing(turns(job, feeds, start, devices)) as steps:
            deque(steps, maxlen=0)
    return Result(**hosts.by_leader(lambda: asdict(cast(Result, folder.result()))))


def turns(
    job: Job,
    feeds: Feeds,
    start: StartingPoint | None = None,
    devices: Sequence[jax.Device] | None = None,
) -> Turns:
    """`train`, a step at a time."""
    config, dataset = job.config, job.dataset
    digests = file_digests(config.model, job.loss.fingerprint)
    _require_hosts_to_agree(job, digests)
    layout = plan_layout(config, devices or jax.devices())
    require_determinism(config, layout.devices)
    with ExitStack() as held:
        if hosts.by_leader(lambda: held.enter_context(_claimed(job, digests)) is None):
            start = start or starting_point(config.model, dataset.classes)
            with explaining_memory(config, len(layout.devices)):
                feed = feeds.of(config, dataset, start.model, layout)
                yield from Run(job, start, layout, feed).complete(digests)


@contextmanager
def _claimed(job: Job, digests: dict[str, str]) -> Iterator[Result | None]:
    """Hold the folder, if what it has is this run's. Yields any result that is there already."""
    config, folder, dataset = job.config, job.folder, job.dataset
    with storage.exclusive(folder.path):
        folder.require_same(config, dataset, digests)
        if job.weights_of:
            job.weights_of.require_same(config, dataset, digests, scoring_settings(config))
        yield folder.result()


def _require_hosts_to_agree(job: Job, digests: dict[str, str]) -> None:
    runtime, code = job.config.runtime, software()
    others = {
        "runtime.log_every": runtime.log_every,
        "runtime.evaluations": runtime.evaluations,
        "the data": job.dataset.fingerprint,
        "the libraries": (code["libraries"] | {"yolojax": code["source_sha256"]}),
        "the number of devices": jax.local_device_count(),
    }
    hosts.require_agreement(decisive_settings(job.config) | digests | others)
