"""Worker processes. Each trains one run after another, and so compiles only once."""

import multiprocessing
import os
import pickle
import threading
import traceback
from collections import deque
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import NamedTuple

from yolojax import process
from yolojax.errors import InputError
from yolojax.studies.hardware import Share
from yolojax.studies.parcels import pack
from yolojax.studies.plan import PlannedRun
from yolojax.training.starting_files import file_digests


class Advanced(NamedTuple):
    run: PlannedRun
    step: int


class Ended(NamedTuple):
    run: PlannedRun
    error: str | None
    """Why it stopped without a result."""


def run_all(
    runs: Sequence[PlannedRun], out: Path, shares: Sequence[Share]
) -> Iterator[Advanced | Ended]:
    """Train every run, yielding news as it comes. One run's failure does not stop the others."""
    waiting = deque(runs)
    workers = [_Worker(share, out) for share in shares]
    busy: dict[Connection, tuple[_Worker, PlannedRun]] = {}

    def give_work(worker: _Worker) -> None:
        if waiting:
            run = waiting.popleft()
            busy[worker.start(run)] = worker, run

    try:
        for worker in workers:
            give_work(worker)
        while busy:
            for pipe in busy.keys() & wait(list(busy)):
                worker, run = busy[pipe]
                news = worker.receive()
                if isinstance(news, int):
                    yield Advanced(run, news)
                    continue
                del busy[pipe]
                give_work(worker)
                yield Ended(run, news)
    finally:
        for worker in workers:
            worker.stop()


class _Worker:
    def __init__(self, share: Share, out: Path) -> None:
        self._share, self._out = share, out
        self._spawn()

    def _spawn(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, self._share, self._out))
        with process.shielding_children():
            self._process.start()
        far_end.close()

    def start(self, run: PlannedRun) -> Connection:
        if not self._process.is_alive():
            self._spawn()
        self._pipe.send((pack(run.config), run.dataset, run.digests, run.folder))
        return self._pipe

    def receive(self) -> int | str | None:
        """A step count while the run lasts; then None, or what went wrong."""
        try:
            return self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            return (
                f"The worker died with exit code {self._process.exitcode}. "
                "If memory ran out, lower --workers or raise --micro-batches."
            )

    def stop(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(pipe: Connection, share: Share, out: Path) -> None:
    os.environ.update(share.environment)
    process.pin_to(share.cores)
    process.tune_for_jax()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    from yolojax.losses.own import usable_loss
    from yolojax.training.loop import train

    while True:
        pickled, dataset, digests, folder = pipe.recv()
        try:
            config = pickle.loads(pickled)
            loss = usable_loss(config.loss, may_be_edited=False)
            for name, _ in file_digests(config.model, loss.fingerprint).items() - digests.items():
                raise InputError(f"The {name} has changed since the sweep began. Restore it.")
            train(
                config,
                out / folder,
                dataset=dataset,
                loss=loss,
                on_progress=lambda step, line: pipe.send(step),
            )
            pipe.send(None)
        except InputError as error:
            pipe.send(str(error))
        except Exception:
            pipe.send(traceback.format_exc())


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
