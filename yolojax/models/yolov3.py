"""The whole detector."""

from functools import partial

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from yolojax.config import ModelConfig
from yolojax.detection.slots import STRIDES
from yolojax.models.darknet53 import Darknet53
from yolojax.models.head import Head
from yolojax.models.layers import ConvUnit


class YOLOv3(nn.Module):
    """Darknet-53 and the three-scale head. With the default config it is the paper's network.

    In training, batch norm also averages over the mapped axis `axis_name`, or over each of the
    `axis_index_groups` along it.
    """

    classes: int
    config: ModelConfig = ModelConfig()
    axis_name: str | None = None
    axis_index_groups: tuple[tuple[int, ...], ...] | None = None

    @nn.compact
    def __call__(
        self, images: Float[Array, "b h w 3"], *, train: bool = False
    ) -> Float[Array, "b slots channels"]:
        """From RGB in [0, 1] to raw outputs, ordered as `detection.slots` describes."""
        if any(side % max(STRIDES) for side in images.shape[1:3]):
            raise ValueError(f"Image sides must be multiples of 32, not {images.shape[1:3]}.")
        norm = partial(
            nn.BatchNorm,
            use_running_average=not train,
            momentum=self.config.batch_norm_momentum,
            axis_name=self.axis_name,
            axis_index_groups=self.axis_index_groups,
        )

        def unit(channels: int, kernel: int, stride: int = 1, *, name: str) -> ConvUnit:
            scaled = max(1, round(channels * self.config.width))
            return ConvUnit(scaled, kernel, stride, norm, jnp.dtype(self.config.dtype), name=name)

        features = Darknet53(unit, self.config.depth, name="backbone")(images)
        return Head(unit, self.classes, self.config.neck_depth, name="head")(features)
