"""Digests of the files that a run's settings name, so that a changed one is never mixed in."""

import functools
import hashlib
from pathlib import Path

from yolojax.config import ModelConfig
from yolojax.errors import InputError
from yolojax.models.darknet.cfg import read_cfg
from yolojax.models.pretrained_files import locate, timm_config
from yolojax.text_files import read_bytes


def file_digests(config: ModelConfig, loss_fingerprint: str) -> dict[str, str]:
    """By the name of the setting."""
    digests = {"loss": loss_fingerprint} if loss_fingerprint else {}
    if config.cfg:
        digests["model.cfg"] = hashlib.sha256(read_cfg(config.cfg).encode()).hexdigest()
    if config.pretrained:
        path = locate(config.pretrained)
        # A finished run never changes, and its result tells it from any other.
        weights = path / "result.json" if path.is_dir() else path
        if not weights.exists():
            raise InputError(f"{path} is not a finished run. Name one, or a file of weights.")
        digests["model.pretrained"] = "+".join(
            _digest(file, file.stat().st_ctime_ns)
            for file in (weights, timm_config(weights))
            if file
        )
    return digests


@functools.cache
def _digest(file: Path, changed: int) -> str:
    """A sweep asks once for each of its runs."""
    return hashlib.sha256(read_bytes(file)).hexdigest()
