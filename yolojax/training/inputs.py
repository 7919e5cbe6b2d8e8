"""What the trainable part of a network is given: images, or a frozen backbone's maps of them."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, UInt8

from yolojax.detection.matching import Truths
from yolojax.detection.scales import COARSEST_STRIDE
from yolojax.models.tracing import Variables
from yolojax.models.yolov3 import Features, YOLOv3

Images = UInt8[Array, "*batch h w 3"] | UInt8[np.ndarray, "*batch h w 3"]
Inputs = Images | Features


class MicroBatch(NamedTuple):
    """Its leading axes are batch-norm group and image, after any of device."""

    inputs: Inputs
    truths: Truths


def features_of(model: YOLOv3, variables: Variables, images: Images) -> Any:
    return model.apply(variables, to_unit_range(images), method=YOLOv3.features)


def forward(model: YOLOv3, variables: Variables, inputs: Inputs, **options: Any) -> Any:
    """`model.apply`, from wherever in the network the inputs belong."""
    if isinstance(inputs, tuple):
        return model.apply(variables, inputs, method=YOLOv3.from_features, **options)
    return model.apply(variables, to_unit_range(inputs), **options)


def canvas_of(inputs: Inputs) -> tuple[int, int]:
    """The images' width and height."""
    last, stride = (inputs[-1], COARSEST_STRIDE) if isinstance(inputs, tuple) else (inputs, 1)
    *_, height, width, _ = last.shape
    return width * stride, height * stride


def to_unit_range(images: Images) -> Array:
    return jnp.asarray(images, jnp.float32) / 255
