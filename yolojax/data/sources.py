"""From what the user names to a checked dataset."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from yolojax import limits
from yolojax.config import BUILTIN_SHAPES, Source
from yolojax.data import shapes, splits
from yolojax.data.formats.discovery import Catalogue, discover
from yolojax.data.formats.folders import real_places
from yolojax.data.formats.reading import Part, Pixels, Reading
from yolojax.data.records import Dataset, Example, Identifier
from yolojax.errors import InputError, repeats

HELD_OUT = "There is no separate validation split"


class StoredDataset:
    """A dataset that has been found, and whose splits can be read."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._format, self._places, self._stored = (
            Catalogue("auto", [], {"": shapes.SPLITS})
            if source.data == BUILTIN_SHAPES
            else discover(source.data, source.format)
        )
        if source.images and not Path(source.images).is_dir():
            raise InputError(f"There is no folder {source.images!r}. Correct --images.")

    @property
    def split_names(self) -> list[str]:
        return splits.shown_names(self._stored)

    @property
    def usual_split(self) -> str:
        """The one to score when the user names none."""
        return self.split_names[0] if len(self.split_names) == 1 else "val"

    @property
    def lacks_val(self) -> bool:
        return "val" not in map(splits.role, self.split_names)

    def has(self, split: str) -> bool:
        return all(splits.resolve(each.strip(), self._stored) for each in split.split("+"))

    def holds_out(self, split: str) -> bool:
        """Whether it is a split that has to be drawn from the training images."""
        is_validation = split.isalpha() and splits.role(split) == "val"
        return split == splits.TUNING or (is_validation and not self.has(split))

    def read(
        self, names: Sequence[str], *, pixels: Pixels = "needed", every_class: bool = False
    ) -> Dataset:
        """Read and check the named splits; `Reading` describes the options."""
        source = self._source
        drawn = list(filter(self.holds_out, names))
        wanted = [source.train_split if name in drawn else name for name in names]
        wanted_parts = {name: splits.require(name, self._stored) for name in wanted}

        parts, notes = {}, []
        for key in dict.fromkeys(key for keys in wanted_parts.values() for key in keys):
            reading = Reading(Path(source.images) if source.images else None, pixels, every_class)
            parts[key] = self._stored[key[0]][key[1]](reading)
            notes += [f"{self._title(key)}: {note}" for note in reading.notes]
        classes, category_ids = _all_classes(list(parts.values()))
        limits.CLASSES.check(len(classes), source.data)
        examples = {}
        for name, keys in wanted_parts.items():
            examples[name] = _join({self._title(key): parts[key] for key in keys}, classes)
            if len(keys) > 1:
                notes.append(f"{name} joins {' and '.join(map(self._title, keys))}")

        # Tuning never sees the images of a held-out val, whether or not that is asked for too.
        for draw in (0, 1):
            own = [name for name in drawn if (name == splits.TUNING) == bool(draw)]
            if own or (splits.TUNING in drawn and self.lacks_val):
                whole = examples[source.train_split]
                kept, held = splits.hold_out(whole, source.holdout, source.holdout_seed, draw)
                examples |= {source.train_split: kept} | dict.fromkeys(own, held)
                notes.append(
                    f"{'For tuning,' if draw else f'{HELD_OUT}, so'} {len(held):,} of the "
                    f"{len(whole):,} images of {source.train_split} are held out, by holdout_seed "
                    f"{source.holdout_seed}"
                )
        named: dict[str, Sequence[Example]] = {name: examples[name] for name in names}
        return Dataset(
            classes, named, category_ids, tuple(notes), self._format, tuple(self._places)
        )

    def _title(self, key: tuple[str, str]) -> str:
        return "/".join(key) if len(self._stored) > 1 else key[1]


def _all_classes(parts: Sequence[Part]) -> tuple[tuple[str, ...], tuple[Identifier, ...] | None]:
    """Names that only occur in the labels are sorted; a stated list keeps its order and ids."""
    classes = tuple(dict.fromkeys(name for part in parts for name in part.classes))
    if parts[0].category_ids is not None:
        return classes, parts[0].category_ids if classes == parts[0].classes else None
    if repeated := repeats([name.casefold() for name in classes]):
        spellings = [name for name in classes if name.casefold() == repeated[0]]
        raise InputError(
            f"The splits spell a class both {spellings[0]!r} and {spellings[1]!r}. "
            "Spell them alike, or rename one if they are different classes."
        )
    return tuple(sorted(classes)), None


def _join(parts: dict[str, Part], classes: tuple[str, ...]) -> list[Example]:
    examples: list[Example] = []
    for part in parts.values():
        labels = np.array([classes.index(name) for name in part.classes], np.int32)
        if (labels == np.arange(len(labels))).all():
            examples += part.examples
        else:
            examples += [replace(each, labels=labels[each.labels]) for each in part.examples]
    if len(parts) > 1:
        joined = " and ".join(parts)
        if repeated := repeats(real_places(each.picture.place for each in examples)):
            raise InputError(f"{joined} both have {repeated[0]}. Join splits that are separate.")
        is_labelled = {any(len(each.boxes) for each in part.examples) for part in parts.values()}
        if len(is_labelled) > 1:
            raise InputError(f"Not all of {joined} are labelled. Name only those that are.")
    return examples
