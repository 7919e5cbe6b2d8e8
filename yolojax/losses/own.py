"""A user's loss, held to the contract and given a fingerprint of what it computes."""

import hashlib

from yolojax.errors import InputError
from yolojax.loss_names import Loss, LossSpec
from yolojax.losses.contract import as_text, program, structural_fault
from yolojax.losses.loading import PairLoss, load_loss


def usable_loss(name: Loss | LossSpec, *, may_be_edited: bool = True) -> PairLoss:
    loss = load_loss(name, may_be_edited=may_be_edited)
    if not loss.spec.file:
        return loss
    if fault := structural_fault(loss):
        raise InputError(f"The loss {loss.spec.title} cannot be used; {fault}")
    text = f"{loss.update_rate} {as_text(program(loss))}"
    return loss.identified(hashlib.sha256(text.encode()).hexdigest())
