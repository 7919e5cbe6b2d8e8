"""Backbones. Each has five stages, of which stage N ends at stride 2^N."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from yolojax.models.architecture import RESNETS, Backbone
from yolojax.models.backbones.darknet53 import darknet53
from yolojax.models.backbones.pooled import darknet19, tiny
from yolojax.models.backbones.resnet import resnet
from yolojax.models.blocks import Blocks


def stages_of[Map](
    blocks: Blocks[Map], backbone: Backbone, frozen_stages: int, images: Map
) -> list[Map]:
    """Each stage's feature map."""
    activation = "relu" if backbone.name in RESNETS else backbone.leaky

    def unit(*shape: int, stage: int, **options: Any) -> Callable[[Map], Map]:
        usual = {"activation": activation, "frozen": stage <= frozen_stages}
        return blocks.unit(*shape, **usual | options)

    staged = replace(blocks, unit=unit).scaled(backbone.width)
    match backbone.name:
        case "darknet53":
            return darknet53(staged, images, backbone.depth, backbone.stem)
        case "darknet19":
            return darknet19(staged, images)
        case "tiny":
            return tiny(staged, images)
    return resnet(staged, images, *RESNETS[backbone.name])
