"""The function behind each shipped name."""

from collections.abc import Callable
from functools import partial

from jaxtyping import Array

from yolojax import boxes
from yolojax.boxes.distances import one_cell_mse_loss
from yolojax.loss_names import BASES

_FAMILIES: dict[str, Callable[..., Array]] = {
    "inner": boxes.inner_loss,
    "focaler": boxes.focaler_loss,
}


def shipped_function(name: str) -> Callable[..., Array]:
    family, _, base = name.partition("_")
    if family in _FAMILIES and base in BASES:
        return partial(_FAMILIES[family], base=shipped_function(base))
    return one_cell_mse_loss if name == "mse" else getattr(boxes, f"{name}_loss")
