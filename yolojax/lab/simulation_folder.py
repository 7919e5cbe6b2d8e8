"""What `simulate` leaves on disk. A later simulation replaces it."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from yolojax import figures, storage
from yolojax.lab.descent import Gradients
from yolojax.lab.simulation import Outcome
from yolojax.lab.simulation_plots import draw_errors, draw_final_errors
from yolojax.lab.trajectories import draw_stills, follow, save_animation
from yolojax.losses.loading import PairLoss

_PICTURES = ("errors.png", "final_errors.png", "trajectories.png", "trajectories.gif")


class SimulationFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.record_file = path, path / "simulation.json"
        self.pictures = [path / name for name in _PICTURES]
        storage.require_replaceable(self.record_file, self.pictures)

    def write(
        self, losses: Sequence[PairLoss], gradients: Gradients, outcomes: Mapping[str, Outcome]
    ) -> None:
        record = {
            name: {
                "errors": [total if math.isfinite(total) else None for total in outcome.errors],
                "centres": len(outcome.centres),
                "diverged": outcome.diverged,
            }
            for name, outcome in outcomes.items()
        }
        paths, (*stills, animation) = follow(losses, gradients), self.pictures
        drawn = draw_errors(outcomes), draw_final_errors(outcomes), draw_stills(paths)
        with storage.exclusive(self.path):
            storage.write_record(self.record_file, {"gradients": gradients, "losses": record})
            for figure, file in zip(drawn, stills, strict=True):
                figure.suptitle(f"With {gradients} gradients")
                figures.save(figure, file)
            save_animation(paths, animation)
