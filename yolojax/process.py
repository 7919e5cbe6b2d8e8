"""Settings of the operating-system process. Only commands and sweep workers change them."""

import ctypes
import gc
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import platformdirs

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # From glibc's malloc.h.

DETERMINISTIC_FLAG = "--xla_gpu_deterministic_ops=true"


def usable_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def pin_to(cores: list[int]) -> None:
    """Call before JAX starts, which sizes its thread pool by the cores it may use."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cores)


@contextmanager
def leaving_accelerators_free() -> Iterator[None]:
    """JAX, if it is first imported inside, stays on the CPU. Later children are not affected."""
    before = os.environ.get("JAX_PLATFORMS")
    os.environ["JAX_PLATFORMS"] = "cpu"
    try:
        yield
    finally:
        del os.environ["JAX_PLATFORMS"]
        os.environ.update({} if before is None else {"JAX_PLATFORMS": before})


def deterministic_environment() -> dict[str, str]:
    """XLA reads its flags once, when it starts."""
    return {"XLA_FLAGS": f"{os.environ.get('XLA_FLAGS', '')} {DETERMINISTIC_FLAG}".strip()}


def collect_less_often() -> None:
    """Importing and tracing make millions of lasting objects, which each collection walks again."""
    gc.set_threshold(20_000)


def _hush_abandoned_writes(unraisable: sys.UnraisableHookArgs) -> None:
    """Once one array of a checkpoint has failed, each of the others would print a traceback."""
    if str(unraisable.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(unraisable)


def tune_for_jax() -> None:
    """Call before JAX is imported, which is when it reads the environment."""
    collect_less_often()
    sys.unraisablehook = _hush_abandoned_writes
    cache = platformdirs.user_cache_path("yolojax") / "compiled"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.5")
    keep_freed_memory()


def keep_freed_memory() -> None:
    """XLA frees its buffers after every step. Keeping them saves faulting each page in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, -1)
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_ARENA_MAX, 1)
