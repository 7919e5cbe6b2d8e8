"""ResNets (He et al., arXiv:1512.03385) as timm builds them: a bottleneck strides in its 3 x 3."""

from functools import partial

from yolojax.models.blocks import Blocks


def resnet[Map](
    blocks: Blocks[Map], images: Map, depth: tuple[int, ...], bottleneck: bool
) -> list[Map]:
    """The stem is stage 1, and stages 2 to 5 have `depth` blocks."""
    stages = [blocks.unit(64, 7, 2, stage=1, name="stem")(images)]
    x = blocks.max_pool(3, 2)(stages[0])
    for stage, count in enumerate(depth, start=2):
        for block in range(1, count + 1):
            x = _residual(blocks, x, stage, block, bottleneck)
        stages.append(x)
    return stages


def _residual[Map](blocks: Blocks[Map], x: Map, stage: int, block: int, bottleneck: bool) -> Map:
    unit, name = partial(blocks.unit, stage=stage), f"stage{stage}_block{block}"
    narrow, stride = 16 * 2**stage, 2 if block == 1 and stage > 2 else 1
    if bottleneck:
        *inner, (wide, kernel, _) = (narrow, 1, 1), (narrow, 3, stride), (4 * narrow, 1, 1)
    else:
        *inner, (wide, kernel, _) = (narrow, 3, stride), (narrow, 3, 1)
    skip = x
    for number, layer in enumerate(inner, start=1):
        x = unit(*layer, name=f"{name}_conv{number}")(x)
    x = unit(wide, kernel, activation="linear", name=f"{name}_conv{len(inner) + 1}")(x)
    if block == 1 and (stride > 1 or bottleneck):
        skip = unit(wide, 1, stride, activation="linear", name=f"{name}_project")(skip)
    return blocks.shortcut("relu")(x, skip)
