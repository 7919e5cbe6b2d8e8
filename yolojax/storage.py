"""What run folders and sweep folders have in common: a format version, a lock, whole writes."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from yolojax.errors import InputError

FORMAT_VERSION = 1


def write_text(file: Path, text: str) -> None:
    """Replace a file whole: an interruption leaves the old text or the new, never a part."""
    partial = file.with_name(f".{file.name}.partial")
    partial.write_text(text, encoding="utf-8", newline="")
    partial.replace(file)


def write_record(file: Path, record: dict[str, Any]) -> None:
    write_text(file, json.dumps({"format": FORMAT_VERSION, **record}, indent=2) + "\n")


def read_record(file: Path) -> dict[str, Any]:
    try:
        record = json.loads(file.read_bytes())
        version = record.pop("format")
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise InputError(
            f"{file} is missing, damaged or not from yolojax. Restore it, or use another --out."
        ) from None
    if version != FORMAT_VERSION:
        raise InputError(
            f"{file} has format {version}, and this yolojax reads format {FORMAT_VERSION}. "
            "Upgrade yolojax."
        )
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


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Create a folder and hold it against other processes."""
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another yolojax process is writing to {folder}. Wait for it, or use another --out."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Use another --out."
        ) from None
    try:
        yield
    finally:
        lock.release()
