"""The report's figures of scores. Variants keep the colours that they have in the curves."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from yolojax import figures
from yolojax.metrics.scoring import Rules
from yolojax.studies.comparison import Comparison, gaps
from yolojax.studies.statistics import LEVEL, Interval

ByVariant = Mapping[str, Mapping[str, float]]


def draw_intervals(comparison: Comparison, over_images: Mapping[str, Interval]) -> Figure:
    names = list(comparison.pairs)
    figure, ((panel,),) = figures.grid(1, 1, (7, 1.2 + 0.45 * len(names)))
    for row, name in enumerate(names):
        if (difference := comparison.differences.get(name)) is None:
            continue
        each = gaps(comparison.pairs[name], comparison.score)
        panel.plot(each, [row] * len(each), "|", color="C1", markersize=9, label="One seed")
        panel.plot(difference.mean, row, "ko", label="Mean")
        for interval, offset, colour, over in (
            (difference.interval, 0, "black", "seeds"),
            (over_images.get(name), 0.22, "C0", "images"),
        ):
            if interval:
                panel.plot(
                    interval, [row + offset] * 2, color=colour, label=f"{LEVEL:.0%} over {over}"
                )
    panel.axvline(0, color="grey", linewidth=0.8)
    _name_rows(panel, names)
    panel.set_xlabel(f"{comparison.score} less that of {comparison.baseline}", parse_math=False)
    if once := {line.get_label(): line for line in panel.get_legend_handles_labels()[0]}:
        figure.legend(
            handles=list(once.values()), loc="outside upper right", ncols=4, frameon=False
        )
    return figure


def draw_thresholds(
    means: ByVariant, paired_gaps: ByVariant, published: Mapping[str, Sequence[float]]
) -> Figure:
    """Gaps are too small to see on the scores' own scale, so they get a panel too."""
    figure, (panels,) = figures.grid(1, 2, (4.6, 3.4))
    titles = "AP", "Gap from the baseline, over shared seeds"
    for panel, curves, title in zip(panels, (means, paired_gaps), titles, strict=True):
        for number, name in enumerate(means):
            own = curves.get(name, {})
            panel.plot(
                list(map(float, own)), list(own.values()), marker=".", **figures.line_style(number)
            )
        panel.set(xlabel="Overlap threshold", title=title)
        panel.grid(alpha=0.3)
    for number, name in enumerate(means):
        if name in published:
            style = figures.dot_style(number) | {"markersize": 7, "fillstyle": "none"}
            panels[0].plot(Rules().thresholds, published[name], label="Published", **style)
            panels[0].legend(handles=panels[0].lines[-1:], frameon=False)
    panels[1].axhline(0, color="grey", linewidth=0.8)
    figures.add_legend(figure, list(means))
    return figure


def draw_groups(means: ByVariant) -> Figure:
    """A row for each class or size, and a dot for each variant."""
    groups = list(dict.fromkeys(group for own in means.values() for group in own))
    figure, ((panel,),) = figures.grid(1, 1, (7, max(0.8 + 0.35 * len(groups), 0.25 * len(means))))
    for number, own in enumerate(means.values()):
        rows = np.array(list(map(groups.index, own))) + 0.6 * ((number + 0.5) / len(means) - 0.5)
        panel.plot(list(own.values()), rows, **figures.dot_style(number))
    _name_rows(panel, groups)
    panel.set_xlabel("AP")
    figures.add_legend(figure, list(means), figures.dot_style)
    return figure


def _name_rows(panel: Axes, names: list[str]) -> None:
    panel.set_yticks(range(len(names)), list(map(figures.legible, names)), parse_math=False)
    panel.set_ylim(len(names) - 0.4, -0.6)
    panel.grid(axis="x", alpha=0.3)
