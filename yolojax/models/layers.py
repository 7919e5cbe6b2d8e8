"""The layers that Darknet builds its networks from."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

LEAKY_SLOPE = 0.1
BATCH_NORM_EPSILON = 1e-5

UnitFactory = Callable[..., nn.Module]
"""Makes a `ConvUnit` from (channels, kernel, stride, name), the network's own settings bound."""


def darknet_conv(channels: int, kernel: int, stride: int = 1, **options: Any) -> nn.Conv:
    """Pads both sides alike. At stride 2, "SAME" would not, and shifts the map by a pixel."""
    return nn.Conv(channels, (kernel, kernel), stride, padding=kernel // 2, **options)


class ConvUnit(nn.Module):
    """Convolution, batch norm, leaky ReLU."""

    channels: int
    kernel: int
    stride: int = 1
    norm: Callable[..., nn.Module] = nn.BatchNorm
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h_out w_out c_out"]:
        x = darknet_conv(
            self.channels, self.kernel, self.stride, use_bias=False, dtype=self.dtype, name="conv"
        )(x)
        # The one-pass variance, E[x^2] - E[x]^2, is all round-off when the mean is large.
        x = self.norm(
            epsilon=BATCH_NORM_EPSILON, use_fast_variance=False, dtype=self.dtype, name="norm"
        )(x)
        return nn.leaky_relu(x, LEAKY_SLOPE)


def upsample(x: Float[Array, "b h w c"]) -> Float[Array, "b 2*h 2*w c"]:
    """Nearest-neighbour doubling."""
    return x.repeat(2, axis=1).repeat(2, axis=2)
