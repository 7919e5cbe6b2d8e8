"""A network's starting weights, drawn on the host.

`model.init` would compile for seconds. NumPy takes milliseconds, and gives the same numbers on
every kind of device.
"""

import math
import zlib
from typing import Any

import jax
import numpy as np
from flax import traverse_util
from jaxtyping import Float

from yolojax.detection.coding import OBJECTNESS
from yolojax.models.tracing import Variables, trace
from yolojax.models.yolov3 import YOLOv3
from yolojax.randomness import Stream, generator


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
            by_anchor = values.reshape(-1, model.architecture.channels)
            by_anchor[:, OBJECTNESS] = model.config.objectness_bias
        return values

    return {"batch_stats": {}, **traverse_util.path_aware_map(draw, trace(model).shapes)}
