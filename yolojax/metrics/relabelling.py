"""From a detector's classes to a dataset's, by name."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Int

from yolojax.data.class_names import find_classes
from yolojax.data.fitness import labels_to_find
from yolojax.data.records import Dataset
from yolojax.errors import InputError
from yolojax.metrics.tables import Detections


class Relabelling:
    """Detections of classes that the dataset does not have are left out."""

    def __init__(self, classes: Sequence[str], dataset: Dataset, split: str) -> None:
        wanted = labels_to_find(dataset.splits[split])
        if not wanted and dataset.category_ids is None:  # With no labels, VOC names no classes.
            dataset = replace(dataset, classes=tuple(classes))
        found = find_classes(classes, dataset.classes)
        spare = [name for name, label in zip(classes, found, strict=True) if label is None]
        unknown = [dataset.classes[label] for label in sorted(wanted - set(found))]
        if spare and (unknown or len(spare) == len(classes)):
            raise InputError(
                f"The model's classes {_some(spare)} are not in the dataset, and the dataset's "
                f"{_some(unknown or dataset.classes)} are not in the model. Check --data, or give "
                "the same class one name in both."
            )
        notes = {
            f"Classes that the dataset lacks, left out: {_some(spare)}": spare,
            f"Classes that the model lacks, which score 0: {_some(unknown)}": unknown,
        }
        self.dataset = replace(dataset, notes=(*dataset.notes, *filter(notes.get, notes)))
        self._labels: Int[np.ndarray, " classes"] = np.array(
            [-1 if n is None else n for n in found]
        )

    def __call__(self, detections: Detections) -> Detections:
        labels = self._labels[detections.labels]
        return detections._replace(labels=labels).take(np.flatnonzero(labels >= 0))


def _some(names: Sequence[str], shown: int = 6) -> str:
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(map(repr, names[:shown])) + more
