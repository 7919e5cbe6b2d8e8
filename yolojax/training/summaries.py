"""From some steps' metrics to a line of the log."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from yolojax.detection.diagnostics import Diagnostics
from yolojax.training.step import StepMetrics

Row = dict[str, Any]
"""One step's metrics, as plain numbers."""

_WATCHED = ("box", "objectness", "classes", "loss", "gradient_norm")


class Diverged(Exception):
    def __init__(self, step: int, quantity: str) -> None:
        self.step, self.quantity = step, quantity


class Window:
    """The steps since the log's last line. Each is checked for divergence as it is read."""

    def __init__(self, step: int, rows: Sequence[Row]) -> None:
        self.first_step, self.step, self._rows = step - len(rows), step, list(rows)
        self._unread: StepMetrics | None = None

    def add(self, metrics: StepMetrics) -> None:
        # Reading only the step before keeps one step queued: the devices never idle, and batches
        # do not pile up in their memory.
        self.rows()
        self.step, self._unread = self.step + 1, metrics

    def rows(self) -> list[Row]:
        if self._unread:
            (total, *terms, diagnostics), norm = jax.device_get(self._unread)
            values = dict(zip(_WATCHED, (*terms, total, norm), strict=True)) | diagnostics._asdict()
            row = {name: value.tolist() for name, value in values.items()}
            for name in (name for name in _WATCHED if not math.isfinite(row[name])):
                raise Diverged(self.step, name)
            self._rows.append(row)
            self._unread = None
        return self._rows

    def clear(self) -> None:
        self.first_step, self._rows = self.step, []


def summarise(rows: Sequence[Row], batch_size: int) -> dict[str, Any]:
    columns: dict[str, Any] = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    totals = Diagnostics(*(columns[name].sum(axis=0) for name in Diagnostics._fields))
    positives = totals.positives_by_iou.sum()
    return {name: columns[name].mean() for name in _WATCHED} | {
        "positives": round(positives * batch_size),
        "collisions": round(totals.collisions * batch_size),
        "positive_iou": _share(totals.overlap, positives),
        "no_overlap": _share(totals.disjoint, positives),
        "collision_share": _share(totals.collisions, totals.truths),
        "anchor_recall": _share(totals.recalled, totals.truths),
        "box_gradient_norm": _share(np.sqrt(totals.squared_gradient), np.sqrt(len(rows))),
        "positives_by_iou": _share(totals.positives_by_iou, positives),
        "box_gradient_by_iou": _share(totals.gradient_by_iou, totals.gradient_by_iou.sum()),
    }


def _share(part: Any, whole: Any) -> float | list[float] | None:
    """None where there is nothing to divide by, or float32 overflowed."""
    return (part / whole).tolist() if 0 < whole < np.inf and np.isfinite(part).all() else None
