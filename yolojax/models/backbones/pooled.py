"""The backbones that shrink their maps by pooling: Darknet-19 and YOLOv3-tiny's."""

from yolojax.models.blocks import Blocks


def darknet19[Map](blocks: Blocks[Map], images: Map) -> list[Map]:
    """Redmon and Farhadi, arXiv:1612.08242, without the classifier."""
    x = blocks.unit(32, 3, stage=1, name="stem")(images)
    stages = []
    for stage, layers in enumerate((1, 3, 3, 5, 5), start=1):
        x, wide = blocks.max_pool(2, 2)(x), 32 * 2**stage
        for layer in range(1, layers + 1):
            channels, kernel = (wide, 3) if layer % 2 else (wide // 2, 1)
            x = blocks.unit(channels, kernel, stage=stage, name=f"stage{stage}_conv{layer}")(x)
        stages.append(x)
    return stages


def tiny[Map](blocks: Blocks[Map], images: Map) -> list[Map]:
    x = blocks.unit(16, 3, stage=1, name="stem")(images)
    stages = []
    for stage in range(1, 6):
        x = blocks.max_pool(2, 2)(x)
        x = blocks.unit(16 * 2**stage, 3, stage=stage, name=f"stage{stage}_conv1")(x)
        stages.append(x)
    x = blocks.max_pool(2, 1)(x)
    return [*stages[:-1], blocks.unit(1024, 3, stage=5, name="stage5_conv2")(x)]
