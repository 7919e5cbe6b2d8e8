"""A user's loss, held to the contract and given a fingerprint of what it computes."""

import hashlib

import jax
import numpy as np

from yolojax.errors import InputError
from yolojax.loss_names import Loss, LossSpec
from yolojax.losses.contract import IMAGE_SIZE, structural_fault, values_and_gradients
from yolojax.losses.loading import PairLoss, load_loss


def usable_loss(name: Loss | LossSpec) -> PairLoss:
    loss = load_loss(name)
    if not loss.spec.file:
        return loss
    if fault := structural_fault(loss):
        raise InputError(f"The loss {loss.spec.title} cannot be used; {fault}")
    return loss.identified(_fingerprint(loss))


def _fingerprint(loss: PairLoss) -> str:
    """A SHA-256 of the program for its value and gradient.

    The StableHLO text has every constant and helper written out, and no comment, name or path.
    """

    def program(*arguments: jax.Array) -> tuple[jax.Array, jax.Array]:
        return values_and_gradients(loss.call, *arguments)

    boxes = np.zeros((5, 4), np.float32)
    traced = jax.jit(program).trace(boxes, boxes, IMAGE_SIZE, np.float32(0))
    text = traced.lower(lowering_platforms=("cpu",)).as_text()
    return hashlib.sha256(f"{loss.update_rate} {text}".encode()).hexdigest()
