"""A backbone as an ImageNet classifier: its last map's mean, then one linear layer."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float
from safetensors.numpy import load_file

from yolojax.config import BackboneName
from yolojax.errors import InputError
from yolojax.models.architecture import Architecture, Backbone
from yolojax.models.darknet.start import IMAGENET_CLASSES, read_start
from yolojax.models.darknet.weights import read_numbers
from yolojax.models.initial_weights import initial_variables
from yolojax.models.operations import count_backbone
from yolojax.models.timm import read_timm
from yolojax.models.tracing import Variables
from yolojax.models.variables import backbone_of, count
from yolojax.models.yolov3 import YOLOv3


class Weights(NamedTuple):
    backbone: Variables
    kernel: Float[np.ndarray | Array, "channels classes"]
    bias: Float[np.ndarray | Array, " classes"]


class Classifier(NamedTuple):
    model: YOLOv3
    weights: Weights

    @property
    def backbone(self) -> Backbone:
        return self.model.architecture.backbone

    @property
    def parameters(self) -> int:
        return count(self.weights.backbone["params"]) + count(self.weights[1:])

    def operations(self, side: int) -> float:
        return count_backbone(self.backbone)[0].forward(side) + 2 * self.weights.kernel.size


def logits(
    model: YOLOv3, weights: Weights, images: Float[Array, "b h w 3"]
) -> Float[Array, "b classes"]:
    *_, last = model.apply(weights.backbone, images, method=YOLOv3.features)
    return last.mean(axis=(1, 2)) @ weights.kernel + weights.bias[None]  # type: ignore[union-attr]


def untrained_classifier(backbone: BackboneName) -> Classifier:
    model = YOLOv3(Architecture(1, Backbone(backbone)))
    _, channels = count_backbone(model.architecture.backbone)
    kernel = np.ones((channels, IMAGENET_CLASSES), np.float32)
    return Classifier(model, Weights(backbone_of(initial_variables(model, 0)), kernel, kernel[0]))


def read_classifier(file: Path) -> Classifier:
    """From timm's .safetensors, or from Darknet's .weights of Darknet-19 or Darknet-53."""
    if file.suffix == ".safetensors":
        architecture, variables = read_timm(file, Architecture(1))
        tensors = {key.removeprefix("head."): value for key, value in load_file(file).items()}
        kernel, bias = (tensors.get(f"fc.{kind}", np.empty(0)) for kind in ("weight", "bias"))
    else:
        architecture, variables = read_start(file, Architecture(1), any_backbone=True)
        bias, kernel = np.split(read_numbers(file)[count(variables) :], [IMAGENET_CLASSES])
    _, channels = count_backbone(architecture.backbone)
    if not bias.size or kernel.size != bias.size * channels:
        raise InputError(f"{file} has no classifier after its backbone. Give one that has.")
    kernel, bias = kernel.reshape(len(bias), channels).T.astype(np.float32), bias.astype(np.float32)
    return Classifier(YOLOv3(architecture), Weights(variables, kernel, bias))
