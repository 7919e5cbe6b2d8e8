"""The layers that every network here is built from: those of Darknet.

Even the ones without weights are modules, so that `tracing` can see a network's whole graph.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from yolojax.models.convolutions import convolve
from yolojax.models.darknet.sections import Activation

BATCH_NORM_EPSILON = 1e-5

ACTIVATIONS: dict[Activation, Callable[[Array], Array]] = {
    "linear": lambda x: x,
    "leaky": partial(nn.leaky_relu, negative_slope=0.1),
    "relie": partial(nn.leaky_relu, negative_slope=0.01),
    "relu": nn.relu,
    "logistic": nn.sigmoid,
    "swish": nn.silu,
    "mish": jax.nn.mish,
}


def darknet_conv(channels: int, kernel: int, stride: int = 1, **options: Any) -> nn.Conv:
    """Pads both sides alike. At stride 2, "SAME" would not, and shifts the map by a pixel."""
    shape = channels, (kernel, kernel), stride
    return nn.Conv(*shape, padding=kernel // 2, conv_general_dilated=convolve, **options)


class ConvUnit(nn.Module):
    """Convolution, batch norm or else a bias, and activation."""

    channels: int
    kernel: int
    stride: int = 1
    norm: Callable[..., nn.Module] | None = nn.BatchNorm
    dtype: DTypeLike = jnp.float32
    activation: Activation = "leaky"
    groups: int = 1
    frozen: bool = False
    """Such a unit normalises by its stored statistics, and training leaves its weights alone."""

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h_out w_out c_out"]:
        x = darknet_conv(
            self.channels,
            self.kernel,
            self.stride,
            feature_group_count=self.groups,
            use_bias=self.norm is None,
            dtype=self.dtype,
            name="conv",
        )(x)
        if self.norm:
            stored = {"use_running_average": True} if self.frozen else {}
            # The one-pass variance, E[x^2] - E[x]^2, is all round-off when the mean is large.
            x = self.norm(
                epsilon=BATCH_NORM_EPSILON,
                use_fast_variance=False,
                dtype=self.dtype,
                name="norm",
                **stored,
            )(x)
        return ACTIVATIONS[self.activation](x)


class Output(nn.Module):
    """The linear convolution that gives one scale's raw predictions."""

    anchors: int
    channels: int
    """For each anchor."""
    kernel: int = 1

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b slots channels"]:
        # Full float32 on any device: less would round the boxes whose losses are compared.
        conv = darknet_conv(
            self.anchors * self.channels, self.kernel, dtype=jnp.float32, precision="highest"
        )
        nn.share_scope(self, conv)
        return conv(x).reshape(len(x), -1, self.channels)


class MaxPool(nn.Module):
    """Pads by size - 1 in all, with any odd pixel at the right and the bottom."""

    size: int
    stride: int

    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h_out w_out c"]:
        padding = [((self.size - 1) // 2, self.size // 2)] * 2
        return nn.max_pool(x, (self.size,) * 2, (self.stride,) * 2, padding)


class Upsample(nn.Module):
    """Nearest-neighbour."""

    factor: int = 2

    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h_out w_out c"]:
        return x.repeat(self.factor, axis=1).repeat(self.factor, axis=2)


class Route(nn.Module):
    """Joins maps along their channels, taking one of `groups` equal parts of each."""

    groups: int = 1
    group: int = 0

    def __call__(self, *maps: Float[Array, "b h w _"]) -> Float[Array, "b h w c"]:
        return jnp.concatenate([jnp.split(x, self.groups, -1)[self.group] for x in maps], axis=-1)


class Shortcut(nn.Module):
    activation: Activation = "linear"

    def __call__(
        self, x: Float[Array, "b h w c"], skip: Float[Array, "b h w c"]
    ) -> Float[Array, "b h w c"]:
        return ACTIVATIONS[self.activation](skip + x)


class Normalise(nn.Module):
    """The change of input that a pretrained backbone expects."""

    mean: tuple[float, float, float]
    std: tuple[float, float, float]

    def __call__(self, images: Float[Array, "b h w 3"]) -> Float[Array, "b h w 3"]:
        mean, std = jnp.array([self.mean, self.std]).reshape(2, 1, 1, 1, 3)
        return (images - mean) / std
