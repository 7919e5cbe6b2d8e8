"""The order of the network's predictions.

A slot is one anchor in one cell. Slots run through the scales (strides 32, 16 and 8 in YOLOv3), and
within a scale through rows, columns and anchors.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from yolojax.detection.scales import YOLOV3_SCALES, Scales, finest_first

Canvas = tuple[int, int]
"""The network input's width and height."""


class Slots(NamedTuple):
    cell: Float[Array, "*slots 2"]
    """Column and row."""
    stride: Float[Array, "*slots 1"]
    reach: Float[Array, "*slots 1"]
    anchor: Float[Array, "*slots 2"]
    """Width and height in pixels."""


def _scale_of_each_anchor(scales: Scales) -> Int[np.ndarray, " anchors"]:
    order = finest_first(scales)
    return np.repeat(order, [scales[number].anchors for number in order])


def all_slots(
    anchors: Float[Array, "anchors 2"], canvas: Canvas, scales: Scales = YOLOV3_SCALES
) -> Slots:
    width, height = canvas
    owners = _scale_of_each_anchor(scales)
    if len(owners) != len(anchors):
        raise ValueError(f"The network has {len(owners)} anchors, not {len(anchors)}.")
    parts = []
    for number, (stride, count, reach) in enumerate(scales):
        row, column, place = np.indices((height // stride, width // stride, count)).reshape(3, -1)
        anchor_index = np.flatnonzero(owners == number)[place]
        parts.append(np.stack(np.broadcast_arrays(column, row, stride, reach, anchor_index), 1))
    *geometry, anchor_index = np.split(np.concatenate(parts), [2, 3, 4], axis=1)
    cell, strides, reaches = (jnp.asarray(each, anchors.dtype) for each in geometry)
    return Slots(cell, strides, reaches, anchors[anchor_index.ravel().astype(int)])


def slot_at(
    point: Float[Array, "n 2"],
    anchor_index: Int[Array, " n"],
    canvas: Canvas,
    scales: Scales = YOLOV3_SCALES,
) -> Int[Array, " n"]:
    """The slot of an anchor in the cell that holds a point, or in the nearest cell."""
    strides, counts = np.array([(scale.stride, scale.anchors) for scale in scales]).T
    grids = np.array(canvas) // strides[:, None]
    sizes = grids.prod(axis=1) * counts
    owners = _scale_of_each_anchor(scales)
    places = np.tril(owners[:, None] == owners, -1).sum(axis=1)
    first_slots = (sizes.cumsum() - sizes)[owners] + places
    first_slot, stride, count, grid = (
        jnp.asarray(each)[anchor_index]
        for each in (first_slots, strides[owners], counts[owners], grids[owners])
    )
    column, row = jnp.clip(jnp.floor(point / stride[:, None]).astype(jnp.int32), 0, grid - 1).T
    return first_slot + (row * grid[:, 0] + column) * count
