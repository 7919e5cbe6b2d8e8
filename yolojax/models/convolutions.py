"""Quicker routes to the convolutions that XLA takes slowly. They differ from it by round-off."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

_TILE, _KERNEL = 4, 3
_WINDOW = _TILE + _KERNEL - 1

# Reciprocal pairs near 1 lose fewer digits than the usual 0, ±1 and ±2.
_POINTS = (0, 2 / 3, -2 / 3, 3 / 2, -3 / 2)

# Below these, transforming the maps or the kernel costs more than the products save.
_FEWEST_CHANNELS, _FEWEST_VALUES = 64, 100_000


def convolve(
    x: Float[Array, "b h w c"],
    kernel: Float[Array, "k k c_in c_out"],
    strides: tuple[int, int],
    padding: Sequence[tuple[int, int]],
    **options: Any,
) -> Float[Array, "b h_out w_out c_out"]:
    """`lax.conv_general_dilated`, for an undilated kernel of side k and a padding of k // 2."""
    side, _, *channels = kernel.shape
    groups = options["feature_group_count"]
    if 1 < groups == channels[1] == x.shape[-1]:
        return _depthwise(x, kernel, strides, padding)
    if jax.default_backend() == "cpu" and groups == 1 and tuple(strides) == (1, 1):
        if side == 1:  # As a convolution, its kernel's gradient would transpose both maps.
            return (jax.lax.collapse(x, 0, 3) @ kernel[0, 0]).reshape(*x.shape[:3], -1)
        is_wide = min(channels) >= _FEWEST_CHANNELS
        if side == _KERNEL and is_wide and min(channels) * math.prod(x.shape[:3]) >= _FEWEST_VALUES:
            return _winograd(x, kernel)
    return jax.lax.conv_general_dilated(x, kernel, strides, padding, **options)


def _depthwise(
    x: Float[Array, "b h w c"],
    kernel: Float[Array, "k k 1 c"],
    strides: tuple[int, int],
    padding: Sequence[tuple[int, int]],
) -> Float[Array, "b h_out w_out c"]:
    """A sum of shifted maps. XLA's own CPU routine takes the channels one at a time."""
    padded, (_, height, width, _) = jnp.pad(x, [(0, 0), *padding, (0, 0)]), x.shape
    total = jnp.zeros((), jnp.float32)
    for row, column in np.ndindex(kernel.shape[:2]):
        shifted = padded[:, row : row + height : strides[0], column : column + width : strides[1]]
        total += shifted * kernel[row, column].reshape(1, 1, 1, -1).astype(jnp.float32)
    return total.astype(x.dtype)


@jax.jit
def _winograd(
    x: Float[Array, "b h w c"], kernel: Float[Array, "3 3 c c_out"]
) -> Float[Array, "b h w c_out"]:
    """Each 4 x 4 tile from 36 products in place of 144 (Lavin and Gray, arXiv:1509.09308).

    Every stage is a matrix product, so the gradients are as quick.
    """
    images, height, width, channels = x.shape
    rows, columns = math.ceil(height / _TILE), math.ceil(width / _TILE)
    margins = (1, rows * _TILE + 1 - height), (1, columns * _TILE + 1 - width)
    padded = jnp.pad(x, [(0, 0), *margins, (0, 0)])
    in_row, in_column, image, row, column = jnp.indices(
        (_WINDOW, _WINDOW, images, rows, columns), sparse=True
    )
    place = image, row * _TILE + in_row, column * _TILE + in_column
    pixel = jnp.ravel_multi_index(place, padded.shape[:3], mode="clip")
    windows = padded.reshape(-1, channels).at[pixel.ravel()].get(mode="promise_in_bounds")

    def transform(along_each_axis: np.ndarray, squares: Array) -> Array:
        dtype = jnp.promote_types(x.dtype, jnp.float32)
        matrix = jnp.asarray(np.kron(along_each_axis, along_each_axis), dtype)
        return matrix @ squares.reshape(matrix.shape[1], -1).astype(dtype)

    maps = transform(np.linalg.inv(_powers(_WINDOW)).T, windows).reshape(_WINDOW**2, -1, channels)
    weights = transform(_powers(_KERNEL), kernel).reshape(_WINDOW**2, channels, -1)
    tiles = transform(_powers(_TILE).T, maps @ weights)
    tiles = tiles.reshape(_TILE, _TILE, images, rows, columns, -1).transpose(2, 3, 0, 4, 1, 5)
    whole = tiles.reshape(images, rows * _TILE, columns * _TILE, -1)
    return whole[:, :height, :width].astype(x.dtype)


def _powers(count: int) -> Float[np.ndarray, "6 count"]:
    """Evaluates a polynomial of `count` coefficients at the five points, and at infinity."""
    return np.vstack([np.vander(_POINTS, count, increasing=True), np.eye(count)[-1]])
