"""Share this machine's cores and accelerators among a sweep's workers."""

import math
import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import psutil

from yolojax.config import Config
from yolojax.interruptions import shielding_children
from yolojax.process import deterministic_environment, usable_cores


class Machine(NamedTuple):
    platform: str
    devices: int
    cores: list[int]
    free_bytes: int


class Share(NamedTuple):
    """One worker's part of the machine."""

    cores: list[int]
    devices: int
    environment: dict[str, str]


def _ask_jax() -> tuple[str, int]:
    import jax

    return jax.default_backend(), jax.local_device_count()


def this_machine() -> Machine:
    # JAX keeps hold of any accelerator that it has seen, so a short-lived process does the asking.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with shielding_children():
            answer = pool.submit(_ask_jax)
        platform, devices = answer.result()
    return Machine(platform, devices, usable_cores(), psutil.virtual_memory().available)


def share_out(
    machine: Machine,
    configs: Sequence[Config],
    workers: int | None,
    cores_before: int | None = None,
) -> list[Share]:
    """By default one worker for each GPU, or for each core that memory allows.

    A small model trains faster as one run on each core than as one run on all of them. A TPU
    host's chips belong to one process, so its runs take turns.

    On the CPU the number of cores decides the order of sums. So all workers get as many, and an
    interrupted sweep's get `cores_before`.
    """
    if machine.platform == "cpu":
        fitting = max(1, machine.free_bytes // max(map(_peak_bytes, configs)))
        count = min(workers or fitting, len(machine.cores), len(configs))
        each = min(cores_before or len(machine.cores) // count, len(machine.cores))
        firsts = range(0, len(machine.cores) - each + 1, each)[:count]
        return [Share(machine.cores[first:][:each], machine.devices, {}) for first in firsts]
    if machine.platform != "gpu":
        return [Share(machine.cores, machine.devices, {})]

    count = min(workers or machine.devices, machine.devices, len(configs))
    cores = [part.tolist() or machine.cores for part in np.array_split(machine.cores, count)]
    each = math.gcd(machine.devices // count, *(config.micro_batch_size for config in configs))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else [str(index) for index in range(machine.devices)]
    common = deterministic_environment() if any(c.runtime.deterministic for c in configs) else {}
    return [
        Share(own, each, common | {"CUDA_VISIBLE_DEVICES": ",".join(names[index * each :][:each])})
        for index, own in enumerate(cores)
    ]


def _peak_bytes(config: Config) -> int:
    """A generous guess at a CPU worker's memory: the process, activations and copies of weights."""
    side = max(config.training_sizes)
    model = config.model
    width = max(model.width, 1) if model.pretrained or model.cfg else model.width
    return round(2e9 + 6000 * config.micro_batch_size * side**2 * width + 3e9 * width**2)
