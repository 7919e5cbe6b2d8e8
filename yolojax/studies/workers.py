"""Worker processes. Each trains one team of runs after another, and so compiles only once."""

import logging
import multiprocessing
import os
import pickle
import signal
import threading
import traceback
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import NamedTuple

from yolojax import interruptions, process
from yolojax.data.records import Dataset
from yolojax.errors import InputError
from yolojax.studies.hardware import Share
from yolojax.studies.parcels import pack
from yolojax.studies.plan import PlannedRun
from yolojax.studies.teams import Team, form_teams
from yolojax.training.run_folder import RunFolder
from yolojax.training.starting_files import file_digests
from yolojax.training.together import Turns, take_turns


class Advanced(NamedTuple):
    run: PlannedRun
    step: int


class Ended(NamedTuple):
    run: PlannedRun
    error: str | None
    """Why it stopped without a result."""


class _Order(NamedTuple):
    """A planned run, as it is sent to a worker."""

    packed_config: bytes
    dataset: Dataset
    digests: dict[str, str]
    folder: str
    weights_of: str | None


def run_all(
    runs: Sequence[PlannedRun], out: Path, shares: Sequence[Share]
) -> Generator[Advanced | Ended]:
    """Train every run, yielding news as it comes. One run's failure does not stop the others.

    However it is left, the workers first save and end. SIGTERM to any of them stops all.
    """
    waiting = deque(form_teams(runs, len(shares)))
    busy: dict[Connection, _Worker] = {}

    def give_work(worker: _Worker) -> None:
        if waiting:
            busy[worker.start(waiting.popleft())] = worker

    workers: list[_Worker] = []
    with interruptions.unwinding_on_sigterm(), ExitStack() as leaving:
        leaving.callback(_stop, workers)
        workers.extend(_Worker(share, out) for share in shares[: len(waiting)])
        for worker in workers:
            give_work(worker)
        while busy:
            for pipe in busy.keys() & wait(list(busy)):
                news = busy[pipe].receive()
                if not busy[pipe].under_way:
                    give_work(busy.pop(pipe))
                yield from news


def _stop(workers: Sequence["_Worker"]) -> None:
    """A second Ctrl-C does not wait for the checkpoints."""
    try:
        with interruptions.handling(signal.SIGTERM, signal.SIG_IGN):
            for worker in workers:
                worker.process.terminate()
            for worker in workers:
                worker.hear_out()
    finally:
        for worker in workers:
            worker.process.kill()
            worker.process.join()


class _Worker:
    def __init__(self, share: Share, out: Path) -> None:
        self._share, self._out = share, out
        self.under_way: dict[str, PlannedRun] = {}
        self._spawn()

    def _spawn(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(far_end, self._share, self._out))
        with interruptions.shielding_children():
            self.process.start()
        far_end.close()

    def start(self, team: Team) -> Connection:
        if not self.process.is_alive():
            self._spawn()
        self.under_way = {run.folder: run for run in team}
        orders = (
            _Order(pack(r.config), r.dataset, r.digests, r.folder, r.weights_of) for r in team
        )
        with suppress(ConnectionError):  # `receive` tells of its death.
            self._pipe.send(list(orders))
        return self._pipe

    def receive(self) -> list[Advanced | Ended]:
        try:
            with interruptions.postponed():  # Half a message would be all that `hear_out` found.
                folder, news = self._pipe.recv()
        except EOFError, ConnectionError:
            self.process.join()
            if self.process.exitcode == -signal.SIGTERM:
                raise interruptions.Interrupted(signal.SIGTERM) from None
            death = (
                f"The worker died with exit code {self.process.exitcode}. "
                "If memory ran out, lower --workers or raise --micro-batches."
            )
            return [Ended(self.under_way.pop(folder), death) for folder in list(self.under_way)]
        if isinstance(news, int):
            return [Advanced(self.under_way[folder], news)]
        return [Ended(self.under_way.pop(folder), news)]

    def hear_out(self) -> None:
        """Until it ends, which it could not do with its pipe full."""
        with suppress(EOFError, ConnectionError):
            while True:
                folder, news = self._pipe.recv()
                if isinstance(news, str):  # Such as a checkpoint that could not be saved.
                    logging.getLogger(__name__).error(f"{self.under_way[folder].name}: {news}")


def _serve(pipe: Connection, share: Share, out: Path) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Whatever the parent does with it.
    os.environ.update(share.environment)
    process.pin_to(share.cores)
    process.tune_for_jax()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    while True:
        _train_team(pipe.recv(), out, pipe)


def _train_team(orders: list[_Order], out: Path, pipe: Connection) -> None:
    """Sends a run's folder with each step count, and then with None or with what went wrong."""
    from yolojax.losses.own import usable_loss
    from yolojax.training.feed import Feeds
    from yolojax.training.loop import turns
    from yolojax.training.run import Job

    def carry_out(order: _Order) -> Turns:
        config = pickle.loads(order.packed_config)
        loss = usable_loss(config.loss, may_be_edited=False)
        for name, _ in file_digests(config.model, loss.fingerprint).items() - order.digests.items():
            raise InputError(f"The {name} has changed since the sweep began. Restore it.")
        job = Job(
            config,
            RunFolder(out / order.folder),
            order.dataset,
            loss,
            on_progress=lambda step, line: pipe.send((order.folder, step)),
            weights_of=RunFolder(out / order.weights_of) if order.weights_of else None,
            interruption=arrived,
        )
        yield from turns(job, feeds)

    trained = [order for order in orders if not order.weights_of]
    with interruptions.postponed() as arrived, closing(Feeds()) as feeds:
        for phase in (trained, [order for order in orders if order.weights_of]):
            for folder, error in take_turns({order.folder: carry_out(order) for order in phase}):
                pipe.send((folder, error and explain(error)))


def explain(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    return "".join(traceback.format_exception(error))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
