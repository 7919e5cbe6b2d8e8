"""Darknet-53 (Redmon and Farhadi, arXiv:1804.02767, table 1)."""

from functools import partial

import flax.linen as nn
from jaxtyping import Array, Float

from yolojax.models.layers import Shortcut, UnitFactory

STEM_CHANNELS = 32


class Darknet53(nn.Module):
    """A stem, then five stages that each halve the map and add `depth` residual blocks."""

    unit: UnitFactory
    depth: tuple[int, ...]

    @nn.compact
    def __call__(self, images: Float[Array, "b h w 3"]) -> list[Float[Array, "b _ _ _"]]:
        """Each stage's feature map."""
        x = self.unit(STEM_CHANNELS, 3, stage=1, name="stem")(images)
        stages = []
        for stage, blocks in enumerate(self.depth, start=1):
            unit, channels = partial(self.unit, stage=stage), STEM_CHANNELS * 2**stage
            x = unit(channels, 3, 2, name=f"stage{stage}_down")(x)
            for block in range(1, blocks + 1):
                narrow = unit(channels // 2, 1, name=f"stage{stage}_block{block}_reduce")(x)
                wide = unit(channels, 3, name=f"stage{stage}_block{block}_expand")(narrow)
                x = Shortcut()(wide, x)
            stages.append(x)
        return stages
