"""Where the box loss acts in one image. Nothing here enters the gradient."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from yolojax.boxes import iou
from yolojax.detection.box_terms import Positives
from yolojax.detection.matching import Matches

IOU_BINS = 10

RECALLED = 0.5
"""A truth is recalled if an anchor's shape has a higher IoU with its own."""


class Diagnostics(NamedTuple):
    """Sums over each image."""

    truths: Float[Array, "*batch"]
    recalled: Float[Array, "*batch"]
    collisions: Float[Array, "*batch"]
    """Truths that lost their slot to a different box."""
    overlap: Float[Array, "*batch"]
    """The positives' IoU with their truths."""
    disjoint: Float[Array, "*batch"]
    """Positives with an IoU of 0."""
    positives_by_iou: Float[Array, "*batch bins"]
    gradient_by_iou: Float[Array, "*batch bins"]
    """The lengths of those positives' gradients."""
    squared_gradient: Float[Array, "*batch"]


def diagnose(
    positives: Positives,
    used: Bool[Array, " rows"],
    matches: Matches,
    is_truth: Bool[Array, " truths"],
    gradient: Float[Array, "rows 4"],
) -> Diagnostics:
    """`gradient` is the weighted box term's, at the network's outputs."""
    overlap = iou(positives.predicted, positives.target)
    squared = (gradient**2).sum(axis=-1)
    bins = jnp.minimum(overlap * IOU_BINS, IOU_BINS - 1).astype(jnp.int32)
    in_bin = jax.nn.one_hot(bins, IOU_BINS, dtype=bool) & used[:, None]

    def count(flags: Array) -> Array:
        return flags.sum(axis=0, dtype=overlap.dtype)

    return Diagnostics(
        truths=count(is_truth),
        recalled=count(is_truth & (matches.fit > RECALLED)),
        collisions=count(matches.collides),
        overlap=jnp.sum(overlap, where=used),
        disjoint=count(used & (overlap == 0)),
        positives_by_iou=count(in_bin),
        gradient_by_iou=jnp.where(in_bin, jnp.sqrt(squared)[:, None], 0).sum(axis=0),
        squared_gradient=jnp.sum(squared, where=used),
    )
