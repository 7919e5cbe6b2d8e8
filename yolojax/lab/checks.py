"""Whether a loss is fit to train with."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from yolojax.lab import pairs
from yolojax.lab.probe import probe
from yolojax.lab.traits import Traits, find_traits
from yolojax.loss_names import Loss, LossSpec
from yolojax.losses.contract import Fault, fault_at, structural_fault
from yolojax.losses.loading import PairLoss, load_loss

_ROUND_OFF = 1e-5


class Report(NamedTuple):
    loss: str
    faults: list[Fault]
    traits: Traits | None
    """None for a loss that cannot be run."""

    @property
    def passed(self) -> bool:
        return not self.faults

    def as_record(self) -> dict[str, Any]:
        faults = [fault._asdict() for fault in self.faults]
        traits = self.traits._asdict() if self.traits else None
        return {"passed": self.passed, "faults": faults, "traits": traits}

    def __str__(self) -> str:
        lines = [f"FAILS {fault}" for fault in self.faults]
        lines += self.traits.describe() if self.traits else []
        return "\n  ".join([f"{self.loss}: {'passed' if self.passed else 'failed'}", *lines])


def check_loss(name: Loss | LossSpec) -> Report:
    loss = load_loss(name)
    if fault := structural_fault(loss):
        return Report(loss.spec.title, [fault], None)
    return Report(
        loss.spec.title, [*_non_finite(loss), *_misplaced_minimum(loss)], find_traits(loss)
    )


def _non_finite(loss: PairLoss) -> Iterator[Fault]:
    """A fault for the value and one for the gradient, each with all the cases that show it."""
    awkward = np.array(list(pairs.AWKWARD.values())).swapaxes(0, 1)
    pred, target = np.concatenate([awkward, pairs.ordinary(), pairs.rivals()], axis=1)
    cases = np.array([*pairs.AWKWARD, *["ordinary boxes"] * (len(pred) - len(pairs.AWKWARD))])
    values, gradients = probe(loss, pred, target)
    has_value = np.isfinite(values)
    for what, numbers, is_faulty in (
        ("value", values, ~has_value),
        ("gradient", gradients, has_value & ~np.isfinite(gradients).all(axis=1)),
    ):
        if is_faulty.any():
            row, (first, *others) = is_faulty.argmax(), dict.fromkeys(cases[is_faulty])
            also = f" It is not finite for these either: {'; '.join(others)}." if others else ""
            detail = f"It is {numbers[row]} for {first}.{also}"
            yield fault_at(f"non-finite {what}", detail, pred[row], target[row])


def _misplaced_minimum(loss: PairLoss) -> Iterator[Fault]:
    pred, target = np.concatenate([pairs.rivals(), pairs.ordinary()], axis=1)
    wrong, perfect = probe(loss, pred, target).values, probe(loss, target, target).values
    comparable = np.isfinite(wrong) & np.isfinite(perfect)
    if not comparable.any():
        return
    pred, target, wrong, perfect = (each[comparable] for each in (pred, target, wrong, perfect))
    gain, tolerance = (
        perfect - wrong,
        _ROUND_OFF * np.maximum(np.abs(perfect), np.abs(wrong).mean()),
    )
    row = np.argmax(gain - tolerance)
    if gain[row] > tolerance[row] or not (gain < -tolerance).any():
        detail = f"A wrong box costs {wrong[row]:.6g}, and a perfect match {perfect[row]:.6g}."
        yield fault_at("a perfect match is not its minimum", detail, pred[row], target[row])
