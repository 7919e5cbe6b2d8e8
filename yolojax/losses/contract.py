"""What any use of a loss relies on: it traces, and gives each pair a value of its own."""

import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from yolojax.losses.loading import PairLoss
from yolojax.user_code import describe

IMAGE_SIZE = np.array([416, 416], np.float32)
TYPICAL_MEAN = 0.5
"""Stands for the running mean of 1 - IoU outside training."""

Box = tuple[float, ...]

# Unlike pairs: overlapping, nearly equal, nested, disjoint and tiny. There are five, so that a loss
# which takes the pairs for the four corners cannot pass.
_PRED, _TARGET = np.array(
    [
        [(107, 97, 192, 165), (100, 100, 180, 160)],
        [(21, 202, 398, 391), (20, 200, 400, 390)],
        [(260, 40, 270, 90), (240, 10, 300, 150)],
        [(10, 20, 50, 45), (330, 300, 345, 370)],
        [(199, 201, 204, 205), (200, 200, 203, 206)],
    ],
    np.float32,
).swapaxes(0, 1)

# Newer JAX makes any larger constant an argument, whose values the text then lacks.
_CONSTANT_LIMIT = "jax_embedded_constants_max_bytes"

_HINTS = {
    jax.errors.UnexpectedTracerError: "A loss keeps no state. It may take `mean_iou_loss`.",
    jax.errors.JAXTypeError: "Use jax.numpy, and jnp.where in place of if, min and max.",
    IndexError: "Boxes may have any leading axes, or none: write pred[..., 0], not pred[:, 0].",
    ImportError: "Import it at the top of the file.",
}


class Fault(NamedTuple):
    check: str
    detail: str
    pred: Box
    target: Box

    def __str__(self) -> str:
        pred, target = (", ".join(f"{x:.7g}" for x in box) for box in (self.pred, self.target))
        return f"{self.check}: {self.detail} The pair: pred ({pred}), target ({target})."


def fault_at(check: str, detail: str, pred: np.ndarray, target: np.ndarray) -> Fault:
    return Fault(check, detail, tuple(pred.tolist()), tuple(target.tolist()))


def values_and_gradients(
    call: Callable[..., Any],
    pred: Float[Array, "pairs 4"],
    target: Float[Array, "pairs 4"],
    image_size: Any = IMAGE_SIZE,
    mean_iou_loss: Any = TYPICAL_MEAN,
) -> tuple[Float[Array, " pairs"], Float[Array, "pairs 4"]]:
    """Each pair's loss, and its gradient with respect to the prediction."""
    image_size, mean_iou_loss = jnp.asarray(image_size), jnp.asarray(mean_iou_loss, pred.dtype)
    values, pull_back = jax.vjp(lambda own: call(own, target, image_size, mean_iou_loss), pred)
    return values, pull_back(jnp.ones_like(values))[0]


def program(loss: PairLoss) -> jax.stages.Traced:
    """The loss's values and gradients, traced anew."""

    def values(*arguments: Array) -> tuple[Array, Array]:
        return values_and_gradients(loss.call, *arguments)

    return jax.jit(values).trace(_PRED, _TARGET, IMAGE_SIZE, np.float32(TYPICAL_MEAN))


def as_text(traced: jax.stages.Traced) -> str:
    """StableHLO, which has every constant and helper written out, and no comment, name or path."""
    limit = jax.config.values[_CONSTANT_LIMIT]
    jax.config.update(_CONSTANT_LIMIT, sys.maxsize)
    try:
        return traced.lower(lowering_platforms=("cpu",)).as_text()
    finally:
        jax.config.update(_CONSTANT_LIMIT, limit)


def structural_fault(loss: PairLoss) -> Fault | None:
    """The first way in which the loss cannot be used at all."""
    return _tracing_fault(loss) or _impurity(loss) or _mixing(loss)


def _fault(check: str, detail: str, row: int = 0) -> Fault:
    return fault_at(check, detail, _PRED[row], _TARGET[row])


def _tracing_fault(loss: PairLoss) -> Fault | None:
    def plain(pred: Array, target: Array) -> Any:
        return loss.call(pred, target, jnp.asarray(IMAGE_SIZE), jnp.float32(TYPICAL_MEAN))

    uses: dict[str, Callable[[Array, Array], Any]] = {
        "jit": plain,
        "vmap": jax.vmap(plain),
        "grad": lambda *pair: values_and_gradients(loss.call, *pair)[0],
    }
    for name, use in uses.items():
        try:
            result = jax.eval_shape(use, _PRED, _TARGET)
        except Exception as error:
            hints = (hint for kind, hint in _HINTS.items() if isinstance(error, kind))
            detail = " ".join([f"{describe(error, loss.source).rstrip('.')}.", *hints])
            return _fault(f"error under {name}", detail)
        shape, dtype = getattr(result, "shape", None), getattr(result, "dtype", object)
        if shape != (len(_PRED),) or not jnp.issubdtype(dtype, jnp.floating):
            found = type(result).__name__ if shape is None else f"{dtype} of shape {shape}"
            return _fault(
                "wrong shape",
                f"{len(_PRED)} pairs gave {found} under {name}. Return one float for each pair, "
                "with no mean or sum over the pairs.",
            )
    return None


def _impurity(loss: PairLoss) -> Fault | None:
    """Neither kind does in training what its author expects, and no fingerprint could follow it."""
    first, second = program(loss), program(loss)
    if re.search(r"\b(pure|io)_callback\b", str(first.jaxpr)):
        return _fault("not pure JAX", "It calls back into Python. Write that part with jax.numpy.")
    if as_text(first) != as_text(second):
        return _fault(
            "not pure JAX",
            "It changes from call to call, but training calls it only once, to compile it. "
            "Remove any counter or random draw.",
        )
    return None


@np.errstate(invalid="ignore")
def _mixing(loss: PairLoss) -> Fault | None:
    def numbers(pred: Array, target: Array) -> Array:
        values, gradients = values_and_gradients(loss.call, pred, target)
        return jnp.concatenate([values[..., None], gradients], axis=-1)

    both = jax.jit(lambda *pair: (numbers(*pair), jax.vmap(numbers)(*pair)))
    together, alone = jax.device_get(both(_PRED, _TARGET))
    floor = 1e-5 * np.nanmax(np.abs(alone), axis=0, initial=0, where=np.isfinite(alone))
    differs = np.isfinite(together + alone) & (
        np.abs(together - alone) > floor + 1e-3 * np.abs(alone)
    )
    for row, column in np.argwhere(differs).tolist():
        detail = (
            f"Its {'gradient' if column else 'value'} is {alone[row, column]:.6g} alone, but "
            f"{together[row, column]:.6g} among other pairs, which in training include padding. "
            "For a mean over the batch, take `mean_iou_loss`."
        )
        return _fault("pairs are mixed", detail, row)
    return None
