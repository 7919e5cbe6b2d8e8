"""From what the user names to a dataset that is fit to train on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from yolojax.config import BUILTIN_SHAPES
from yolojax.data.records import Dataset, Example
from yolojax.data.shapes import read_shapes
from yolojax.data.voc import read_voc
from yolojax.errors import InputError


def open_dataset(source: str, splits: Sequence[str]) -> Dataset:
    """Read and check the named splits of a folder, or of the built-in data."""
    if source == BUILTIN_SHAPES:
        return read_shapes(splits)
    path = Path(source)
    if not source or not path.is_dir():
        raise InputError(
            f"There is no folder {source!r}. Name a Pascal VOC folder, or {BUILTIN_SHAPES}."
        )
    return read_voc(path, splits)


def open_for_training(source: str, train_split: str, eval_split: str) -> Dataset:
    """Open two splits, and refuse a pair that would give a meaningless score."""
    dataset = open_dataset(source, [train_split, eval_split])
    train, held_out = dataset.splits[train_split], dataset.splits[eval_split]
    for split in (train_split, eval_split):
        require_objects(dataset, split)
    if shared := {each.name for each in train} & {each.name for each in held_out}:
        raise InputError(
            f"{len(shared):,} images, such as {min(shared)!r}, are in both the training split "
            f"{train_split!r} and the scored split {eval_split!r}. "
            "Choose separate splits with --train-split and --eval-split."
        )

    notes = list(dataset.notes)
    trained_on = {each.picture.digest for each in train}
    if copies := [each.name for each in held_out if each.picture.digest in trained_on]:
        notes.append(
            f"Scored images that are copies of training images: {len(copies):,}, "
            f"such as {copies[0]!r}"
        )
    if untrained := sorted(_labels(held_out) - _labels(train)):
        names = ", ".join(dataset.classes[label] for label in untrained)
        notes.append(f"Classes that are scored but have no training object: {names}")
    return replace(dataset, notes=tuple(notes))


def require_objects(dataset: Dataset, split: str) -> None:
    if not _labels(dataset.splits[split]):
        raise InputError(
            f"Split {split!r} has no labelled objects, apart from any marked difficult. "
            "Choose another split."
        )


def _labels(examples: Sequence[Example]) -> set[int]:
    return {label for each in examples for label in each.labels[~each.difficult].tolist()}
