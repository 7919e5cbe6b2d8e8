"""The backbones that shrink their maps by pooling: Darknet-19 and YOLOv3-tiny's."""

import flax.linen as nn
from jaxtyping import Array, Float

from yolojax.models.layers import MaxPool, UnitFactory


class Darknet19(nn.Module):
    """Redmon and Farhadi, arXiv:1612.08242, without the classifier."""

    unit: UnitFactory

    @nn.compact
    def __call__(self, images: Float[Array, "b h w 3"]) -> list[Float[Array, "b _ _ _"]]:
        x = self.unit(32, 3, stage=1, name="stem")(images)
        stages = []
        for stage, layers in enumerate((1, 3, 3, 5, 5), start=1):
            x, wide = MaxPool(2, 2)(x), 32 * 2**stage
            for layer in range(1, layers + 1):
                channels, kernel = (wide, 3) if layer % 2 else (wide // 2, 1)
                x = self.unit(channels, kernel, stage=stage, name=f"stage{stage}_conv{layer}")(x)
            stages.append(x)
        return stages


class Tiny(nn.Module):
    unit: UnitFactory

    @nn.compact
    def __call__(self, images: Float[Array, "b h w 3"]) -> list[Float[Array, "b _ _ _"]]:
        x = self.unit(16, 3, stage=1, name="stem")(images)
        stages = []
        for stage in range(1, 6):
            x = self.unit(16 * 2**stage, 3, stage=stage, name=f"stage{stage}_conv1")(
                MaxPool(2, 2)(x)
            )
            stages.append(x)
        return [*stages[:-1], self.unit(1024, 3, stage=5, name="stage5_conv2")(MaxPool(2, 1)(x))]
