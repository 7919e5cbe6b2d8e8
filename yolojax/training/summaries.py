"""From some steps' metrics to a line of the log."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from yolojax.training.step import StepMetrics


class Diverged(Exception):
    def __init__(self, step: int, quantity: str) -> None:
        self.step, self.quantity = step, quantity


def summarise(history: Sequence[StepMetrics], steps: range, batch_size: int) -> dict[str, Any]:
    terms, gradient_norm = jax.tree.map(lambda *values: np.array(values, np.float64), *history)
    watched = {
        "box": terms.box,
        "objectness": terms.objectness,
        "classes": terms.classes,
        "loss": terms.total,
        "gradient_norm": gradient_norm,
    }
    for row, step in enumerate(steps):
        for name, values in watched.items():
            if not np.isfinite(values[row]):
                raise Diverged(step + 1, name)

    totals = jax.tree.map(lambda values: values.sum(axis=0), terms.diagnostics)
    positives = totals.positives_by_iou.sum()
    return {name: values.mean() for name, values in watched.items()} | {
        "positives": round(positives * batch_size),
        "collisions": round(totals.collisions * batch_size),
        "positive_iou": _share(totals.overlap, positives),
        "no_overlap": _share(totals.disjoint, positives),
        "collision_share": _share(totals.collisions, totals.truths),
        "anchor_recall": _share(totals.recalled, totals.truths),
        "box_gradient_norm": _share(np.sqrt(totals.squared_gradient), np.sqrt(len(steps))),
        "positives_by_iou": _share(totals.positives_by_iou, positives),
        "box_gradient_by_iou": _share(totals.gradient_by_iou, totals.gradient_by_iou.sum()),
    }


def _share(part: np.ndarray, whole: float) -> float | list[float] | None:
    """None where there is nothing to divide by, or float32 overflowed."""
    return (part / whole).tolist() if 0 < whole < np.inf and np.isfinite(part).all() else None
