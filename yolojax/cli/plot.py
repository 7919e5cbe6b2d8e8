"""`yolojax plot`"""

from dataclasses import dataclass
from pathlib import Path

from yolojax import process
from yolojax.cli import console
from yolojax.loss_names import ORIGINAL


@dataclass(frozen=True, kw_only=True)
class Plot:
    """Draw box losses' landscapes and gradient fields, and their values in the textbook cases."""

    losses: tuple[str, ...] = ORIGINAL
    """Shipped names, or FILE.py:FUNCTION."""
    out: Path = Path("runs/plot")
    """The folder for losses.landscapes.png and losses.textbook.png."""

    def execute(self) -> int:
        process.tune_for_jax()
        from yolojax import figures
        from yolojax.lab import draw_landscapes, draw_textbook_cases
        from yolojax.lab.probe import losses_by_title

        losses = list(losses_by_title(self.losses).values())
        for name, draw in (("landscapes", draw_landscapes), ("textbook", draw_textbook_cases)):
            figures.save(draw(losses), file := self.out / f"losses.{name}.png")
            console.say(f"Drew {file}")
        return 0
