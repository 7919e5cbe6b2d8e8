"""How a loss behaves, where that is its author's choice and no fault."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from yolojax.geometry import corners
from yolojax.lab import pairs
from yolojax.lab.probe import probe
from yolojax.losses.contract import IMAGE_SIZE
from yolojax.losses.loading import PairLoss

# From a pixel in fractions of a 416-pixel image up to a large box in pixels.
_SIDES = (1 / 416, 4 / 416, 0.1, 1, 10, 100)
# Powers of two and whole pixels, which float32 applies without rounding.
_SCALES, _SHIFT, _STEP = (1 / 256, 16), 64, 1 / 32
_SAME = 1e-4
_KINKS = 0.02
"""So many of the pairs may lie on a kink, where finite differences mean nothing."""


class Traits(NamedTuple):
    perfect_match: dict[str, float]
    """The value for a square against itself, by its side."""
    size_bias: bool
    """Whether that value depends on the side."""
    scale_change: float
    """The value's largest change under scaling, over its typical size; the next two are alike."""
    scale_change_with_image: float
    shift_change: float
    departing_share: float
    """Of pairs whose gradient is not the value's, by finite differences."""
    largest_departure: float
    """As a share of the longer of the two gradients."""
    uphill_share: float
    """Of pairs whose value rises along the direction of descent."""
    idle_corners: list[str]
    """Those of the prediction that never get a gradient."""
    disjoint_with_gradient: float
    """The share of disjoint pairs that get any; the next two are alike."""
    disjoint_drawn_nearer: float
    disjoint_as_perfect: float

    def describe(self) -> list[str]:
        return [
            f"At a perfect match: {self._perfect_match()}",
            f"Scale: {self._scale()}",
            f"Shift: {_invariance(self.shift_change)}",
            f"Gradient: {self._gradient()}",
            f"Disjoint boxes: {self._disjoint()}",
        ]

    def _perfect_match(self) -> str:
        values = list(self.perfect_match.values())
        if not self.size_bias and np.isfinite(values).all():
            return f"{round(values[-1], 4) + 0:g} at every size"
        listed = ", ".join(
            f"{value:.3g} at side {side}" for side, value in self.perfect_match.items()
        )
        if not self.size_bias:
            return listed
        if values[0] > values[1] >= max(values[2:]):
            return f"{listed}. Small boxes are biased, as by an epsilon added to a denominator."
        return f"{listed}. It depends on the box's size."

    def _scale(self) -> str:
        if self.scale_change > _SAME >= self.scale_change_with_image:
            return "invariant only if the image is scaled too"
        return _invariance(self.scale_change)

    def _gradient(self) -> str:
        if self.idle_corners:
            return (
                f"NONE for {', '.join(self.idle_corners)} in any pair, so training cannot move that"
            )
        if self.departing_share <= _KINKS:
            return "agrees with finite differences"
        uphill = f"; it leads UPHILL in {self.uphill_share:.0%}" * (self.uphill_share > _KINKS)
        return (
            f"departs from finite differences in {self.departing_share:.0%} of pairs, by up to "
            f"{self.largest_departure:.0%}, as with a stop-gradient or a custom rule{uphill}"
        )

    def _disjoint(self) -> str:
        free = ", and cost no more than a perfect match" * (self.disjoint_as_perfect > 0.5)
        if not self.disjoint_with_gradient:
            return f"get no gradient{free}"
        return (
            f"{self.disjoint_with_gradient:.0%} get a gradient, and in "
            f"{self.disjoint_drawn_nearer:.0%} it draws the centres together{free}"
        )


def _invariance(change: float) -> str:
    return (
        "invariant"
        if change <= _SAME
        else f"not invariant; the value moves by up to {change:.2g} of its typical size"
    )


@np.errstate(invalid="ignore")  # A loss that is not finite has failed already.
def find_traits(loss: PairLoss) -> Traits:
    squares = np.outer(_SIDES, [0, 0, 1, 1])
    perfect = probe(loss, squares, squares).values
    finite = perfect[np.isfinite(perfect)]
    pred, target = pairs.ordinary()
    values, gradients = probe(loss, pred, target)

    typical = float(np.median(np.abs(np.nan_to_num(values)))) or 1.0

    def change(scale: float, shift: float, image_scale: float) -> float:
        moved = probe(loss, pred * scale + shift, target * scale + shift, IMAGE_SIZE * image_scale)
        return float(np.abs(moved.values - values).max() / typical)

    steps = _STEP * np.eye(4)
    above, below = (probe(loss, pred[:, None] + s, target[:, None]).values for s in (steps, -steps))
    differences = (above - below) / (2 * _STEP)
    gap, *lengths = np.linalg.norm([gradients - differences, gradients, differences], axis=-1)
    noise = 4 * np.finfo(np.float32).eps * np.maximum(np.abs(values), 2 * typical) / _STEP
    departs = gap > noise + 0.001 * np.maximum(*lengths)

    far, wanted = pairs.disjoint()
    apart = probe(loss, far, wanted)
    away = corners(far).centre - corners(wanted).centre
    return Traits(
        perfect_match={
            f"{side:.3g}": float(value) for side, value in zip(_SIDES, perfect, strict=True)
        },
        size_bias=bool(len(finite) and np.ptp(finite) > _SAME * typical),
        scale_change=max(change(scale, 0, 1) for scale in _SCALES),
        scale_change_with_image=max(change(scale, 0, scale) for scale in _SCALES),
        shift_change=change(1, _SHIFT, 1),
        departing_share=_share(departs),
        largest_departure=float((gap[departs] / np.maximum(*lengths)[departs]).max(initial=0)),
        uphill_share=_share(departs & ((gradients * differences).sum(axis=1) < 0)),
        idle_corners=[
            name
            for name, own in zip(("x1", "y1", "x2", "y2"), gradients.T, strict=True)
            if not own.any()
        ],
        disjoint_with_gradient=_share((np.abs(apart.gradients) > 0).any(axis=1)),
        disjoint_drawn_nearer=_share((apart.by_centre * away).sum(axis=1) > 0),
        disjoint_as_perfect=_share(apart.values <= probe(loss, wanted, wanted).values),
    )


def _share(flags: Bool[np.ndarray, " pairs"]) -> float:
    return float(flags.mean())
