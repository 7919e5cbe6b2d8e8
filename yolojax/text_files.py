"""Files that users wrote: labels, lists, names and .cfg files."""

import os
from pathlib import Path

from yolojax import limits
from yolojax.errors import InputError


def read_bytes(file: str | Path, limit: limits.Limit = limits.BINARY_FILE) -> bytes:
    try:
        with open(file, "rb", buffering=0) as stream:  # noqa: PTH123 - A Path costs more than this.
            limit.check(os.fstat(stream.fileno()).st_size, file)
            return stream.read()
    except OSError as error:
        raise _unreadable(file, error) from None


def peek(file: str | Path, count: int = limits.TEXT_FILE.most) -> tuple[bytes, int]:
    """The first bytes and the size, which tell what a file is, however large it is."""
    try:
        with Path(file).open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            return stream.read(min(count, size)), size
    except OSError as error:
        raise _unreadable(file, error) from None


def _unreadable(file: str | Path, error: OSError) -> InputError:
    return InputError(f"{file} cannot be read: {error.strerror}. Check the path.")


def read_text(file: str | Path, limit: limits.Limit = limits.TEXT_FILE) -> str:
    try:
        return read_bytes(file, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    lines = enumerate(map(str.strip, text.splitlines()), start=1)
    return [(number, line) for number, line in lines if line]
