"""The network that a run trains, and the pretrained part of its first weights."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from flax.traverse_util import flatten_dict
from jaxtyping import Float

from yolojax.config import ModelConfig
from yolojax.errors import InputError
from yolojax.models.architecture import Architecture
from yolojax.models.darknet.cfg import read_cfg
from yolojax.models.darknet.start import read_start
from yolojax.models.pretrained_files import locate
from yolojax.models.timm import read_timm
from yolojax.models.tracing import Variables, trace
from yolojax.models.variables import count, unfrozen, without_outputs
from yolojax.models.yolov3 import YOLOv3
from yolojax.training.trained import read_run


class StartingPoint(NamedTuple):
    model: YOLOv3
    pretrained: Variables
    anchors: Float[np.ndarray, "anchors 2"] | None = None
    """Those that any pretrained output layers were trained with."""

    def describe(self) -> str:
        architecture, shapes = self.model.architecture, trace(self.model).shapes
        backbone = architecture.backbone
        stemless = " without its stem," * (backbone.name == "darknet53" and not backbone.stem)
        network = f"{backbone.name}{stemless} with the {architecture.head} head"
        if architecture.cfg:
            network = "the .cfg's layers, without its dropout and training options"
        every, pretrained = count(shapes["params"]), count(self.pretrained.get("params"))
        frozen = every - count(unfrozen(self.model, shapes)["params"])
        return (
            f"{network}; {every:,} parameters, {pretrained:,} of them "
            f"pretrained and {frozen:,} frozen"
        )


def starting_point(config: ModelConfig, classes: Sequence[str]) -> StartingPoint:
    """The output layers start afresh where the pretrained ones are for other classes or codings."""
    architecture = Architecture.of(config, len(classes))
    if config.cfg:
        architecture = Architecture(len(classes), cfg=read_cfg(config.cfg))
    saved = (
        _read_pretrained(config, architecture) if config.pretrained else _Saved(architecture, {})
    )
    _require_agreement(config, saved.architecture)

    variables = saved.variables
    without = without_outputs(YOLOv3(saved.architecture), variables) if variables else {}
    are_alike = saved.architecture.classes == len(classes) and saved.classes in (
        None,
        tuple(classes),
    )
    if not are_alike or saved.coding != config.coding:
        variables = without
    model = YOLOv3(replace(saved.architecture, classes=len(classes)), config)
    _require_frozen_to_be_pretrained(model, variables)
    if flatten_dict(variables).keys() == flatten_dict(without).keys():
        return StartingPoint(model, variables)
    own = model.architecture.own_anchors
    return StartingPoint(model, variables, own if saved.anchors is None else saved.anchors)


class _Saved(NamedTuple):
    architecture: Architecture
    variables: Variables
    classes: tuple[str, ...] | None = None
    anchors: Float[np.ndarray, "anchors 2"] | None = None
    coding: tuple[str, str] = ModelConfig().coding


def _read_pretrained(config: ModelConfig, described: Architecture) -> _Saved:
    path = locate(config.pretrained)
    if path.is_dir():
        return _read_earlier_run(path, described)
    if path.suffix != ".safetensors":
        return _Saved(*read_start(path, described, any_backbone=config.backbone == "auto"))
    if config.cfg:
        raise InputError("A timm backbone cannot go into a .cfg's network. Leave model.cfg unset.")
    return _Saved(*read_timm(path, described))


def _read_earlier_run(path: Path, described: Architecture) -> _Saved:
    """It brings its backbone or .cfg. The head's settings must agree, or they would mislead."""
    run = read_run(path)
    saved = run.model.architecture
    if described.cfg not in ("", saved.cfg):
        raise InputError(f"{path} has another network than model.cfg. Leave model.cfg unset.")
    for name in () if saved.cfg else ("head", "width", "neck_depth"):
        if (value := getattr(saved, name)) != getattr(described, name):
            raise InputError(f"{path} has model.{name} {value}. Set the same to start from it.")
    return _Saved(saved, run.variables, run.classes, run.anchors, run.config.model.coding)


def _require_agreement(config: ModelConfig, saved: Architecture) -> None:
    """A setting that had no effect would still be reported with the result."""
    if saved.cfg and config.names_parts:
        raise InputError(
            f"{config.pretrained} has a .cfg's network. Leave model.backbone and model.head unset."
        )
    if saved.cfg and config.frozen_stages:
        raise InputError(
            "A .cfg has no stages for model.frozen_stages. "
            "Put stopbackward=1 in the last layer to freeze."
        )
    if config.backbone not in ("auto", saved.backbone.name):
        raise InputError(
            f"{config.pretrained} holds a {saved.backbone.name}, but model.backbone is "
            f"{config.backbone}. Leave model.backbone unset."
        )


def _require_frozen_to_be_pretrained(model: YOLOv3, pretrained: Variables) -> None:
    shapes = trace(model).shapes
    settled = flatten_dict(unfrozen(model, shapes)) | flatten_dict(pretrained)
    if random := [key[2] for key in flatten_dict(shapes) if key not in settled]:
        raise InputError(
            f"The layer {random[0]} would be frozen with random weights. Give model.pretrained "
            "weights that hold it, or freeze less with model.frozen_stages or stopbackward."
        )
