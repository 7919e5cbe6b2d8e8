"""One box on its way to a target, from a diagonal, a horizontal and a vertical start."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from yolojax import figures, storage
from yolojax.geometry import around, corners
from yolojax.lab.descent import MIDDLE, RATES, Descent, Gradients, descent_of
from yolojax.lab.probe import Losses, losses_by_title
from yolojax.lab.published import Xywh
from yolojax.loss_names import ORIGINAL

_TARGET = (MIDDLE, MIDDLE, 1.25, 0.8)
_STARTS = {
    "diagonal": (MIDDLE + 1.5, MIDDLE + 1.4, 0.7, 1.1),
    "horizontal": (MIDDLE + 1.8, MIDDLE + 0.04, 0.7, 1.1),
    "vertical": (MIDDLE + 0.04, MIDDLE + 1.7, 0.7, 1.1),
}
_STILLS = (0, 10, 25, 50, 100, 200)
_FRAME_STEPS, _FRAME_MS, _PAUSE_MS = 2, 60, 1200

Paths = dict[str, Float[np.ndarray, "cases steps 4"]]
"""Each loss's `xyxy` boxes, from before the first step; NaN once they have blown up."""


def follow(losses: Losses, gradients: Gradients) -> Paths:
    named = losses_by_title(losses)
    paths = {name: np.asarray(_follow(descent_of(loss, gradients))) for name, loss in named.items()}
    return {name: np.where(np.abs(path) < 1e6, path, np.nan) for name, path in paths.items()}


@jax.jit
def _follow(descent: Descent) -> Float[Array, "cases steps 4"]:
    def one_case(start: Float[Array, " 4"]) -> Float[Array, "steps 4"]:
        first, target = (Xywh(*jnp.asarray(each)[:, None]) for each in (start, _TARGET))

        def step(state: tuple[Xywh, Array], rate: Array) -> tuple[tuple[Xywh, Array], Array]:
            return descent.step(*state, target, rate), around(*state[0]).xyxy[0]

        return jax.lax.scan(step, descent.start(first), jnp.append(RATES, RATES[-1]))[1]

    return jax.vmap(one_case)(jnp.array(list(_STARTS.values())))


def draw_trajectories(losses: Losses = ORIGINAL, *, gradients: Gradients = "exact") -> Figure:
    return draw_stills(follow(losses, gradients))


def draw_stills(paths: Paths) -> Figure:
    figure, panels = _stage(paths)
    colours = colormaps["plasma_r"](np.linspace(0.15, 1, len(_STILLS)))
    for panel, path in panels:
        panel.plot(*corners(path).centre.T, color="grey", linewidth=0.8)
        stills = [figures.add_box(panel, path[s], c) for s, c in zip(_STILLS, colours, strict=True)]
    labels = [f"Step {step}" for step in _STILLS]
    figure.legend([panel.patches[0], *stills], ["Target", *labels], loc="outside right upper")
    return figure


def save_animation(paths: Paths, file: Path) -> None:
    """A GIF. Only the moving boxes are drawn again for each frame."""
    figure, panels = _stage(paths)
    figure.set_dpi(80)
    canvas = FigureCanvasAgg(figure)
    clock = figure.suptitle("Step", alpha=0)
    boxes = [
        figures.add_box(p, path[0], figures.PREDICTION, linewidth=2, animated=True)
        for p, path in panels
    ]
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)

    def frame(step: int) -> Image.Image:
        canvas.restore_region(background)
        clock.set(text=f"Step {step}", alpha=1)
        for box, (_, path) in zip(boxes, panels, strict=True):
            box.set_bounds(*path[step, :2], *(path[step, 2:] - path[step, :2]))
        for artist in (clock, *boxes):
            figure.draw_artist(artist)
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

    palette = frame(0).quantize(32, Image.Quantize.MAXCOVERAGE)
    steps = range(0, len(RATES) + 1, _FRAME_STEPS)
    first, *rest = (
        frame(step).quantize(palette=palette, dither=Image.Dither.NONE) for step in steps
    )
    durations = [_PAUSE_MS, *[_FRAME_MS] * (len(rest) - 1), _PAUSE_MS]
    with storage.writing(file) as stream:
        first.save(
            stream,
            "GIF",
            save_all=True,
            append_images=rest,
            duration=durations,
            loop=0,
            optimize=False,
        )


def _stage(paths: Paths) -> tuple[Figure, list[tuple[Any, Float[np.ndarray, "steps 4"]]]]:
    """A row for each loss and a column for each case, with the target drawn."""
    view = (MIDDLE - 1.3, MIDDLE + 2.9)
    look = {"aspect": "equal", "xlim": view, "ylim": view, "xticks": [], "yticks": []}
    figure, panels = figures.grid(len(paths), len(_STARTS), (2.5, 2.4), subplot_kw=look)
    for panel, case in zip(panels[0], _STARTS, strict=True):
        panel.set_title(case)
    for panel, name in zip(panels[:, 0], paths, strict=True):
        panel.set_ylabel(name, parse_math=False)
    for panel in panels.flat:
        figures.add_box(panel, around(*np.array(_TARGET)).xyxy, figures.TARGET, linewidth=3)
    return figure, list(zip(panels.flat, np.concatenate(list(paths.values())), strict=True))
