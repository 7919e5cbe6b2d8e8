"""YOLOv3's three-scale head, and those of YOLOv3-spp and YOLOv3-tiny."""

import flax.linen as nn
from jaxtyping import Array, Float

from yolojax.models.architecture import Architecture
from yolojax.models.layers import MaxPool, Output, Route, UnitFactory, Upsample

_PYRAMID = (5, 9, 13)


class Head(nn.Module):
    """Predicts at each stride, coarsest first, and hands each neck's features to the next."""

    unit: UnitFactory
    architecture: Architecture

    @nn.compact
    def __call__(self, stages: list[Float[Array, "b _ _ _"]]) -> list[Float[Array, "b _ channels"]]:
        architecture = self.architecture
        is_tiny = architecture.head == "tiny"
        narrow, outputs, neck = 256 if is_tiny else 512, [], None
        for (stride, anchors, _), x in zip(architecture.scales, reversed(stages), strict=False):
            name, is_first = f"stride{stride}", neck is None
            if neck is not None:
                x = Route()(Upsample()(self.unit(narrow, 1, name=f"{name}_lateral")(neck)), x)
            depth = int(is_first) if is_tiny else architecture.neck_depth
            for layer in range(1, depth + 1):
                width, kernel = (narrow, 1) if layer % 2 else (2 * narrow, 3)
                x = self.unit(width, kernel, name=f"{name}_neck{layer}")(x)
                if architecture.head == "spp" and is_first and layer == min(depth, 3):
                    pooled = [MaxPool(size, 1)(x) for size in _PYRAMID]
                    x = self.unit(narrow, 1, name=f"{name}_pyramid")(Route()(*pooled[::-1], x))
            neck = x
            x = self.unit(2 * narrow, 3, name=f"{name}_branch")(neck)
            outputs.append(Output(anchors, architecture.channels, name=f"{name}_output")(x))
            narrow //= 2
        return outputs
