"""Orbax checkpoints. They hold host arrays, so they open on any number of devices."""

from pathlib import Path

import jax
import numpy as np
from jaxtyping import PyTree
from orbax.checkpoint import v1 as ocp

from yolojax.errors import InputError
from yolojax.models.tracing import Variables
from yolojax.training.state import TrainState

_KEPT = 2


def _open(folder: Path, *, for_writing: bool = False) -> ocp.training.Checkpointer:
    return ocp.training.Checkpointer(
        folder.resolve(),
        preservation_policy=ocp.training.preservation_policies.LatestN(_KEPT),
        cleanup_tmp_directories=for_writing,
    )


def save(folder: Path, step: int, state: TrainState) -> None:
    """Returns once the checkpoint is complete, so a failure cannot pass unnoticed."""
    with _open(folder, for_writing=True) as checkpointer:
        checkpointer.save(step, jax.device_get(state)._asdict(), force=True)


def restore(folder: Path, initial: TrainState) -> tuple[int, TrainState]:
    """The newest complete checkpoint's step and state; (0, `initial`) if there is none."""
    step, parts = _load(folder, initial._asdict())
    return step, TrainState(**parts)


def restore_averaged(folder: Path, shapes: Variables) -> tuple[int, Variables]:
    """The weights that get evaluated, without reading the rest."""
    wanted = jax.tree.map(lambda each: np.empty(each.shape, each.dtype), shapes)
    context = ocp.Context()
    context.pytree.loading.partial_load = True
    with context:
        step, parts = _load(folder, {"averaged": wanted})
    if not step:
        raise InputError(f"{folder.parent} has no checkpoint yet. Let it train first.")
    return step, parts["averaged"]


def _load(folder: Path, wanted: dict[str, PyTree]) -> tuple[int, dict[str, PyTree]]:
    if not folder.is_dir():
        return 0, wanted
    with _open(folder) as checkpointer:
        if checkpointer.latest is None:
            return 0, wanted
        step = checkpointer.latest.step
        try:
            parts = checkpointer.load(step, wanted)
        except Exception as error:  # Orbax and TensorStore share no narrower class.
            raise InputError(
                f"The checkpoint {folder / str(step)} cannot be read ({type(error).__name__}). "
                "Move it away to continue from the one before."
            ) from error
    # Orbax does not hold a NumPy target to its shape.
    if jax.tree.map(np.shape, parts) != jax.tree.map(np.shape, wanted):
        raise InputError(f"{folder} holds the weights of another network than its run describes.")
    return step, parts
