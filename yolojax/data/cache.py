"""What a slow pass over a large dataset found, kept in the user's cache folder."""

import contextlib
import hashlib
import os
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import platformdirs
from rich import progress
from rich.console import Console

LARGE = 1000
"""Fewer images than this are quick to check again."""

Stamp = tuple[int, int, int]

_VERSION = 2
_CLOCK_TICK_NS = 2 * 10**9  # The coarsest in use, FAT's.


def stamp(file: str) -> Stamp | None:
    """Changes whenever the file does; None while a change could still fall in the same tick."""
    try:
        status = os.stat(file)  # noqa: PTH116 - A Path costs more than this.
    except OSError:
        return None  # Reading the file will say why.
    if time.time_ns() - status.st_mtime_ns < _CLOCK_TICK_NS:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _file(key: str) -> Path:
    import cv2  # Slow to import. What one version decodes, another may not.

    name = hashlib.sha256(f"{_VERSION} {cv2.__version__} {key!r}".encode()).hexdigest()
    return platformdirs.user_cache_path("yolojax") / "datasets" / name


def recall(key: str, kind: Any) -> Any:
    try:
        return msgspec.msgpack.decode(_file(key).read_bytes(), type=kind)
    except OSError, msgspec.DecodeError:
        return None


def remember(key: str, value: Any) -> None:
    """A cache that cannot be written only costs time."""
    file = _file(key)
    with contextlib.suppress(OSError, UnicodeEncodeError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as partial:
            partial.write(msgspec.msgpack.encode(value))
        Path(partial.name).replace(file)


def with_progress[Item](items: Iterable[Item], count: int) -> Iterable[Item]:
    """Shows a bar on a terminal, while a large set of images is checked."""
    console = Console(stderr=True)
    if count < LARGE or not console.is_terminal:
        return items
    return progress.track(items, "Checking images, once", count, console=console, transient=True)
