"""The simulation's error curves and its maps of final error."""

from collections.abc import Mapping

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from yolojax import figures
from yolojax.lab.simulation import Outcome

_DECADES = 4


def draw_errors(outcomes: Mapping[str, Outcome]) -> Figure:
    """The paper's plot, and the same on a logarithmic scale."""
    figure, panels = figures.grid(1, 2, (5, 4))
    for panel, scale in zip(panels.flat, ("linear", "log"), strict=True):
        for number, outcome in enumerate(outcomes.values()):
            steps = np.arange(len(outcome.errors)) + 1
            panel.plot(steps, outcome.errors / 1e6, **figures.line_style(number))
        panel.set(xlabel="Step", ylabel="Error of all cases, in millions", yscale=scale)
        panel.grid(alpha=0.3)
    figures.add_legend(figure, [_title(name, outcome) for name, outcome in outcomes.items()])
    return figure


def draw_final_errors(outcomes: Mapping[str, Outcome]) -> Figure:
    """On one scale, so that the maps can be compared."""
    titles = [_title(name, outcome) for name, outcome in outcomes.items()]
    figure, panels = figures.by_name(titles, (3.1, 3.1), subplot_kw={"aspect": "equal"})
    errors = np.concatenate([outcome.final_errors for outcome in outcomes.values()])
    top = errors[np.isfinite(errors)].max(initial=1)
    norm = LogNorm(top / 10**_DECADES, top, clip=True)
    for panel, (_, centres, final, _) in zip(panels, outcomes.values(), strict=True):
        dots = panel.scatter(
            centres[:, 0], centres[:, 1], 5e4 / max(len(final), 200), final, norm=norm, linewidths=0
        )
        panel.set(xlabel="Starting x", ylabel="Starting y")
    figure.colorbar(dots, ax=panels, label="Final error of a centre's cases", extend="min")
    return figure


def _title(name: str, outcome: Outcome) -> str:
    return f"{name}\n{outcome.diverged:,} cases diverged" if outcome.diverged else name
