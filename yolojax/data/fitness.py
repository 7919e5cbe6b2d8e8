"""Whether splits are fit to train on and to score."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from yolojax.config import Source
from yolojax.data.formats.folders import real_places
from yolojax.data.records import Dataset, Example, column
from yolojax.data.sources import StoredDataset
from yolojax.errors import InputError


def open_for_training(source: Source, eval_split: str) -> Dataset:
    """Open two splits, and refuse a pair that would give a meaningless score."""
    train_split = source.train_split
    dataset = StoredDataset(source).read([train_split, eval_split])
    train, held_out = dataset.splits[train_split], dataset.splits[eval_split]
    for split in (train_split, eval_split):
        require_objects(dataset, split)
    trained_on = set(real_places(each.picture.place for each in train))
    scored = zip(held_out, real_places(each.picture.place for each in held_out), strict=True)
    if shared := [each.name for each, place in scored if place in trained_on]:
        raise InputError(
            f"{len(shared):,} images, such as {shared[0]!r}, are in both the training split "
            f"{train_split!r} and the scored split {eval_split!r}. "
            "Choose separate splits with --train-split and --eval-split."
        )

    notes = list(dataset.notes)
    if copied := copies(held_out, train):
        notes.append(
            f"Scored images that are copies of training images: {len(copied):,}, "
            f"such as {copied[0][0]!r}"
        )
    if untrained := sorted(labels_to_find(held_out) - labels_to_find(train)):
        names = ", ".join(dataset.classes[label] for label in untrained)
        notes.append(f"Classes that are scored but have no training object: {names}")
    return replace(dataset, notes=tuple(notes))


def require_objects(dataset: Dataset, split: str, mend: str = "Choose another split.") -> None:
    if not labels_to_find(dataset.splits[split]):
        found = "".join(f" ({note})" for note in dataset.notes)
        raise InputError(
            f"Split {split!r} has no labelled objects, apart from any marked difficult or "
            f"crowd{found}. {mend}"
        )


def labels_to_find(examples: Sequence[Example]) -> set[int]:
    excused = column(examples, "difficult") | column(examples, "crowd")
    return set(np.unique(column(examples, "labels")[~excused]).tolist())


def copies(examples: Sequence[Example], others: Sequence[Example]) -> list[tuple[str, str]]:
    """The names of the images whose files equal one of the others' byte for byte, and of those."""
    name_of = {each.picture.digest: each.name for each in others if each.picture.digest}
    digests = ((each.name, each.picture.digest) for each in examples)
    return [(name, name_of[digest]) for name, digest in digests if digest in name_of]
