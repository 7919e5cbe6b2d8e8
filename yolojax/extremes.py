"""JAX's `maximum` and `minimum`, with the same gradients at a fraction of the cost.

JAX's own rule shares a tie by dividing, and XLA gives each division a pass over memory of its own.
"""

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
    a, b = pair
    share = jnp.where(a > b, 1, jnp.where(a < b, 0, 0.5))
    return share * tangents[0] + (1 - share) * tangents[1]


maximum.defjvp(lambda pair, tangents: (maximum(*pair), _of_larger(pair, tangents)))
minimum.defjvp(lambda pair, tangents: (minimum(*pair), _of_larger(pair[::-1], tangents)))
