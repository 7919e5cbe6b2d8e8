"""Which code ran, on which libraries."""

import functools
import hashlib
import platform
import re
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).resolve().parents[1]
_LIBRARIES = {
    *("yolojax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy"),
    *("opencv-python-headless", "opencv-python"),
}


@functools.cache
def software() -> dict[str, Any]:
    versions = {
        found.name: found.version
        for name in sorted(_LIBRARIES)
        for found in metadata.distributions(name=name)
    }
    source = hashlib.sha256()
    for file in sorted(_PACKAGE.rglob("*.py")):
        source.update(file.read_bytes())
    return {
        "python": platform.python_version(),
        "libraries": versions,
        "commit": _commit(versions.get("yolojax", "")),
        "source_sha256": source.hexdigest(),
    }


def _commit(version: str) -> str | None:
    """From git in a checkout, else from the installed version; `-dirty` marks edited files."""
    if (_PACKAGE.parent / ".git").exists():
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        try:
            return subprocess.check_output(
                command, cwd=_PACKAGE, text=True, stderr=subprocess.DEVNULL
            ).strip()
        except OSError, subprocess.CalledProcessError:
            return None
    built = re.search(r"\+g([0-9a-f]+)(\.d\d+)?", version)
    return built[1] + ("-dirty" if built[2] else "") if built else None
