"""Running a user's Python file: an experiment or a loss."""

import runpy
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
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
    """Modules beside the file are read from there now, whatever was imported, and then forgotten.

    So an edited helper takes effect, and two folders may each have one of the same name.
    """
    PathFinder.invalidate_caches()
    hidden, caches_nothing = _take_modules(folder), sys.dont_write_bytecode
    sys.path.insert(0, folder)
    sys.dont_write_bytecode = True
    try:
        yield
    finally:
        _take_modules(folder)
        sys.modules.update(hidden)
        sys.path.remove(folder)
        sys.dont_write_bytecode = caches_nothing


def _take_modules(folder: str) -> dict[str, ModuleType]:
    """Remove the user's own modules whose names the folder has; installed ones stay."""
    installed = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    names = {path.name.partition(".")[0] for path in Path(folder).iterdir()} - {
        "yolojax",
        "__main__",
    }

    def is_own(module: ModuleType) -> bool:
        places = [getattr(module, "__file__", None), *getattr(module, "__path__", ())]
        return any(place and not place.startswith(installed) for place in places)

    own = {name for name in names & sys.modules.keys() if is_own(sys.modules[name])}
    return {
        name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in own
    }
