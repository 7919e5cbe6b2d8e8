"""Several processes that train one model. Each must make these calls in the same order."""

import hashlib
import itertools
import json
import signal
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jaxtyping import PyTree

from yolojax.errors import InputError
from yolojax.interruptions import handling

SILENCE_SECONDS = 30
"""A process that the others have not heard from for so long is lost, and they end too."""

_POLL_EVERY = 10


def join(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Call before JAX first uses a device. Slurm, Open MPI and TPU pods supply what is None."""
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    is_given = None not in (coordinator, processes, process_id)
    try:
        # Python's handlers would not run while this waits for the others.
        with handling(signal.SIGINT, signal.SIG_DFL), handling(signal.SIGTERM, signal.SIG_DFL):
            jax.distributed.initialize(
                coordinator,
                processes,
                process_id,
                cluster_detection_method="deactivate" if is_given else None,
                heartbeat_timeout_seconds=SILENCE_SECONDS,
            )
    except ValueError as error:
        raise InputError(
            f"Cannot join the other processes: {error} Outside Slurm, Open MPI or a TPU pod, "
            "give --coordinator, --processes and --process-id."
        ) from None


def is_leader() -> bool:
    """Only the first process reads and writes the run's folder."""
    return jax.process_index() == 0


def gather(value: Any) -> list[Any]:
    """Every process's JSON value."""
    if jax.process_count() == 1:
        return [value]
    text = json.dumps(value).encode()
    longest = multihost_utils.process_allgather(np.int32(len(text))).max()
    padded = np.frombuffer(text.ljust(1 << int(longest).bit_length()), np.uint8)  # Few shapes.
    return [json.loads(row.tobytes()) for row in multihost_utils.process_allgather(padded)]


def by_leader(work: Callable[[], Any]) -> Any:
    """Only the leader does it. Every process gets its JSON value, or its refusal."""
    if jax.process_count() == 1:
        return work()
    try:
        own = {"value": work()} if is_leader() else {}
    except InputError as error:
        own = {"refusal": str(error)}
    if "refusal" in (outcome := gather(own)[0]):
        raise InputError(outcome["refusal"])
    return outcome["value"]


def arrays_from_leader(tree: PyTree) -> PyTree:
    return tree if jax.process_count() == 1 else multihost_utils.broadcast_one_to_all(tree)


def require_agreement(facts: Mapping[str, Any]) -> None:
    """Processes that differ would mix their gradients without a sign, or wait for ever."""
    own = {name: hashlib.sha256(repr(fact).encode()).hexdigest() for name, fact in facts.items()}
    first, *others = gather(own)
    for number, other in enumerate(others, start=1):
        if names := sorted({name for name, _ in first.items() ^ other.items()}):
            raise InputError(
                f"Process {number} differs from process 0 in {', '.join(names)}. "
                "Give every process the same settings, files and libraries."
            )


def polling(arrived: Callable[[], int]) -> Callable[[], int]:
    """Tells of a signal to any process, to all at the same call, so that all stop at one step."""
    if jax.process_count() == 1:
        return arrived
    calls = itertools.count()

    def poll() -> int:
        if next(calls) % _POLL_EVERY:  # Asking makes the devices run dry.
            return 0
        return int(multihost_utils.process_allgather(np.int32(arrived())).max())

    return poll
