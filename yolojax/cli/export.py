"""`yolojax export`"""

from dataclasses import dataclass
from pathlib import Path

from yolojax.cli import console
from yolojax.cli.model_flags import ModelFlags


@dataclass(frozen=True, kw_only=True)
class Export(ModelFlags):
    """Write a trained network as Darknet's .weights, .cfg and .names files."""

    out: Path
    """The .weights file; the other two get the same name."""
    size: int | None = None
    """The input side to write into the .cfg. Unset: the network's own."""

    def execute(self) -> int:
        detector = self.load({} if self.size is None else {"size": self.size})
        from yolojax.inference.export import export

        console.say(f"Wrote {', '.join(map(str, export(detector.trained, self.out)))}")
        return 0
