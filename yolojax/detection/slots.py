"""The order of the network's predictions.

A slot is one anchor in one cell. Slots run through strides 32, 16 and 8, and within a stride
through rows, columns and anchors. Anchors are listed the other way, from stride 8's to stride 32's.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

STRIDES = (32, 16, 8)
ANCHORS_PER_CELL = 3

Canvas = tuple[int, int]
"""The network input's width and height."""


class Slots(NamedTuple):
    cell: Float[Array, "*slots 2"]
    """Column and row."""
    stride: Float[Array, "*slots 1"]
    anchor: Float[Array, "*slots 2"]
    """Width and height in pixels."""


def _scale_of(anchor_index: Int[Array, " n"]) -> Int[Array, " n"]:
    return len(STRIDES) - 1 - anchor_index // ANCHORS_PER_CELL


def all_slots(anchors: Float[Array, "9 2"], canvas: Canvas) -> Slots:
    width, height = canvas
    cells, strides, anchor_indices = [], [], []
    for rank, stride in zip(reversed(range(len(STRIDES))), STRIDES, strict=True):
        grid = np.indices((height // stride, width // stride, ANCHORS_PER_CELL))
        row, column, place = grid.reshape(3, -1)
        cells.append(np.stack([column, row], axis=1))
        strides.append(np.full((len(row), 1), stride))
        anchor_indices.append(rank * ANCHORS_PER_CELL + place)
    return Slots(
        cell=jnp.asarray(np.concatenate(cells), anchors.dtype),
        stride=jnp.asarray(np.concatenate(strides), anchors.dtype),
        anchor=anchors[np.concatenate(anchor_indices)],
    )


def slot_at(
    point: Float[Array, "n 2"], anchor_index: Int[Array, " n"], canvas: Canvas
) -> Int[Array, " n"]:
    """The slot of an anchor in the cell that holds a point, or in the nearest cell."""
    grids = np.array(canvas) // np.array(STRIDES)[:, None]
    counts = grids.prod(axis=1) * ANCHORS_PER_CELL
    scale = _scale_of(anchor_index)
    first_slot, grid = jnp.asarray(counts.cumsum() - counts)[scale], jnp.asarray(grids)[scale]
    cell = jnp.floor(point / jnp.asarray(STRIDES)[scale, None]).astype(jnp.int32)
    column, row = jnp.clip(cell, 0, grid - 1).T
    place = anchor_index % ANCHORS_PER_CELL
    return first_slot + (row * grid[:, 0] + column) * ANCHORS_PER_CELL + place
