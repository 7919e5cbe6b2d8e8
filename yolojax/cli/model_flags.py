"""The arguments by which `eval`, `detect` and `export` name a trained network."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tyro

from yolojax import process
from yolojax.cli import console

if TYPE_CHECKING:
    from yolojax.inference import Detector


@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    model: tyro.conf.Positional[Path]
    """A run folder, or a Darknet .weights file."""
    cfg: Path | None = None
    """The .weights file's network. Unset: the .cfg file of the same name."""
    names: Path | None = None
    """Its classes, one on each line. Unset: the .names file of the same name."""

    def load(self, changes: dict[str, Any]) -> Detector:
        process.tune_for_jax()
        from yolojax.inference import load

        detector = load(self.model, cfg=self.cfg, names=self.names, settings=changes)
        for note in detector.trained.notes:
            console.say(note)
        return detector
