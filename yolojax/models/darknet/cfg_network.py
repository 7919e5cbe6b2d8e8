"""The network that a Darknet .cfg describes."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
from jaxtyping import Array, Float

from yolojax.models import layers
from yolojax.models.darknet import sections
from yolojax.models.darknet.cfg import Cfg


class CfgNetwork(nn.Module):
    """Dropout does nothing."""

    unit: Callable[..., Any]
    """Makes a `ConvUnit`, with the network's settings bound."""
    cfg: Cfg
    channels: int
    """Of one prediction, which may be for other classes than the file's."""

    @nn.compact
    def __call__(self, images: Float[Array, "b h w 3"]) -> list[Float[Array, "b _ channels"]]:
        maps, outputs = {-1: images}, []
        for number, (section, inputs, _, _) in enumerate(self.cfg.layers):
            maps[number] = self._layer(number)(*(maps[each] for each in inputs))
            if isinstance(section, sections.Yolo):
                outputs.append(maps[number])
        return outputs

    @nn.nowrap
    def _layer(self, number: int) -> Any:
        match self.cfg.layers[number].section:
            case sections.Convolutional() as conv if anchors := self.cfg.anchors_of(number):
                return layers.Output(
                    anchors, self.channels, conv.size, name=f"layer{number}_output"
                )
            case sections.Convolutional() as conv:
                return self.unit(
                    conv.filters,
                    conv.size,
                    conv.stride,
                    activation=conv.activation,
                    groups=conv.groups,
                    frozen=self.cfg.is_frozen(number),
                    name=f"layer{number}",
                    **({} if conv.batch_normalize else {"norm": None}),
                )
            case sections.Maxpool(size=size, stride=stride):
                return layers.MaxPool(size or stride, stride)
            case sections.Upsample(stride=factor):
                return layers.Upsample(factor)
            case sections.Route(groups=groups, group_id=group):
                return layers.Route(groups, group)
            case sections.Shortcut(activation=activation):
                return layers.Shortcut(activation)
        return layers.ACTIVATIONS["linear"]
