"""Training curves of a sweep: a line for each run, a colour for each variant."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from yolojax import figures
from yolojax.studies.sweep_folder import Run
from yolojax.studies.tables import by_variant

Log = Sequence[dict[str, Any]]
Logs = Mapping[str, Sequence[Log]]
"""The lines of metrics of each variant's runs."""

# The box term is left out: different losses are on different scales.
_PANELS = {
    "AP": "AP, held out",
    "AP50": "AP50, held out",
    "positive_iou": "Mean IoU of positives, training",
    "objectness": "Objectness term, training",
}


def logs_of(runs: Sequence[Run]) -> Logs:
    return {name: [run.folder.metrics() for run in own] for name, own in by_variant(runs).items()}


def draw_curves(logs: Logs) -> Figure:
    figure, panels = figures.grid(2, 2, (5, 3.2), sharex=True)
    for panel, (name, title) in zip(panels.flat, _PANELS.items(), strict=True):
        plot_metric(panel, logs, name, title)
    panels[1, 1].set_yscale("log")
    figures.add_legend(figure, list(logs))
    return figure


def plot_metric(panel: Axes, logs: Logs, name: str, title: str) -> None:
    for number, own in enumerate(logs.values()):
        for log in own:
            logged = [line for line in log if line.get(name) is not None]
            panel.plot(
                [line["step"] for line in logged],
                [line[name] for line in logged],
                linewidth=1,
                marker="." if name.startswith("AP") or len(logged) == 1 else "",
                alpha=0.8,
                **figures.line_style(number),
            )
    panel.set(title=title, xlabel="Step")
    panel.grid(alpha=0.3)
