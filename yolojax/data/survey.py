"""A dataset's counts and box statistics, and the images that its splits share."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from yolojax.config import Source
from yolojax.data.fitness import copies
from yolojax.data.records import Dataset, Example, column, owners
from yolojax.data.sources import HELD_OUT, StoredDataset
from yolojax.data.splits import role
from yolojax.geometry import corners

PERCENTILES = (5, 50, 95)


class Statistics(NamedTuple):
    images: int
    boxes: int
    difficult: int
    crowds: int
    empty_images: int
    most_boxes: int
    """In one image."""
    image_side: list[float]
    """The `PERCENTILES` of the images' longer sides; the next two lists are alike."""
    box_side: list[float]
    """The square root of the area, in pixels."""
    box_aspect: list[float]
    """Width over height."""
    per_class: dict[str, int]


class Shared(NamedTuple):
    splits: tuple[str, str]
    images: list[tuple[str, str]]
    """Each image's name in the two splits."""


def open_everything(source: Source, labels_only: bool) -> Dataset:
    """All the stored splits. Labels that come without any images are still worth a look."""
    stored = StoredDataset(source)
    dataset = stored.read(stored.split_names, pixels="unused" if labels_only else "if_present")
    if not stored.lacks_val:
        return dataset
    return replace(dataset, notes=(*dataset.notes, f"{HELD_OUT}, so training will hold one out"))


def statistics(examples: Sequence[Example], classes: Sequence[str]) -> Statistics:
    def percentiles(values: np.ndarray | list[int]) -> list[float]:
        return np.percentile(values, PERCENTILES).round(2).tolist() if len(values) else []

    boxes = column(examples, "boxes").astype(np.float64)
    solid = corners(boxes[corners(boxes).area > 0])
    per_image = np.bincount(owners(examples), minlength=len(examples))
    per_class = np.bincount(column(examples, "labels"), minlength=len(classes))
    return Statistics(
        images=len(examples),
        boxes=len(boxes),
        difficult=int(column(examples, "difficult").sum()),
        crowds=int(column(examples, "crowd").sum()),
        empty_images=int((per_image == 0).sum()),
        most_boxes=int(per_image.max()),
        image_side=percentiles([max(each.picture.width, each.picture.height) for each in examples]),
        box_side=percentiles(np.sqrt(solid.area)),
        box_aspect=percentiles(solid.width / solid.height),
        per_class=dict(zip(classes, per_class.tolist(), strict=True)),
    )


def shared_images(dataset: Dataset) -> list[Shared]:
    """A trainval split is meant to share its images with train and val."""
    return [
        Shared((first, second), images)
        for first, second in itertools.combinations(dataset.splits, 2)
        if {role(first), role(second)} not in ({"trainval", "train"}, {"trainval", "val"})
        and (images := copies(dataset.splits[first], dataset.splits[second]))
    ]
