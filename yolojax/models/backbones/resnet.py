"""ResNets (He et al., arXiv:1512.03385) as timm builds them: a bottleneck strides in its 3 x 3."""

from functools import partial

import flax.linen as nn
from jaxtyping import Array, Float

from yolojax.models.layers import MaxPool, Shortcut, UnitFactory


class ResNet(nn.Module):
    """The stem is stage 1, and stages 2 to 5 have `depth` blocks."""

    unit: UnitFactory
    depth: tuple[int, ...]
    bottleneck: bool

    @nn.compact
    def __call__(self, images: Float[Array, "b h w 3"]) -> list[Float[Array, "b _ _ _"]]:
        stages = [self.unit(64, 7, 2, stage=1, name="stem")(images)]
        x = MaxPool(3, 2)(stages[0])
        for stage, blocks in enumerate(self.depth, start=2):
            for block in range(1, blocks + 1):
                x = self._block(x, stage, block)
            stages.append(x)
        return stages

    @nn.nowrap
    def _block(self, x: Float[Array, "b h w c"], stage: int, block: int) -> Float[Array, "b _ _ _"]:
        unit, name = partial(self.unit, stage=stage), f"stage{stage}_block{block}"
        narrow, stride = 16 * 2**stage, 2 if block == 1 and stage > 2 else 1
        if self.bottleneck:
            *inner, (wide, kernel, _) = (narrow, 1, 1), (narrow, 3, stride), (4 * narrow, 1, 1)
        else:
            *inner, (wide, kernel, _) = (narrow, 3, stride), (narrow, 3, 1)
        skip = x
        for number, layer in enumerate(inner, start=1):
            x = unit(*layer, name=f"{name}_conv{number}")(x)
        x = unit(wide, kernel, activation="linear", name=f"{name}_conv{len(inner) + 1}")(x)
        if block == 1 and (stride > 1 or self.bottleneck):
            skip = unit(wide, 1, stride, activation="linear", name=f"{name}_project")(skip)
        return Shortcut("relu")(x, skip)
