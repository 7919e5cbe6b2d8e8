"""Training curves of a sweep: a line for each run, a colour for each variant."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import LineStyleType

from yolojax.studies.sweep_folder import Run
from yolojax.studies.tables import by_variant

# The box term is left out: different losses are on different scales.
_PANELS = {
    "AP": "AP, held out",
    "AP50": "AP50, held out",
    "positive_iou": "Mean IoU of positives, training",
    "objectness": "Objectness term, training",
}
_DASHES: tuple[LineStyleType, ...] = ("-", "--", ":", "-.")
_COLOURS = 10


def draw_curves(runs: Sequence[Run]) -> Figure:
    figure = Figure(figsize=(11, 7), layout="constrained")
    panels = dict(zip(_PANELS, figure.subplots(2, 2, sharex=True).flat, strict=True))
    legend = []
    for index, (variant, own) in enumerate(by_variant(runs).items()):
        colour, dashes = f"C{index % _COLOURS}", _DASHES[index // _COLOURS % len(_DASHES)]
        legend.append(Line2D([], [], color=colour, linestyle=dashes, label=variant))
        for lines in (run.folder.metrics() for run in own):
            for name, panel in panels.items():
                logged = [line for line in lines if line.get(name) is not None]
                panel.plot(
                    [line["step"] for line in logged],
                    [line[name] for line in logged],
                    color=colour,
                    linestyle=dashes,
                    linewidth=1,
                    marker="." if name.startswith("AP") else "",
                    alpha=0.8,
                )
    for name, panel in panels.items():
        panel.set(title=_PANELS[name], xlabel="Step")
        panel.grid(alpha=0.3)
    panels["objectness"].set_yscale("log")
    for label in figure.legend(handles=legend, loc="outside right upper").get_texts():
        label.set_parse_math(False)
    return figure
