"""The regression experiment of the DIoU paper (Zheng et al., arXiv:1911.08287)."""

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from yolojax.errors import InputError
from yolojax.lab.descent import MIDDLE, RATES, Descent, Gradients, descent_of
from yolojax.lab.probe import Losses, losses_by_title
from yolojax.lab.published import Xywh
from yolojax.loss_names import ORIGINAL
from yolojax.process import usable_cores

CENTRES, MOST_CENTRES = 5000, 50_000
RADIUS = 3.0

_RATIOS = (1 / 4, 1 / 3, 1 / 2, 1, 2, 3, 4)
_AREAS = (0.5, 0.67, 0.75, 1, 1.33, 1.5, 2)
_SHAPES = np.array(list(itertools.product(_AREAS, _RATIOS, _RATIOS)))
"""A start's area, its width over height, and its target's."""
CASES_PER_CENTRE = len(_SHAPES)

_CHUNK = 20  # Centres whose cases stay in a core's cache through all the steps.
_CPU_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}


class Outcome(NamedTuple):
    errors: Float[np.ndarray, " steps"]
    """|dx| + |dy| + |dw| + |dh| after each step, summed over all cases."""
    centres: Float[np.ndarray, "centres 2"]
    final_errors: Float[np.ndarray, " centres"]
    """The last step's, summed over the cases that start at each centre."""
    diverged: int
    """Cases that did not stay finite. Any sum that has one is NaN."""


def simulate(
    losses: Losses = ORIGINAL,
    *,
    gradients: Gradients = "exact",
    centres: int = CENTRES,
    on_progress: Callable[[int], None] = lambda losses: None,
) -> dict[str, Outcome]:
    """343 cases start from each centre."""
    if not 1 <= centres <= MOST_CENTRES:
        raise InputError(f"centres is {centres:,}. Give a count from 1 to {MOST_CENTRES:,}.")
    descents = {name: descent_of(loss, gradients) for name, loss in losses_by_title(losses).items()}
    points, outcomes = _disc(centres), {}
    with ThreadPoolExecutor(len(usable_cores())) as pool:
        for name, descent in descents.items():
            outcomes[name] = _outcome(descent, points, pool)
            on_progress(len(outcomes))
    return outcomes


def _disc(count: int) -> Float[np.ndarray, "centres 2"]:
    """Evenly by area, on a sunflower's spiral. The paper's random draw had no seed."""
    number = np.arange(count) + 0.5
    radius, angle = RADIUS * np.sqrt(number / count), number * np.pi * (3 - np.sqrt(5))
    return MIDDLE + radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=1)


def _outcome(
    descent: Descent, points: Float[np.ndarray, "centres 2"], pool: ThreadPoolExecutor
) -> Outcome:
    # A running mean is over all cases, and an accelerator wants them all at once.
    is_cpu = jax.default_backend() == "cpu"
    is_chunked = is_cpu and descent.update_rate is None
    size = (
        next(n for n in range(_CHUNK, 0, -1) if len(points) % n == 0) if is_chunked else len(points)
    )
    chunks = points.astype(np.float32).reshape(-1, size, 2)
    compiled = _regress.lower(descent, chunks[0]).compile(_CPU_OPTIONS if is_cpu else {})
    parts = pool.map(lambda chunk: jax.device_get(compiled(descent, chunk)), chunks)
    errors, final = (np.array(each, np.float64) for each in zip(*parts, strict=True))
    final = final.reshape(len(points), -1)
    return Outcome(errors.sum(axis=0), points, final.sum(axis=1), int((~np.isfinite(final)).sum()))


@jax.jit
def _regress(
    descent: Descent, centres: Float[Array, "centres 2"]
) -> tuple[Float[Array, " steps"], Float[Array, " cases"]]:
    area, ratio, target_ratio = jnp.tile(_SHAPES.astype(np.float32), (len(centres), 1)).T
    x, y = jnp.repeat(centres, CASES_PER_CENTRE, axis=0).T
    middle = jnp.full_like(x, MIDDLE)
    start = Xywh(x, y, jnp.sqrt(area * ratio), jnp.sqrt(area / ratio))
    targets = Xywh(middle, middle, jnp.sqrt(target_ratio), 1 / jnp.sqrt(target_ratio))

    def errors(boxes: Xywh) -> Float[Array, " cases"]:
        return jax.tree.reduce(jnp.add, jax.tree.map(lambda a, b: abs(a - b), boxes, targets))

    def step(state: tuple[Xywh, Array], rate: Array) -> tuple[tuple[Xywh, Array], Array]:
        state = descent.step(*state, targets, rate)
        return state, errors(state[0]).sum()

    (end, _), totals = jax.lax.scan(step, descent.start(start), jnp.asarray(RATES))
    return totals, errors(end)
