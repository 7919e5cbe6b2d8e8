"""What the folders that yolojax writes have in common: a format version, a lock, whole writes."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from io import BufferedWriter
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from PIL import Image

from yolojax.errors import InputError

FORMAT_VERSION = 5

Record = dict[str, Any]
Migrations = Mapping[int, Callable[[Record], Record]]
"""From a format to what turns its record into the next format's, where the two differ."""


def cannot_write(path: Path, error: Exception) -> InputError:
    # TensorStore wraps the system's words in a long path, and follows them with its source lines.
    reason = getattr(error, "strerror", None) or str(error).partition(" [")[0].split(": ")[-1]
    return InputError(
        f"Cannot write {path}: {reason}. If the disk is full, free some space and repeat the "
        "command; otherwise use another --out."
    )


@contextmanager
def writing(file: Path) -> Iterator[BufferedWriter]:
    """Replace a file whole: an interruption leaves the old content or the new, never a part."""
    partial = file.with_name(f".{file.name}.partial")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as stream:
            yield stream
        partial.replace(file)
    except OSError as error:
        raise cannot_write(file, error) from None


@contextmanager
def appending(file: Path) -> Iterator[BufferedWriter]:
    try:
        with file.open("ab") as stream:
            yield stream
    except OSError as error:
        raise cannot_write(file, error) from None


def write_text(file: Path, text: str) -> None:
    with writing(file) as stream:
        stream.write(text.encode())
        stream.flush()
        os.fsync(stream)  # Otherwise a power cut can leave the new name on an empty file.


def write_image(file: Path, image: Image.Image) -> None:
    with writing(file) as stream:
        kind = Image.registered_extensions()[file.suffix.lower()]
        image.save(stream, kind, **({"quality": 92} if kind in ("JPEG", "WEBP") else {}))


def write_record(file: Path, record: Record) -> None:
    write_text(file, json.dumps({"format": FORMAT_VERSION, **record}, indent=2) + "\n")


def read_record(file: Path, migrations: Migrations | None = None) -> Record:
    """The record as the current format has it. The file stays as it is."""
    try:
        record = json.loads(file.read_bytes())
        version = record.pop("format")
    except OSError, ValueError, KeyError, TypeError, AttributeError:
        raise InputError(
            f"{file} is missing, damaged or not from yolojax. Restore it, or use another --out."
        ) from None
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{file} has format {version}, and this yolojax reads up to format {FORMAT_VERSION}. "
            "Upgrade yolojax."
        )
    for older, migrate in sorted((migrations or {}).items()):
        record = migrate(record) if version <= older else record
    return record


def refuse_foreign(marker: Path, outputs: Iterable[Path]) -> None:
    """Outputs that lie in a folder without its `marker` file are someone else's."""
    if marker.parent.is_file():
        raise InputError(f"{marker.parent} is a file. Name a folder with --out.")
    if not marker.exists() and (taken := [output.name for output in outputs if output.exists()]):
        raise InputError(
            f"{marker.parent} already holds {', '.join(taken)} but no {marker.name}, so writing "
            "there could destroy other work. Use another --out."
        )


def require_replaceable(record_file: Path, outputs: Iterable[Path]) -> None:
    """Only what this yolojax or an older one wrote may be written over."""
    refuse_foreign(record_file, outputs)
    if record_file.exists():
        read_record(record_file)


@contextmanager
def exclusive(folder: Path, patience_seconds: float = 1) -> Iterator[None]:
    """Create a folder and hold it against other processes. The default wait outlasts `is_held`."""
    lock = FileLock(folder / ".lock", timeout=patience_seconds)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another yolojax process is writing to {folder}. Wait for it, or use another --out."
        ) from None
    except OSError as error:
        raise cannot_write(folder, error) from None
    try:
        yield
    finally:
        lock.release()


def is_held(folder: Path) -> bool:
    """Whether a live process is inside `exclusive`. Unlike a FileLock, this writes nothing."""
    import fcntl  # Not on Windows.

    try:
        with (folder / ".lock").open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
