"""What a network consists of, found by running it on shapes alone."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np

from yolojax.models.layers import ConvUnit, MaxPool, Normalise, Output, Route, Shortcut, Upsample
from yolojax.models.yolov3 import YOLOv3

Variables = dict[str, Any]
"""Flax's `params` and `batch_stats`."""

IMAGE = -1

_LAYERS = (ConvUnit, MaxPool, Normalise, Output, Route, Shortcut, Upsample)


class Call(NamedTuple):
    layer: nn.Module
    path: tuple[str, ...]
    inputs: tuple[int, ...]
    """The numbers of earlier calls, or `IMAGE`."""


class Trace(NamedTuple):
    calls: list[Call]
    shapes: Variables


@functools.cache
def trace(model: YOLOv3) -> Trace:
    calls: list[Call] = []
    outputs: list[jax.Array] = []  # Held, so that no two share an id.
    number_of: dict[int, int] = {}

    def record(method: Callable[..., Any], arguments: Any, keywords: Any, context: Any) -> Any:
        output, layer = method(*arguments, **keywords), context.module
        if isinstance(layer, _LAYERS) and context.method_name == "__call__":
            inputs = tuple(number_of[id(each)] for each in arguments)
            number_of[id(output)] = len(calls)
            calls.append(Call(layer.clone(), layer.path, inputs))
            outputs.append(output)
        return output

    def initialise(images: jax.Array) -> Any:
        number_of[id(images)] = IMAGE
        return model.init(jax.random.key(0), images)

    with nn.intercept_methods(record):
        shapes = jax.eval_shape(initialise, jax.ShapeDtypeStruct((1, 32, 32, 3), np.float32))
    return Trace(calls, shapes)
