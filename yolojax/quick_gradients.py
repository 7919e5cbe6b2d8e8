"""Three of JAX's functions, with the same gradients at a fraction of the cost."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array

Pair = tuple[Array, Array]


@jax.custom_jvp
def maximum(a: Array, b: Array) -> Array:
    return jnp.maximum(a, b)


@jax.custom_jvp
def minimum(a: Array, b: Array) -> Array:
    return jnp.minimum(a, b)


def _of_larger(pair: Pair, tangents: Pair) -> Array:
    """JAX shares a tie by dividing, and XLA gives each division a pass over memory of its own."""
    a, b = pair
    share = jnp.where(a > b, 1, jnp.where(a < b, 0, 0.5))
    return share * tangents[0] + (1 - share) * tangents[1]


maximum.defjvp(lambda pair, tangents: (maximum(*pair), _of_larger(pair, tangents)))
minimum.defjvp(lambda pair, tangents: (minimum(*pair), _of_larger(pair[::-1], tangents)))


def unstack(array: Array, *, axis: int) -> tuple[Array, ...]:
    return _unstack(array, axis % array.ndim)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _unstack(array: Array, axis: int) -> tuple[Array, ...]:
    return jnp.unstack(array, axis=axis)


@_unstack.defjvp
def _unstack_jvp(
    axis: int, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    """JAX's gradient is a concatenation, and XLA's CPU code for one is not vectorised."""
    parts, (tangent,) = _unstack(*primals, axis), tangents
    place = jax.lax.broadcasted_iota(jnp.int32, tangent.shape, axis)
    return parts, tuple(jnp.where(place == n, tangent, 0).sum(axis) for n in range(len(parts)))
