"""The whole detector."""

from collections.abc import Callable
from functools import partial
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from yolojax.config import ModelConfig
from yolojax.detection.scales import COARSEST_STRIDE
from yolojax.models.architecture import Architecture
from yolojax.models.backbones import stages_of
from yolojax.models.blocks import Blocks
from yolojax.models.darknet.cfg import parse_cfg
from yolojax.models.darknet.cfg_network import CfgNetwork
from yolojax.models.head import head
from yolojax.models.layers import ConvUnit, MaxPool, Normalise, Output, Route, Shortcut, Upsample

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
            self._blocks(train).unit, parse_cfg(architecture.cfg), architecture.channels, name="cfg"
        )
        return jnp.concatenate(network(images), axis=1)

    @nn.compact
    def features(self, images: Float[Array, "b h w 3"], *, train: bool = False) -> Features:
        """The backbone alone. A .cfg's network has none."""
        backbone = self.architecture.backbone
        if backbone.mean_and_std:
            images = Normalise(*backbone.mean_and_std)(images)
        build = partial(stages_of, self._blocks(train), backbone, self.config.frozen_stages)
        return tuple(_Part(build, name="backbone")(images)[-3:])

    @nn.compact
    def from_features(
        self, features: Features, *, train: bool = False
    ) -> Float[Array, "b slots channels"]:
        """The head alone."""
        build = partial(head, self._blocks(train), self.architecture)
        return jnp.concatenate(_Part(build, name="head")(features), axis=1)

    @nn.nowrap
    def _blocks(self, train: bool) -> Blocks[Array]:
        norm = partial(
            nn.BatchNorm,
            use_running_average=not train,
            momentum=self.config.batch_norm_momentum,
            axis_name=self.axis_name,
            axis_index_groups=self.axis_index_groups,
        )
        unit = partial(ConvUnit, norm=norm, dtype=jnp.dtype(self.config.dtype))
        return Blocks(unit, Output, MaxPool, Upsample, Route, Shortcut)


class _Part(nn.Module):
    """Gathers under one name the layers that a function builds."""

    build: Callable[[Any], list[Array]]

    @nn.compact
    def __call__(self, inputs: Any) -> list[Array]:
        return self.build(inputs)
