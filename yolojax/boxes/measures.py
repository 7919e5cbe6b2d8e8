"""How well two boxes overlap: IoU and its three refinements.

Every measure takes `xyxy` boxes, broadcasts, reduces nothing and computes in float32 or wider.
No epsilon is added anywhere, so values do not depend on the boxes' units. A ratio with nothing
in its denominator is 0: two empty boxes have an IoU of 0.
"""

from collections.abc import Callable

import jax
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Real

from yolojax.boxes import terms
from yolojax.boxes.terms import as_boxes, as_pair

PairFunction = Callable[[Array, Array], Array]


@jax.jit
def iou(
    pred: Real[ArrayLike, "*#batch 4"], target: Real[ArrayLike, "*#batch 4"]
) -> Float[Array, "*batch"]:
    """Intersection over union, in [0, 1]."""
    return terms.overlap(*as_pair(pred, target))


@jax.jit
def giou(
    pred: Real[ArrayLike, "*#batch 4"], target: Real[ArrayLike, "*#batch 4"]
) -> Float[Array, "*batch"]:
    """Generalised IoU, in [-1, 1]: IoU - (C - U) / C.

    C is the enclosing box's area and U the union's. Rezatofighi et al., arXiv:1902.09630.
    """
    a, b = as_pair(pred, target)
    return terms.overlap(a, b) - terms.enclosure_penalty(a, b)


@jax.jit
def diou(
    pred: Real[ArrayLike, "*#batch 4"], target: Real[ArrayLike, "*#batch 4"]
) -> Float[Array, "*batch"]:
    """Distance IoU, in [-1, 1]: IoU - rho^2 / c^2.

    rho is the distance between the centres and c the enclosing box's diagonal.
    Zheng et al., arXiv:1911.08287.
    """
    a, b = as_pair(pred, target)
    return terms.overlap(a, b) - terms.distance_penalty(a, b)


@jax.jit
def ciou(
    pred: Real[ArrayLike, "*#batch 4"], target: Real[ArrayLike, "*#batch 4"]
) -> Float[Array, "*batch"]:
    """Complete IoU, in [-1.5, 1]: DIoU - alpha v.

    v = 4 / pi^2 (atan(w_target / h_target) - atan(w / h))^2, and alpha = v / (1 - IoU + v) is a
    weight, held constant under differentiation. Zheng et al., arXiv:1911.08287.
    """
    a, b = as_pair(pred, target)
    return terms.overlap(a, b) - terms.distance_penalty(a, b) - terms.aspect_penalty(a, b)


@jax.jit(static_argnames="measure")
def pairwise(
    measure: PairFunction, a: Real[ArrayLike, "n 4"], b: Real[ArrayLike, "m 4"]
) -> Float[Array, "n m"]:
    """`measure(a[i], b[j])` for all i and j. Use `jax.vmap` for a batch."""
    a, b = as_boxes(a), as_boxes(b)
    if a.ndim != 2 or b.ndim != 2:
        raise ValueError(f"pairwise takes [N, 4] and [M, 4] boxes, not {a.shape} and {b.shape}.")
    return jax.vmap(jax.vmap(measure, (None, 0)), (0, None))(a, b)
