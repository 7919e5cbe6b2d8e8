"""The pairs of boxes by which papers tell their losses apart, with each loss's value."""

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

from yolojax import figures
from yolojax.lab.probe import Losses, losses_by_title, probe
from yolojax.loss_names import ORIGINAL
from yolojax.losses.contract import Box

_TARGET = (160, 160, 220, 220)

CASES: dict[str, list[Box]] = {
    "Equal IoU, different alignment": [
        (190, 160, 250, 220),
        (180, 175, 240, 235),
        (178, 145, 202, 235),
    ],
    "Disjoint: IoU cannot tell how far": [
        (225, 170, 255, 210),
        (250, 170, 280, 210),
        (245, 235, 275, 275),
    ],
    "Nested: GIoU falls back to IoU": [
        (162, 162, 192, 192),
        (170, 168, 200, 198),
        (175, 175, 205, 205),
    ],
    "Equal centres: DIoU falls back to IoU": [
        (175, 175, 205, 205),
        (170, 178.75, 210, 201.25),
        (182.5, 160, 197.5, 220),
    ],
}
"""Predictions of one target, in pixels. Within a case they all have one IoU."""


def textbook_values(losses: Losses) -> dict[str, Float[np.ndarray, "cases 3"]]:
    predictions = np.array(list(CASES.values()))
    named = losses_by_title(losses)
    return {
        name: probe(loss, predictions, np.array(_TARGET)).values for name, loss in named.items()
    }


def draw_textbook_cases(losses: Losses = ORIGINAL) -> Figure:
    values = textbook_values(losses)
    width = max(map(len, values))
    figure = Figure(
        figsize=(3 * (3.2 + 0.075 * width), len(CASES) * max(2, 0.5 + 0.17 * len(values))),
        layout="constrained",
    )
    rows = figure.subfigures(len(CASES), 1, squeeze=False).flat
    for row, (part, (title, predictions)) in enumerate(zip(rows, CASES.items(), strict=True)):
        part.suptitle(title, x=0.005, ha="left", fontweight="bold")
        panels = part.subplots(1, 6, width_ratios=[1.9, 0.8 + 0.075 * width] * 3).reshape(3, 2)
        for column, ((panel, beside), prediction) in enumerate(
            zip(panels, predictions, strict=True)
        ):
            figures.add_box(panel, _TARGET, figures.TARGET, linewidth=2.5, label="Target")
            figures.add_box(
                panel, prediction, figures.PREDICTION, linewidth=1.5, label="Prediction"
            )
            panel.set(xlim=(150, 290), ylim=(140, 280), aspect="equal", xticks=[], yticks=[])
            lines = (f"{name:<{width}} {own[row, column]:6.3f}" for name, own in values.items())
            beside.text(
                0, 0.5, "\n".join(lines), va="center", family="monospace", size=9, parse_math=False
            )
            beside.set_axis_off()
    figure.legend(handles=panel.patches, loc="upper right", ncols=2, frameon=False)
    return figure
