"""`yolojax simulate`"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from yolojax import process
from yolojax.cli import console
from yolojax.loss_names import ORIGINAL

_SHOWN_STEPS = (50, 100, 160, 200)


@dataclass(frozen=True, kw_only=True)
class Simulate:
    """Run the DIoU paper's regression experiment, which moves boxes with no network."""

    losses: tuple[str, ...] = ORIGINAL
    """Shipped names, or FILE.py:FUNCTION."""
    gradients: Literal["exact", "published"] = "exact"
    """Each loss's own gradient, or the hand-written directions behind the paper's figure."""
    centres: int = 5000
    """Starting points, with 343 cases each."""
    out: Path | None = None
    """The folder for the figures. Unset: runs/simulate-GRADIENTS."""
    json: bool = False
    """Print each loss's 200 error totals as one JSON object."""

    def execute(self) -> int:
        process.tune_for_jax()
        from yolojax.lab.probe import losses_by_title
        from yolojax.lab.simulation import CASES_PER_CENTRE, simulate
        from yolojax.lab.simulation_folder import SimulationFolder

        folder = SimulationFolder(self.out or Path(f"runs/simulate-{self.gradients}"))
        losses = list(losses_by_title(self.losses).values())
        with console.counting("simulating", len(losses)) as on_progress:
            outcomes = simulate(
                losses, gradients=self.gradients, centres=self.centres, on_progress=on_progress
            )
        errors = {name: outcome.errors.tolist() for name, outcome in outcomes.items()}
        if self.json:
            print(msgspec.json.encode(errors).decode())  # It writes NaN as null.
        else:
            _show(errors)
            cases = f"{self.centres * CASES_PER_CENTRE:,} cases"
            print(f"Error in millions, of {cases}, with {self.gradients} gradients")
        diverged = {
            name: outcome.diverged for name, outcome in outcomes.items() if outcome.diverged
        }
        for name, count in diverged.items():
            console.say(f"{name}: {count:,} cases did not stay finite. check-loss may show why.")
        folder.write(losses, self.gradients, outcomes)
        console.say(f"Drew the curves, maps and trajectories in {folder.path}")
        return 1 if diverged else 0


def _show(errors: dict[str, list[float]]) -> None:
    def cell(total: float) -> str:
        return f"{total / 1e6:#.3g}" if math.isfinite(total) else "diverged"

    rows = [[name, *(cell(own[step - 1]) for step in _SHOWN_STEPS)] for name, own in errors.items()]
    console.show_table(["Loss", *(f"Step {step}" for step in _SHOWN_STEPS)], rows)
