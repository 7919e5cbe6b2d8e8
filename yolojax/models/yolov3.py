"""The whole detector."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from yolojax.config import ModelConfig
from yolojax.models.architecture import RESNETS, Architecture
from yolojax.models.backbones.darknet53 import Darknet53
from yolojax.models.backbones.pooled import Darknet19, Tiny
from yolojax.models.backbones.resnet import ResNet
from yolojax.models.darknet.cfg import parse_cfg
from yolojax.models.darknet.cfg_network import CfgNetwork
from yolojax.models.head import Head
from yolojax.models.layers import ConvUnit, Normalise, UnitFactory

COARSEST_STRIDE = 32

Features = tuple[Float[Array, "... _ _ _"], ...]
"""A backbone's maps at strides 8, 16 and 32."""


class YOLOv3(nn.Module):
    """A backbone and a head, or the network of a Darknet .cfg.

    In training, batch norm also averages over the mapped axis `axis_name`, or over each of the
    `axis_index_groups` along it.
    """

    architecture: Architecture
    config: ModelConfig = ModelConfig()
    """For what is not structure: the activations' type, batch norm and freezing."""
    axis_name: str | None = None
    axis_index_groups: tuple[tuple[int, ...], ...] | None = None

    @nn.compact
    def __call__(
        self, images: Float[Array, "b h w 3"], *, train: bool = False
    ) -> Float[Array, "b slots channels"]:
        """From RGB in [0, 1] to raw outputs, ordered as `detection.slots` describes."""
        if any(side % COARSEST_STRIDE for side in images.shape[1:3]):
            raise ValueError(f"Image sides must be multiples of 32, not {images.shape[1:3]}.")
        architecture = self.architecture
        if not architecture.cfg:
            return self.from_features(self.features(images, train=train), train=train)
        network = CfgNetwork(
            self._unit(train), parse_cfg(architecture.cfg), architecture.channels, name="cfg"
        )
        return jnp.concatenate(network(images), axis=1)

    @nn.compact
    def features(self, images: Float[Array, "b h w 3"], *, train: bool = False) -> Features:
        """The backbone alone. A .cfg's network has none."""
        if mean_and_std := self.architecture.backbone.mean_and_std:
            images = Normalise(*mean_and_std)(images)
        return tuple(self._backbone(self._unit(train))(images)[-3:])

    @nn.compact
    def from_features(
        self, features: Features, *, train: bool = False
    ) -> Float[Array, "b slots channels"]:
        """The head alone."""
        unit = partial(_scaled, self._unit(train), self.architecture.width)
        return jnp.concatenate(Head(unit, self.architecture, name="head")(list(features)), axis=1)

    @nn.nowrap
    def _unit(self, train: bool) -> UnitFactory:
        norm = partial(
            nn.BatchNorm,
            use_running_average=not train,
            momentum=self.config.batch_norm_momentum,
            axis_name=self.axis_name,
            axis_index_groups=self.axis_index_groups,
        )
        return partial(ConvUnit, norm=norm, dtype=jnp.dtype(self.config.dtype))

    @nn.nowrap
    def _backbone(self, plain_unit: UnitFactory) -> nn.Module:
        backbone = self.architecture.backbone
        usual = partial(
            plain_unit, activation="relu" if backbone.name in RESNETS else backbone.leaky
        )

        def unit(*shape: int, stage: int, **options: Any) -> nn.Module:
            frozen = stage <= self.config.frozen_stages
            return _scaled(usual, backbone.width, *shape, frozen=frozen, **options)

        match backbone.name:
            case "darknet53":
                return Darknet53(unit, backbone.depth, name="backbone")
            case "darknet19":
                return Darknet19(unit, name="backbone")
            case "tiny":
                return Tiny(unit, name="backbone")
        return ResNet(unit, *RESNETS[backbone.name], name="backbone")


def _scaled(
    unit: UnitFactory, width: float, channels: int, *shape: int, **options: Any
) -> nn.Module:
    return unit(max(1, round(channels * width)), *shape, **options)
