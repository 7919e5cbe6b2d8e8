"""What all plots share. Names in them are the user's text, never Matplotlib's mathematics."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from yolojax import storage

TARGET, PREDICTION = "tab:green", "tab:red"

_DASHES = ("-", "--", ":", "-.")
_MARKERS = "os^x"
_COLOURS = 10


def grid(rows: int, columns: int, panel: tuple[float, float], **options: Any) -> tuple[Figure, Any]:
    """A figure and its 2-D array of axes, each `panel` inches wide and high."""
    figure = Figure(figsize=(panel[0] * columns + 1, panel[1] * rows + 0.6), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def by_name(
    names: Sequence[str], panel: tuple[float, float], **options: Any
) -> tuple[Figure, list[Axes]]:
    """A panel under each name, in as many rows as it takes."""
    columns = min(len(names), 4)
    figure, panels = grid(-(-len(names) // columns), columns, panel, **options)
    for unused in panels.flat[len(names) :]:
        unused.remove()
    for axes, name in zip(panels.flat, names, strict=False):
        axes.set_title(name, parse_math=False)
    return figure, list(panels.flat[: len(names)])


def add_box(axes: Axes, box: Sequence[float], colour: str, **style: Any) -> Rectangle:
    """An `xyxy` box in outline."""
    x1, y1, x2, y2 = box
    outline = Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, edgecolor=colour, **style)
    axes.add_patch(outline)
    return outline


def line_style(number: int) -> dict[str, Any]:
    return {"color": f"C{number % _COLOURS}", "linestyle": _DASHES[number // _COLOURS % 4]}


def dot_style(number: int) -> dict[str, Any]:
    marker = _MARKERS[number // _COLOURS % 4]
    return line_style(number) | {"linestyle": "", "marker": marker, "markersize": 4}


def add_legend(
    figure: Figure, names: Sequence[str], style: Callable[[int], dict[str, Any]] = line_style
) -> None:
    """For the styles 0, 1, 2 and so on."""
    handles = [Line2D([], [], **style(number)) for number in range(len(names))]
    legend = figure.legend(handles, ["-"] * len(names), loc="outside right upper")
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=legible(name), parse_math=False)
    # `grid` leaves an inch for it. Long names must not squeeze the panels.
    beyond = legend.get_window_extent().width / figure.dpi - 1
    figure.set_figwidth(figure.get_figwidth() + max(beyond, 0))


def legible(name: str) -> str:
    """A letter that the font lacks shows as its code point, where it would be an empty box."""
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    return "".join(
        s if s == "\n" or font.get_char_index(ord(s)) else f"(U+{ord(s):04X})" for s in name
    )


def save(figure: Figure, file: Path) -> None:
    with storage.writing(file) as stream:
        figure.savefig(stream, format=file.suffix[1:], dpi=110)
