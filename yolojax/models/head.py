"""YOLOv3's three-scale head."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from yolojax.detection.coding import CLASSES
from yolojax.detection.slots import ANCHORS_PER_CELL, STRIDES
from yolojax.models.layers import UnitFactory, darknet_conv, upsample

NARROW_CHANNELS = (512, 256, 128)


class Head(nn.Module):
    """Predicts at each stride, coarsest first, and hands each neck's features to the next."""

    unit: UnitFactory
    classes: int
    neck_depth: int

    @nn.compact
    def __call__(self, features: list[Float[Array, "b _ _ _"]]) -> Float[Array, "b slots channels"]:
        channels = CLASSES.start + self.classes
        outputs, neck = [], None
        for stride, narrow, x in zip(STRIDES, NARROW_CHANNELS, features, strict=True):
            if neck is not None:
                lateral = self.unit(narrow, 1, name=f"stride{stride}_lateral")(neck)
                x = jnp.concatenate([upsample(lateral), x], axis=-1)
            for layer in range(1, self.neck_depth + 1):
                width, kernel = (narrow, 1) if layer % 2 else (2 * narrow, 3)
                x = self.unit(width, kernel, name=f"stride{stride}_neck{layer}")(x)
            neck = x
            x = self.unit(2 * narrow, 3, name=f"stride{stride}_branch")(neck)
            # Full float32 on any device: less would round the boxes whose losses are compared.
            x = darknet_conv(
                ANCHORS_PER_CELL * channels,
                1,
                dtype=jnp.float32,
                precision="highest",
                name=f"stride{stride}_output",
            )(x)
            outputs.append(x.reshape(len(x), -1, channels))
        return jnp.concatenate(outputs, axis=1)
