"""Where each variant's box loss acted during training."""

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from yolojax import figures
from yolojax.studies.curves import Log, Logs, plot_metric
from yolojax.training.run_folder import RunFolder

_CURVES = {
    "no_overlap": "Share of positives with no overlap",
    "box_gradient_norm": "Box term's gradient norm, at the outputs",
    "anchor_recall": "Anchor recall at IoU 0.5",
    "collision_share": "Share of objects that lost their anchor",
}
_SPREADS = {
    "positives_by_iou": "Share of positives",
    "box_gradient_by_iou": "Share of the box gradient",
}
_COLUMNS = 3
_MOST_MAPS = 30


def write_diagnostics(folder: RunFolder, name: str) -> None:
    figures.save(draw_diagnostics({name: [folder.metrics()]}), folder.diagnostics_file)


def draw_diagnostics(logs: Logs) -> Figure:
    """Six panels for all variants, then a map of each one's IoUs over time."""
    mapped = list(logs)[:_MOST_MAPS]
    figure, panels = figures.grid(2 - (-len(mapped) // _COLUMNS), _COLUMNS, (4.2, 2.9))
    places = iter(panels.flat)
    for name, title in _CURVES.items():
        plot_metric(next(places), logs, name, title)
    for name, title in _SPREADS.items():
        _plot_spread(next(places), logs, name, f"{title}, whole run")
    for variant in mapped:
        _map_over_time(next(places), variant, [line for log in logs[variant] for line in log])
    for unused in places:
        unused.set_axis_off()
    figures.add_legend(figure, list(logs))
    return figure


def _shares(lines: Log, name: str) -> Float[np.ndarray, "lines bins"]:
    return np.array([line[name] for line in lines if line.get(name)])


def _plot_spread(panel: Axes, logs: Logs, name: str, title: str) -> None:
    for number, own in enumerate(logs.values()):
        if len(shares := _shares([line for log in own for line in log], name)):
            edges = np.linspace(0, 1, shares.shape[1] + 1)
            panel.stairs(shares.mean(axis=0), edges, **figures.line_style(number))
    panel.set(title=title, xlabel="IoU with the truth", xlim=(0, 1))
    panel.grid(alpha=0.3)


def _map_over_time(panel: Axes, variant: str, lines: Log) -> None:
    """The mean over the variant's runs, at each logged step."""
    by_step: dict[int, list[list[float]]] = {}
    for line in (line for line in lines if line.get("positives_by_iou")):
        by_step.setdefault(line["step"], []).append(line["positives_by_iou"])
    if steps := sorted(by_step):
        shares = np.array([np.mean(by_step[step], axis=0) for step in steps]).T
        edges = np.linspace(0, 1, len(shares) + 1)
        mesh = panel.pcolormesh([0, *steps], edges, shares, vmin=0, vmax=0.6, cmap="magma_r")
        panel.figure.colorbar(mesh, label="Share", extend="max")
    panel.set(xlabel="Step", ylabel="IoU of positives")
    panel.set_title(variant, parse_math=False)
