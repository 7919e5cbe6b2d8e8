"""Running a user's Python file: an experiment or a loss."""

import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from yolojax.config import explain
from yolojax.errors import InputError


def run_file(file: Path) -> dict[str, Any]:
    """Its global names."""
    try:
        with _importing_from(str(file.absolute().parent)):
            return runpy.run_path(str(file))
    except (Exception, SystemExit) as error:
        raise InputError(describe(error, str(file))) from error


def describe(error: BaseException, file: str) -> str:
    """One line, which starts with the last place in `file` that the error passed."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == file]
    place = f"{file}, line {lines[-1]}" if lines else file
    if isinstance(error, ValidationError):
        return f"{place}: {explain(error)}"
    if isinstance(error, InputError):
        return f"{place}: {error}"
    return f"{place}: {type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


@contextmanager
def _importing_from(folder: str) -> Iterator[None]:
    """Modules beside the file can be imported, and are then forgotten.

    So an edited helper is read again, and two folders may each have one of the same name.
    """
    before, caches_nothing = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, folder)
    sys.dont_write_bytecode = True
    PathFinder.invalidate_caches()
    try:
        yield
    finally:
        new = set(sys.modules) - before
        own = {name for name in new if "." not in name and _lies_in(name, folder)}
        for name in (name for name in new if name.partition(".")[0] in own):
            del sys.modules[name]
        sys.path.remove(folder)
        sys.dont_write_bytecode = caches_nothing


def _lies_in(name: str, folder: str) -> bool:
    found = PathFinder.find_spec(name, [folder])
    return found is not None and found.origin == getattr(sys.modules[name], "__file__", None)
