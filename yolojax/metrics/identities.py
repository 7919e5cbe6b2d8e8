"""From what another tool calls images and classes to their places in a dataset's split."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from jaxtyping import Float, Int

from yolojax.data.class_names import find_classes
from yolojax.data.formats.folders import parted, stem
from yolojax.data.formats.reading import repeats
from yolojax.data.records import Dataset, Identifier
from yolojax.errors import InputError, suggest
from yolojax.metrics.tables import Detections

_Key = TypeVar("_Key", bound=Hashable)


class Identities:
    """Each method refuses what is not the split's own, and names `source` in saying so."""

    def __init__(self, dataset: Dataset, split: str) -> None:
        self.dataset, self.split, self.examples = dataset, split, dataset.splits[split]

    @cached_property
    def names(self) -> list[str]:
        return self._unique([each.name for each in self.examples], "name")

    @cached_property
    def image_ids(self) -> list[Identifier]:
        return self._unique([each.image_id for each in self.examples], "id")

    def images_by_name(self, names: Sequence[str], source: Path) -> Int[np.ndarray, " n"]:
        """A name may come with a folder and an extension."""
        place_of = {name: place for place, name in enumerate(self.names)}

        def find(name: str) -> int | None:
            forms = name, stem(name), parted(name)[1], stem(parted(name)[1])
            return next((place_of[form] for form in forms if form in place_of), None)

        return self._images(names, find, source)

    def images_by_id(self, ids: Sequence[Identifier], source: Path) -> Int[np.ndarray, " n"]:
        place_of = {str(image_id): place for place, image_id in enumerate(self.image_ids)}
        if any(isinstance(each, str) and each not in place_of for each in set(ids)):
            return self.images_by_name(list(map(str, ids)), source)
        return self._images(ids, lambda each: place_of.get(str(each)), source)

    def labels_by_name(self, names: Sequence[str], source: Path) -> Int[np.ndarray, " n"]:
        distinct, classes = sorted(set(names)), self.dataset.classes
        label_of = dict(zip(distinct, find_classes(distinct, classes), strict=True))
        for name in (name for name in distinct if label_of[name] is None):
            raise InputError(
                f"{source} has the class {name!r}, which the dataset does not. "
                + suggest(name, classes)
            )
        return np.array([label_of[name] for name in names], int)

    def labels_by_id(self, ids: Sequence[Identifier], source: Path) -> Int[np.ndarray, " n"]:
        label_of = {str(each): n for n, each in enumerate(self.dataset.category_ids or ())}
        unknown = sorted((each for each in set(ids) if str(each) not in label_of), key=str)
        if any(isinstance(each, str) and not each.isdecimal() for each in unknown):
            return self.labels_by_name(list(map(str, ids)), source)
        if unknown:
            own = f"ids, {', '.join(label_of)}" if label_of else "labels, which have only names"
            raise InputError(
                f"{source} has the category_id {unknown[0]!r}, which is not in the dataset's "
                f"{own}. Score it against the labels that it was made for, or give each "
                "detection a category_name."
            )
        found = {each: label_of[str(each)] for each in set(ids)}
        return np.array([found[each] for each in ids], int)

    def _images(
        self, keys: Sequence[_Key], find: Callable[[_Key], int | None], source: Path
    ) -> Int[np.ndarray, " n"]:
        place_of = {key: find(key) for key in dict.fromkeys(keys)}
        if unknown := [key for key, place in place_of.items() if place is None]:
            first = self.examples[0]
            raise InputError(
                f"{source} has detections for {len(unknown):,} images, such as {unknown[0]!r}, "
                f"that are not in the split {self.split!r}, whose first is {first.name!r} with the "
                f"id {first.image_id!r}. Check --data and --split."
            )
        return np.array([place_of[key] for key in keys], int)

    def _unique(self, values: list, kind: str) -> list:
        if repeated := repeats(values):
            raise InputError(
                f"Two images of the split {self.split!r} have the {kind} {repeated[0]!r}, so a "
                "file of detections cannot tell them apart. Rename one."
            )
        return values


def checked_detections(
    image: Int[np.ndarray, " n"],
    boxes: Float[np.ndarray, "n 4"],
    labels: Int[np.ndarray, " n"],
    scores: Float[np.ndarray, " n"],
    place: Callable[[int], str],
) -> Detections:
    """In float32 like the truths, so that equal numbers in two files are equal boxes."""
    with np.errstate(over="ignore"):
        boxes = boxes.astype(np.float32)
    for row in np.flatnonzero(~np.isfinite(scores) | ~np.isfinite(boxes).all(axis=1))[:1]:
        raise InputError(f"{place(row)} has a number that is not finite. Remove it.")
    for row in np.flatnonzero((boxes[:, 2:] < boxes[:, :2]).any(axis=1))[:1]:
        raise InputError(
            f"{place(row)} has a box of negative size. Check the order of its numbers."
        )
    return Detections(image, boxes, labels, scores)
