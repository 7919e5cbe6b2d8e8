"""Compute the same things on the default device and on the CPU, and compare them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from contest import random_boxes
from full_size_update import first_update, relative_error

from yolojax.boxes.suppression import nms
from yolojax.config import Config, override
from yolojax.loss_names import SHIPPED
from yolojax.losses.loading import INITIAL_MEAN, load_loss


class Check(NamedTuple):
    what: str
    error: float
    """The norm of the difference, over that of the CPU's result."""
    allowed: float


def _worst_error(function: Callable[..., Any], *arguments: np.ndarray) -> float:
    found, wanted = (
        jax.tree.leaves(jax.jit(function)(*jax.device_put(arguments, device)))
        for device in (jax.devices()[0], jax.devices("cpu")[0])
    )
    errors = map(relative_error, jax.device_get(found), jax.device_get(wanted), strict=True)
    return float(np.max(list(errors)))


def checks(config: Config) -> Iterator[Check]:
    rng, canvas = np.random.default_rng(0), np.full(2, 416, np.float32)

    def losses(pred: jax.Array, target: jax.Array) -> list[Any]:
        def with_gradient(name: str) -> Any:
            loss = load_loss(name).call
            values, pull = jax.vjp(lambda own: loss(own, target, canvas, INITIAL_MEAN), pred)
            return values, pull(jax.numpy.ones_like(values))

        return list(map(with_gradient, SHIPPED))

    error = _worst_error(losses, random_boxes(rng, 10_000), random_boxes(rng, 10_000))
    yield Check(f"The worst of {len(SHIPPED)} losses and their gradients", error, 1e-4)

    scores = rng.random((10_647, 20), np.float32)
    error = _worst_error(lambda *inputs: nms(*inputs)[:3], random_boxes(rng, len(scores)), scores)
    yield Check("NMS: the boxes, scores and classes kept", error, 0)

    # Adam's first update is only the gradient's sign.
    config = override(config, {"optimizer.name": "sgd", "model.dtype": "float32"})
    wanted = first_update(config, jax.devices("cpu")[:1])
    for name, dtype, precision, allowed in (
        ("float32 at the highest precision", "float32", "highest", (1e-5, 1e-2)),
        ("float32", "float32", None, (1e-3, 0.2)),
        ("bfloat16", "bfloat16", None, (1e-2, 0.6)),
    ):
        with jax.default_matmul_precision(precision):
            found = first_update(override(config, {"model.dtype": dtype}), jax.devices()[:1])
        yield Check(f"A step's loss in {name}", relative_error(found[0], wanted[0]), allowed[0])
        yield Check(f"A step's update in {name}", relative_error(found[1], wanted[1]), allowed[1])
