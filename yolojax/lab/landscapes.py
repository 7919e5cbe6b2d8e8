"""Each loss's value and direction of descent, as a prediction moves and as it changes size."""

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from yolojax import figures
from yolojax.geometry import around
from yolojax.lab.probe import Losses, losses_by_title, probe
from yolojax.loss_names import ORIGINAL

_MIDDLE, _WIDTH, _HEIGHT = 208.0, 60.0, 40.0
_OFFSET = (14.0, 9.0)
"""Of the prediction whose size changes. With equal centres, most losses would look alike."""
_POINTS, _ARROW_EVERY = 91, 7


def draw_landscapes(losses: Losses = ORIGINAL) -> Figure:
    """A row for each loss."""
    named = losses_by_title(losses)
    figure, panels = figures.grid(len(named), 2, (4.8, 3.5))
    target = around(*np.array([_MIDDLE, _MIDDLE, _WIDTH, _HEIGHT])).xyxy
    offsets = np.array(np.meshgrid(*(np.linspace(-side, side, _POINTS) for side in (130, 100))))
    sizes = np.array(np.meshgrid(*(np.linspace(2, side, _POINTS) for side in (180, 140))))
    moved = around(*(_MIDDLE + offsets), *np.array([_WIDTH, _HEIGHT])).xyxy
    resized = around(*np.add(_MIDDLE, _OFFSET), *sizes).xyxy

    for (position, size), (name, loss) in zip(panels, named.items(), strict=True):
        readings = probe(loss, moved, target)
        _draw_field(position, offsets, readings.values, readings.by_centre)
        figures.add_box(position, target - _MIDDLE, "white", linestyle="--")
        position.set(xlabel="Centre's x offset", ylabel="Centre's y offset")
        position.set_title(f"{name}, by position", parse_math=False)

        readings = probe(loss, resized, target)
        _draw_field(size, sizes, readings.values, readings.by_size)
        size.plot(_WIDTH, _HEIGHT, "w+", markersize=10)
        size.set(xlabel="Width", ylabel="Height")
        size.set_title(f"{name}, by size", parse_math=False)
    figure.supxlabel(
        f"In pixels, against a {_WIDTH:g} x {_HEIGHT:g} target. Left: a prediction of that size. "
        f"Right: one that is off centre by ({_OFFSET[0]:g}, {_OFFSET[1]:g}).\n"
        "Arrows point down the gradient, and their length is the root of its length.",
        fontsize="small",
    )
    return figure


def _draw_field(
    panel: Axes,
    points: Float[np.ndarray, "2 rows columns"],
    values: Float[np.ndarray, "rows columns"],
    gradients: Float[np.ndarray, "rows columns 2"],
) -> None:
    contours = panel.contourf(*points, np.ma.masked_invalid(values), 24, cmap="viridis")
    panel.figure.colorbar(contours, label="Loss")
    few = np.s_[_ARROW_EVERY // 2 :: _ARROW_EVERY, _ARROW_EVERY // 2 :: _ARROW_EVERY]
    lengths = np.linalg.norm(gradients[few], axis=-1)
    drawn = np.isfinite(lengths) & (lengths > 0)
    if drawn.any():
        spacing = _ARROW_EVERY * (points[1, 1, 0] - points[1, 0, 0])
        arrows = -gradients[few][drawn].T / np.sqrt(lengths[drawn] * lengths[drawn].max())
        x, y = (axis[few][drawn] for axis in points)
        panel.quiver(
            x,
            y,
            *arrows * spacing,
            angles="xy",
            scale_units="xy",
            scale=1,
            width=0.005,
            color="orangered",
        )
    panel.set_aspect("equal")
