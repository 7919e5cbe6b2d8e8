"""What any use of a loss relies on: it traces, and gives each pair a value of its own."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Float

from yolojax.losses.loading import PairLoss
from yolojax.user_code import describe

IMAGE_SIZE = np.array([416, 416], np.float32)
TYPICAL_MEAN = 0.5
"""Stands for the running mean of 1 - IoU outside training."""

Box = tuple[float, ...]

# Five pairs, so that a loss which takes the pairs for the four corners cannot pass.
_TARGET = np.array([[100, 100, 180, 160]] * 5, np.float32)
_PRED = _TARGET + np.outer([1, -2, 3, 0.5, 9], [7, -3, 12, 5]).astype(np.float32)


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
    call: Partial,
    pred: Float[Array, "pairs 4"],
    target: Float[Array, "pairs 4"],
    image_size: Any = IMAGE_SIZE,
    mean_iou_loss: Any = TYPICAL_MEAN,
) -> tuple[Float[Array, " pairs"], Float[Array, "pairs 4"]]:
    """Each pair's loss, and its gradient with respect to the prediction."""
    image_size, mean_iou_loss = jnp.asarray(image_size), jnp.asarray(mean_iou_loss, pred.dtype)
    values, pull_back = jax.vjp(lambda own: call(own, target, image_size, mean_iou_loss), pred)
    return values, pull_back(jnp.ones_like(values))[0]


def structural_fault(loss: PairLoss) -> Fault | None:
    """The first way in which the loss cannot be used at all."""

    def fault(check: str, detail: str) -> Fault:
        return fault_at(check, detail, _PRED[0], _TARGET[0])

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
            return fault(f"error under {name}", f"{describe(error, loss.source)} {_HINTS[name]}")
        shape, dtype = getattr(result, "shape", None), getattr(result, "dtype", object)
        if shape != (len(_PRED),) or not jnp.issubdtype(dtype, jnp.floating):
            found = type(result).__name__ if shape is None else f"{dtype} of shape {shape}"
            return fault(
                "wrong shape",
                f"{len(_PRED)} pairs gave {found} under {name}. Return one float for each pair, "
                "with no mean or sum over the pairs.",
            )

    together, alone = jax.jit(lambda *pair: (plain(*pair), jax.vmap(plain)(*pair)))(_PRED, _TARGET)
    for row in np.flatnonzero(~np.isclose(together, alone, 1e-3, 1e-6, equal_nan=True)):
        detail = (
            f"It gives {alone[row]:.6g} alone, but {together[row]:.6g} among other pairs, which in "
            "training include padding. For a mean over the batch, take `mean_iou_loss`."
        )
        return fault_at("pairs are mixed", detail, _PRED[row], _TARGET[row])
    return None


_HINTS = {
    "jit": "Use jax.numpy, and jnp.where in place of if, min and max.",
    "vmap": "Boxes may have any leading axes, or none: write pred[..., 0], not pred[:, 0].",
    "grad": "Every step must be one that JAX can differentiate.",
}
