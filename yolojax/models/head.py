"""YOLOv3's three-scale head, and those of YOLOv3-spp and YOLOv3-tiny."""

from collections.abc import Sequence

from yolojax.models.architecture import Architecture
from yolojax.models.blocks import Blocks

_PYRAMID = (5, 9, 13)


def head[Map](blocks: Blocks[Map], architecture: Architecture, stages: Sequence[Map]) -> list[Map]:
    """Predicts at each stride, coarsest first, and hands each neck's features to the next."""
    unit, is_tiny = blocks.scaled(architecture.width).unit, architecture.head == "tiny"
    narrow, outputs, neck = 256 if is_tiny else 512, [], None
    for (stride, anchors, _), x in zip(architecture.scales, reversed(stages), strict=False):
        name, is_first = f"stride{stride}", neck is None
        if neck is not None:
            x = blocks.route()(blocks.upsample()(unit(narrow, 1, name=f"{name}_lateral")(neck)), x)
        depth = int(is_first) if is_tiny else architecture.neck_depth
        for layer in range(1, depth + 1):
            width, kernel = (narrow, 1) if layer % 2 else (2 * narrow, 3)
            x = unit(width, kernel, name=f"{name}_neck{layer}")(x)
            if architecture.head == "spp" and is_first and layer == min(depth, 3):
                pooled = [blocks.max_pool(size, 1)(x) for size in _PYRAMID]
                x = unit(narrow, 1, name=f"{name}_pyramid")(blocks.route()(*pooled[::-1], x))
        neck = x
        x = unit(2 * narrow, 3, name=f"{name}_branch")(neck)
        outputs.append(blocks.output(anchors, architecture.channels, name=f"{name}_output")(x))
        narrow //= 2
    return outputs
