"""The network that a run trains, and the pretrained part of its first weights."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import jax

from yolojax.config import ModelConfig
from yolojax.errors import InputError
from yolojax.models.architecture import Architecture
from yolojax.models.darknet.cfg import read_cfg
from yolojax.models.darknet.start import read_start
from yolojax.models.pretrained_files import locate
from yolojax.models.timm import read_timm
from yolojax.models.tracing import Variables, trace
from yolojax.models.variables import unfrozen, without_outputs
from yolojax.models.yolov3 import YOLOv3
from yolojax.training.trained import read_run


class StartingPoint(NamedTuple):
    model: YOLOv3
    pretrained: Variables

    def describe(self) -> str:
        def count(variables: Variables) -> int:
            return sum(leaf.size for leaf in jax.tree.leaves(variables.get("params")))

        architecture, shapes = self.model.architecture, trace(self.model).shapes
        network = f"{architecture.backbone.name} with the {architecture.head} head"
        if architecture.cfg:
            network = "the .cfg's layers, without its dropout and training options"
        frozen = count(shapes) - count(unfrozen(self.model, shapes))
        return (
            f"{network}; {count(shapes):,} parameters, {count(self.pretrained):,} of them "
            f"pretrained and {frozen:,} frozen"
        )


def starting_point(config: ModelConfig, classes: int) -> StartingPoint:
    """The output layers start afresh where the pretrained ones are for another class count."""
    architecture = Architecture.of(config, classes)
    variables: Variables = {}
    if config.cfg:
        architecture = Architecture(classes, cfg=read_cfg(config.cfg))
    if config.pretrained:
        saved, variables = _read_pretrained(config, architecture)
        if config.backbone not in ("auto", saved.backbone.name):
            raise InputError(
                f"{config.pretrained} holds a {saved.backbone.name}, but model.backbone is "
                f"{config.backbone}. Leave model.backbone unset."
            )
        if saved.classes != classes:
            variables = without_outputs(YOLOv3(saved), variables)
        architecture = replace(saved, classes=classes)
    if architecture.cfg and config.frozen_stages:
        raise InputError(
            "A .cfg has no stages for model.frozen_stages. "
            "Put stopbackward=1 in the last layer to freeze."
        )
    return StartingPoint(YOLOv3(architecture, config), variables)


def _read_pretrained(
    config: ModelConfig, described: Architecture
) -> tuple[Architecture, Variables]:
    path = locate(config.pretrained)
    if path.is_dir():
        return _read_earlier_run(path, described)
    if path.suffix != ".safetensors":
        return read_start(path, described, any_backbone=config.backbone == "auto")
    if config.cfg:
        raise InputError("A timm backbone cannot go into a .cfg's network. Leave model.cfg unset.")
    return read_timm(path, described)


def _read_earlier_run(path: Path, described: Architecture) -> tuple[Architecture, Variables]:
    """It brings its backbone or .cfg. The head's settings must agree, or they would mislead."""
    run = read_run(path)
    saved = run.model.architecture
    if described.cfg not in ("", saved.cfg):
        raise InputError(f"{path} has another network than model.cfg. Leave model.cfg unset.")
    for name in () if saved.cfg else ("head", "width", "neck_depth"):
        if (value := getattr(saved, name)) != getattr(described, name):
            raise InputError(f"{path} has model.{name} {value}. Set the same to start from it.")
    return saved, run.variables
