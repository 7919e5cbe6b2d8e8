"""Darknet-53 (Redmon and Farhadi, arXiv:1804.02767, table 1)."""

from functools import partial

from yolojax.models.blocks import Blocks

STEM_CHANNELS = 32


def darknet53[Map](
    blocks: Blocks[Map], images: Map, depth: tuple[int, ...], stem: bool
) -> list[Map]:
    """A stem, then five stages that each halve the map and add `depth` residual blocks."""
    x = blocks.unit(STEM_CHANNELS, 3, stage=1, name="stem")(images) if stem else images
    stages = []
    for stage, count in enumerate(depth, start=1):
        unit, channels = partial(blocks.unit, stage=stage), STEM_CHANNELS * 2**stage
        x = unit(channels, 3, 2, name=f"stage{stage}_down")(x)
        for block in range(1, count + 1):
            narrow = unit(channels // 2, 1, name=f"stage{stage}_block{block}_reduce")(x)
            wide = unit(channels, 3, name=f"stage{stage}_block{block}_expand")(narrow)
            x = blocks.shortcut()(wide, x)
        stages.append(x)
    return stages
