"""A network's cost: two operations for each multiply-add of a convolution, as Darknet counts.

Importing this does not import JAX.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from yolojax.models.architecture import Architecture, Backbone
from yolojax.models.backbones import stages_of
from yolojax.models.blocks import Blocks
from yolojax.models.darknet import sections
from yolojax.models.darknet.cfg import parse_cfg
from yolojax.models.head import head


class _Shape(NamedTuple):
    stride: int
    channels: int


_IMAGE = _Shape(1, 3)


class Operations:
    """Of one forward pass, for each pixel of the input."""

    def __init__(self) -> None:
        self.frozen = self.trainable = 0.0

    def forward(self, side: int) -> float:
        return (self.frozen + self.trainable) * side**2

    def add(self, inputs: int, output: _Shape, kernel: int, frozen: bool) -> _Shape:
        count = 2 * kernel**2 * inputs * output.channels / output.stride**2
        self.frozen += count * frozen
        self.trainable += count * (not frozen)
        return output


def count_network(architecture: Architecture, frozen_stages: int = 0) -> Operations:
    if architecture.cfg:
        return _count_cfg(architecture)
    total = Operations()
    blocks = _counting_into(total)
    head(blocks, architecture, stages_of(blocks, architecture.backbone, frozen_stages, _IMAGE))
    return total


def count_backbone(backbone: Backbone) -> tuple[Operations, int]:
    """With the channels of its last map."""
    total = Operations()
    return total, stages_of(_counting_into(total), backbone, 0, _IMAGE)[-1].channels


def _counting_into(total: Operations) -> Blocks[_Shape]:
    def unit(
        channels: int, kernel: int, stride: int = 1, frozen: bool = False, **_: Any
    ) -> Callable[[_Shape], _Shape]:
        return lambda x: total.add(x.channels, _Shape(x.stride * stride, channels), kernel, frozen)

    return Blocks(
        unit=unit,
        output=lambda anchors, channels, name: unit(anchors * channels, 1),
        max_pool=lambda size, stride: lambda x: x._replace(stride=x.stride * stride),
        upsample=lambda: lambda x: x._replace(stride=x.stride // 2),
        route=lambda: lambda *maps: _Shape(maps[0].stride, sum(x.channels for x in maps)),
        shortcut=lambda *activation: lambda x, skip: x,
    )


def _count_cfg(architecture: Architecture) -> Operations:
    total, cfg = Operations(), parse_cfg(architecture.cfg)
    for number, (section, sources, channels, stride) in enumerate(cfg.layers):
        if isinstance(section, sections.Convolutional):
            inputs = _IMAGE.channels if sources[0] < 0 else cfg.layers[sources[0]].channels
            anchors = cfg.anchors_of(number)
            output = _Shape(stride, anchors * architecture.channels or channels)
            total.add(inputs // section.groups, output, section.size, cfg.is_frozen(number))
    return total
