"""Files that users wrote: labels, lists, names and .cfg files."""

from pathlib import Path

from yolojax.errors import InputError


def read_bytes(file: str | Path) -> bytes:
    try:
        with open(file, "rb", buffering=0) as stream:  # noqa: PTH123 - A Path costs more than this.
            return stream.read()
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}. Check the path.") from None


def read_text(file: str | Path) -> str:
    try:
        return read_bytes(file).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    lines = enumerate(map(str.strip, text.splitlines()), start=1)
    return [(number, line) for number, line in lines if line]
