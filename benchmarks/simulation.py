"""`yolojax.lab.simulate` beside the same experiment as a plain `lax.scan`, with compilation."""

import itertools
import time
from collections.abc import Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from contest import Row
from jaxtyping import Array

from yolojax.lab import simulate
from yolojax.lab.descent import RATES
from yolojax.loss_names import ORIGINAL

RATIOS, AREAS = (1 / 4, 1 / 3, 1 / 2, 1, 2, 3, 4), (0.5, 0.67, 0.75, 1, 1.33, 1.5, 2)
REPEATS = 2


def plain_loss(name: str, box: Array, target: Array) -> tuple[Array, Array]:
    """The summed loss and each IoU, of [4, cases] arrays of x, y, width and height."""
    low, high = box[:2] - box[2:] / 2, box[:2] + box[2:] / 2
    target_low, target_high = target[:2] - target[2:] / 2, target[:2] + target[2:] / 2
    inner = jnp.maximum(jnp.minimum(high, target_high) - jnp.maximum(low, target_low), 0)
    hull = jnp.maximum(high, target_high) - jnp.minimum(low, target_low)
    union = box[2] * box[3] + target[2] * target[3] - inner[0] * inner[1]
    iou = inner[0] * inner[1] / union
    offset = box[:2] - target[:2]
    distance = (offset[0] ** 2 + offset[1] ** 2) / (hull[0] ** 2 + hull[1] ** 2)
    v = (2 / np.pi * (jnp.arctan(target[2] / target[3]) - jnp.arctan(box[2] / box[3]))) ** 2
    penalties = {
        "iou": 0 * iou,
        "giou": 1 - union / (hull[0] * hull[1]),
        "diou": distance,
        "ciou": distance + jax.lax.stop_gradient(v / (1 - iou + v + 1e-7)) * v,
    }
    return (1 - iou + penalties[name]).sum(), iou


@partial(jax.jit, static_argnums=0)
def plain_scan(name: str, start: Array, target: Array) -> Array:
    def step(box: Array, rate: Array) -> tuple[Array, Array]:
        gradient, iou = jax.grad(partial(plain_loss, name), has_aux=True)(box, target)
        box -= rate * (2 - iou) * gradient
        return box, jnp.abs(box - target).sum()

    return jax.lax.scan(step, start, jnp.asarray(RATES))[1]


def plain(centres: np.ndarray) -> list[np.ndarray]:
    shapes = np.array(list(itertools.product(AREAS, RATIOS, RATIOS)))
    area, ratio, wanted = np.tile(shapes, (len(centres), 1)).T
    x, y = centres.repeat(len(shapes), axis=0).T
    start = jnp.array([x, y, np.sqrt(area * ratio), np.sqrt(area / ratio)])
    target = jnp.array([0 * x + 10, 0 * y + 10, np.sqrt(wanted), 1 / np.sqrt(wanted)])
    return [np.asarray(plain_scan(name, start, target)) for name in ORIGINAL]


def simulation() -> Iterator[Row]:
    own, peer = [], []
    for _ in range(REPEATS):
        jax.clear_caches()
        began = time.perf_counter()
        outcomes = simulate()
        between = time.perf_counter()
        curves = plain(outcomes["iou"].centres)
        own.append(between - began)
        peer.append(time.perf_counter() - between)
        errors = np.array([each.errors for each in outcomes.values()])
        np.testing.assert_allclose(curves, errors, atol=1e-3 * errors.max())
    yield Row("The simulation", own, "A plain lax.scan", peer)
