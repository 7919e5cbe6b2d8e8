"""A network's starting weights, drawn on the host.

`model.init` would compile for seconds. NumPy takes milliseconds, and gives the same numbers on
every kind of device.
"""

import functools
import math
import zlib
from typing import Any

import jax
import numpy as np
from flax import traverse_util
from jaxtyping import Float

from yolojax.detection.coding import OBJECTNESS
from yolojax.detection.slots import ANCHORS_PER_CELL
from yolojax.models.yolov3 import YOLOv3
from yolojax.randomness import Stream, generator

Variables = dict[str, Any]
"""Flax's `params` and `batch_stats`."""


@functools.cache
def variable_shapes(model: YOLOv3) -> Variables:
    images = jax.ShapeDtypeStruct((1, 32, 32, 3), np.float32)
    return jax.eval_shape(lambda images: model.init(jax.random.key(0), images), images)


def initial_variables(model: YOLOv3, seed: int) -> Variables:
    """Kernels are normal, scaled by fan-in as in Darknet, and batch norm is the identity."""

    def draw(path: tuple[Any, ...], variable: jax.ShapeDtypeStruct) -> Float[np.ndarray, "..."]:
        *_, layer, kind = path
        if kind == "kernel":
            # Keyed by name, so that a layer starts alike in networks of different depths.
            rng = generator(seed, Stream.WEIGHTS, zlib.crc32("/".join(path).encode()))
            spread = model.config.initial_gain * math.sqrt(2 / math.prod(variable.shape[:-1]))
            return spread * rng.standard_normal(variable.shape, np.float32)
        values = np.full(variable.shape, kind in ("scale", "var"), np.float32)
        if layer.endswith("_output"):
            values.reshape(ANCHORS_PER_CELL, -1)[:, OBJECTNESS] = model.config.objectness_bias
        return values

    return dict(traverse_util.path_aware_map(draw, variable_shapes(model)))
