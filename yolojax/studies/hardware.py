"""Share this machine's cores and accelerators among a sweep's workers."""

import math
import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import psutil

from yolojax.config import Config
from yolojax.interruptions import shielding_children
from yolojax.process import deterministic_environment, usable_cores

# A step on fewer pixels, counted at full width, is less work for a GPU than for the host.
_SMALL_STEP = 416**2
_CORES_FOR_A_SMALL_RUN = 2  # One dispatches, and one loads.
_MOST_ON_A_GPU = 8


class Machine(NamedTuple):
    platform: str
    devices: int
    cores: list[int]
    free_bytes: int
    shareable_bytes: int = 0
    """The memory that JAX would take of each GPU, if that admits several processes."""


class Share(NamedTuple):
    """One worker's part of the machine."""

    cores: list[int]
    devices: int
    environment: dict[str, str]


def _ask_jax() -> tuple[str, int, int]:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    memory = min((each.memory_stats() or {}).get("bytes_limit", 0) for each in jax.local_devices())
    return jax.default_backend(), jax.local_device_count(), memory


def _ask(pool: ProcessPoolExecutor) -> Future[tuple[str, int, int]]:
    with shielding_children():
        return pool.submit(_ask_jax)


def this_machine() -> Machine:
    # JAX keeps hold of any accelerator that it has seen, so short-lived processes do the asking.
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as first, ProcessPoolExecutor(1, spawn) as second:
        platform, devices, memory = _ask(first).result()
        # A GPU in exclusive mode refuses a second process, or stays hidden from it.
        again = _ask(second) if platform == "gpu" else None
        is_open = again and not again.exception() and again.result()[:2] == (platform, devices)
    free = psutil.virtual_memory().available
    return Machine(platform, devices, usable_cores(), free, memory if is_open else 0)


def share_out(
    machine: Machine,
    configs: Sequence[Config],
    workers: int | None,
    cores_before: int | None = None,
) -> list[Share]:
    """By default one worker for each core that memory allows; for a GPU one, or several if small.

    A small model trains faster as one run on each core than as one run on all of them. A TPU
    host's chips belong to one process, so its runs take turns.

    On the CPU the number of cores decides the order of sums. So all workers get as many, and an
    interrupted sweep's get `cores_before`.
    """
    fitting = max(1, machine.free_bytes // max(map(_peak_bytes, configs)))
    if machine.platform == "cpu":
        count = min(workers or fitting, len(machine.cores), len(configs))
        each = min(cores_before or len(machine.cores) // count, len(machine.cores))
        firsts = range(0, len(machine.cores) - each + 1, each)[:count]
        return [Share(machine.cores[first:][:each], machine.devices, {}) for first in firsts]
    if machine.platform != "gpu":
        return [Share(machine.cores, machine.devices, {})]

    room = max(1, min(_room_on_a_gpu(machine, configs), fitting // machine.devices))
    count = min(workers or len(configs), room * machine.devices, len(configs))
    cores = [part.tolist() or machine.cores for part in np.array_split(machine.cores, count)]
    each = math.gcd(max(1, machine.devices // count), *(c.micro_batch_size for c in configs))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else [str(index) for index in range(machine.devices)]
    common = deterministic_environment() if any(c.runtime.deterministic for c in configs) else {}
    if count > machine.devices:  # Each would otherwise reserve most of its GPU's memory.
        common |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    owned = (",".join(names[index * each % machine.devices :][:each]) for index in range(count))
    return [
        Share(own, each, common | {"CUDA_VISIBLE_DEVICES": gpus})
        for own, gpus in zip(cores, owned, strict=True)
    ]


def _room_on_a_gpu(machine: Machine, configs: Sequence[Config]) -> int:
    if any(_pixels(config) * _width(config) ** 2 > _SMALL_STEP for config in configs):
        return 1
    return min(
        _MOST_ON_A_GPU,
        len(machine.cores) // (_CORES_FOR_A_SMALL_RUN * machine.devices),
        machine.shareable_bytes // max(map(_peak_bytes, configs)),
    )


def _pixels(config: Config) -> int:
    return config.micro_batch_size * max(config.training_sizes) ** 2


def _width(config: Config) -> float:
    model = config.model
    return max(model.width, 1) if model.pretrained or model.cfg else model.width


def _peak_bytes(config: Config) -> int:
    """A generous guess at a worker's memory: the process, activations and copies of weights."""
    return round(2e9 + 6000 * _pixels(config) * _width(config) + 3e9 * _width(config) ** 2)
