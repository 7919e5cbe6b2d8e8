"""Orbax checkpoints. They hold host arrays, so they open on any number of devices."""

import json
import logging
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PyTree
from orbax.checkpoint import v1 as ocp

from yolojax import storage
from yolojax.errors import InputError
from yolojax.models.tracing import Variables
from yolojax.training.run_folder import saved_steps
from yolojax.training.state import TrainState
from yolojax.training.summaries import Row

_KEPT = 2
_NOTES = "notes"


class Checkpoint(NamedTuple):
    step: int
    state: TrainState
    unlogged: list[Row]
    """The metrics of the last steps, which no line of the log holds yet."""


class _Damaged(InputError):
    pass


@contextmanager
def _alone(*, partial_load: bool = False) -> Iterator[None]:
    """Orbax would otherwise wait for every process, and log at length each fault it raises."""
    context = ocp.Context()
    if jax.process_count() > 1:
        context.multiprocessing.primary_host = jax.process_index()
        context.multiprocessing.active_processes = {jax.process_index()}
    context.pytree.loading.partial_load = partial_load
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with context:
            yield
    finally:
        logging.disable(before)


def save(folder: Path, checkpoint: Checkpoint) -> None:
    """The older ones go only once this one is whole."""
    parts = jax.device_get(checkpoint.state)._asdict()
    unlogged = json.dumps(checkpoint.unlogged)
    notes = {"unlogged": unlogged, "checksums": _checksums(parts | {"unlogged": unlogged})}
    try:
        with (
            _alone(),
            ocp.training.Checkpointer(
                folder.resolve(),
                preservation_policy=ocp.training.preservation_policies.LatestN(_KEPT),
                cleanup_tmp_directories=True,
                lightweight_initialize=True,  # An older one's damage must not matter.
            ) as checkpointer,
        ):
            checkpointer.save_checkpointables(
                checkpoint.step, {"state": parts, _NOTES: notes}, force=True
            )
    except (OSError, ValueError) as error:  # TensorStore's are ValueErrors.
        raise storage.cannot_write(folder / str(checkpoint.step), error) from error


def read(folder: Path, step: int, initial: TrainState) -> Checkpoint:
    parts, unlogged = _load(folder / str(step), initial._asdict())
    return Checkpoint(step, TrainState(**parts), unlogged)


def restore(folder: Path, initial: TrainState) -> Checkpoint:
    """The newest that is sound, or step 0 if there is none. Damaged ones are set aside."""
    faults: dict[int, _Damaged] = {}
    for step in saved_steps(folder):
        try:
            sound = read(folder, step, initial)
        except _Damaged as fault:
            faults[step] = fault
            continue
        for damaged in faults:
            aside = folder / f"damaged-{damaged}"
            shutil.rmtree(aside, ignore_errors=True)
            (folder / str(damaged)).rename(aside)
            logging.getLogger(__name__).warning(f"Set {aside} aside. Continuing from step {step}.")
        return sound
    # With none sound, the fault may well lie elsewhere, such as in a file system that is away.
    if faults:
        raise faults[max(faults)]
    return Checkpoint(0, initial, [])


def restore_averaged(folder: Path, shapes: Variables) -> tuple[int, Variables]:
    """The newest weights that get evaluated, without reading the rest."""
    if not (steps := saved_steps(folder)):
        raise InputError(f"{folder.parent} has no checkpoint yet. Let it train first.")
    wanted = jax.tree.map(lambda each: np.empty(each.shape, each.dtype), shapes)
    parts, _ = _load(folder / str(steps[0]), {"averaged": wanted}, partial_load=True)
    return steps[0], parts["averaged"]


def _load(
    path: Path, wanted: dict[str, PyTree], *, partial_load: bool = False
) -> tuple[dict[str, PyTree], list[Row]]:
    try:
        # From format 4 on.
        has_notes = (
            _NOTES in json.loads((path / "_CHECKPOINT_METADATA").read_bytes())["item_handlers"]
        )
        with _alone(partial_load=partial_load):
            stored = ocp.load_checkpointables(
                path.resolve(), {"state": wanted} | ({_NOTES: None} if has_notes else {})
            )
        parts, notes = stored["state"], stored.get(_NOTES, {"unlogged": "[]"})
        found = _checksums(parts | {"unlogged": notes["unlogged"]})
        if has_notes and not found.items() <= notes["checksums"].items():
            raise ValueError("Its content differs from what was saved.")
    except MemoryError:
        raise
    except Exception as error:  # Orbax and TensorStore share no narrower class.
        raise _Damaged(
            f"The checkpoint {path} cannot be read ({type(error).__name__}). "
            "Restore it, or move it away to do without it."
        ) from error
    # Orbax does not hold a NumPy target to its shape.
    if jax.tree.map(np.shape, parts) != jax.tree.map(np.shape, wanted):
        raise InputError(f"{path} holds the weights of another network than its run describes.")
    return parts, json.loads(notes["unlogged"])


def _checksums(parts: dict[str, Any]) -> dict[str, int]:
    """Orbax would load an array with a changed byte in it."""
    sums = dict.fromkeys(parts, 0)
    for name, part in parts.items():
        for leaf in jax.tree.leaves(part):
            sums[name] = zlib.crc32(np.ascontiguousarray(leaf).data, sums[name])
    return sums
