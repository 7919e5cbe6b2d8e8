"""From what another tool calls images and classes to their places in a dataset's split."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from yolojax.data.class_names import find_classes
from yolojax.data.formats.folders import folder_and_name, stem
from yolojax.data.records import Dataset, Identifier
from yolojax.data.splits import is_role, role
from yolojax.errors import InputError, repeats, suggest
from yolojax.metrics.tables import Detections


class Identities:
    """Each method refuses what is not the split's own, and names `source` in saying so."""

    def __init__(self, dataset: Dataset, split: str, first_class: int | None = None) -> None:
        """`first_class` says that category ids count the dataset's classes from that number."""
        self.dataset, self.split, self.examples = dataset, split, dataset.splits[split]
        self._first_class = first_class
        self.joined_by = {"images": "name", "classes": "name"}

    @cached_property
    def names(self) -> list[str]:
        return self._unique([each.name for each in self.examples], "name")

    @cached_property
    def image_ids(self) -> list[Identifier]:
        return self._unique([each.image_id for each in self.examples], "id")

    def images_by_name(self, names: Sequence[str], source: Path) -> Int[np.ndarray, " n"]:
        """A name may come with an extension, and with a folder that is not another split's."""
        place_of = {name: place for place, name in enumerate(self.names)}
        folder_of: dict[int, str] = {}

        def find(name: str) -> int | None:
            parts = name.replace("\\", "/").split("/")
            tails = ("/".join(parts[start:]) for start in range(len(parts)))
            forms = (form for tail in tails for form in (tail, stem(tail)))
            place = next((place_of[form] for form in forms if form in place_of), None)
            if place is None or not (folder := folder_and_name(name)[0]):
                return place
            own = _roles(f"{self.split}/{self.examples[place].picture.place}".split("/"))
            # Any dataset without splits is called train, whatever its folder was called.
            fits = role(self.split) == "train" or _roles(parts[-3:-1]) <= own
            return place if fits and folder_of.setdefault(place, folder) == folder else None

        return self._images(names, find, source)

    def images_by_id(self, ids: Sequence[Identifier], source: Path) -> Int[np.ndarray, " n"]:
        place_of = {str(image_id): place for place, image_id in enumerate(self.image_ids)}
        if any(isinstance(each, str) and each not in place_of for each in set(ids)):
            return self.images_by_name(list(map(str, ids)), source)
        self.joined_by["images"] = "id"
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
        distinct, first = set(ids), self._first_class
        own = self.dataset.category_ids or ()
        counted = range(first or 0, (first or 0) + len(self.dataset.classes))
        label_of = {str(each): n for n, each in enumerate(own if first is None else counted)}
        unknown = sorted((each for each in distinct if str(each) not in label_of), key=str)
        if any(isinstance(each, str) and not each.isdecimal() for each in unknown):
            return self.labels_by_name(list(map(str, ids)), source)
        mend = (
            "Give each detection a category_name, or, if the ids count the dataset's classes in "
            "order, say from where with --first-class 0 or 1."
        )
        if unknown:
            known = f"ids, {', '.join(label_of)}" if label_of else "labels, which have only names"
            raise InputError(
                f"{source} has the category_id {unknown[0]!r}, which is not in the dataset's "
                f"{known}. Check --data. {mend}"
            )
        # Outside COCO's format the labels state no ids, and tools that export them differ.
        is_counted = self.dataset.format != "coco" and own == tuple(counted)
        if is_counted and first is None and "0" not in map(str, distinct):
            raise InputError(f"{source} has no category_id 0, so it may count from 1. {mend}")
        self.joined_by["classes"] = "id"
        found = {each: label_of[str(each)] for each in distinct}
        return np.array([found[each] for each in ids], int)

    def _images[Key: Hashable](
        self, keys: Sequence[Key], find: Callable[[Key], int | None], source: Path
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


def _roles(folders: Sequence[str]) -> set[str | None]:
    found = {role(each) for each in folders if is_role(each)}
    return found | {"train", "val"} if "trainval" in found else found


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
    for row in np.flatnonzero(~np.isfinite(scores) | ~np.isfinite(boxes).all(axis=1))[:1].tolist():
        raise InputError(f"{place(row)} has a number that is not finite. Remove it.")
    for row in np.flatnonzero((boxes[:, 2:] < boxes[:, :2]).any(axis=1))[:1].tolist():
        raise InputError(
            f"{place(row)} has a box of negative size. Check the order of its numbers."
        )
    return Detections(image, boxes, labels, scores)
