"""The scales at which a network predicts. Importing this does not import JAX."""

from typing import NamedTuple

COARSEST_STRIDE = 32


class Scale(NamedTuple):
    stride: int
    anchors: int = 3
    """How many each cell has. A network's anchors are listed from its finest scale's upwards."""
    reach: float = 1.0
    """The width, in cells, of the range that a centre can take: Darknet's `scale_x_y`."""


Scales = tuple[Scale, ...]
"""In the order of the network's outputs."""

YOLOV3_SCALES = (Scale(32), Scale(16), Scale(8))
HEAD_SCALES: dict[str, Scales] = {"tiny": YOLOV3_SCALES[:2], "one_scale": (Scale(32, anchors=9),)}
"""Of the heads that do not have YOLOv3's."""


def finest_first(scales: Scales) -> list[int]:
    """The scales' numbers, in the order in which their anchors are listed."""
    return sorted(range(len(scales)), key=lambda number: scales[number].stride)
