"""From the name of a split, as a user types it, to the stored splits that it stands for."""

import re
from collections.abc import Collection, Mapping, Sequence

from yolojax.data.records import Example
from yolojax.errors import InputError, suggest
from yolojax.randomness import Stream, generator

_ROLES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    "trainval": "trainval",
}

TUNING = "tuning-holdout"
"""A split that is held out of the training images, to choose settings on."""

Stored = Mapping[str, Collection[str]]
"""The names of the splits of each year. A dataset that has no year uses the empty string."""


def role(name: str) -> str | None:
    """train, val, test or trainval, for names such as `valid` and `instances_train2017`."""
    roles = {_ROLES.get(word) for word in re.findall("[a-z]+", name.lower())} - {None}
    return roles.pop() if len(roles) == 1 else None


def is_role(name: str) -> bool:
    """Whether it says no more than its role, and perhaps a year."""
    return name.lower().rstrip("0123456789") in _ROLES


def shown_names(stored: Stored) -> list[str]:
    """The plainest name that reaches each stored split."""
    shown = []
    for year, names in stored.items():
        roles = [role(name) for name in names]
        plain = [
            own if own and roles.count(own) == 1 else name
            for name, own in zip(names, roles, strict=True)
        ]
        plain.sort(key=lambda name: (["train", "val", "test", name].index(name), name))
        shown += [f"{year}/{name}" if len(stored) > 1 else name for name in plain]
    return shown


def resolve(name: str, stored: Stored) -> list[tuple[str, str]]:
    """The years and stored splits that `name` joins; none if the dataset has no such split."""
    if "+" in name and not any(name in names for names in stored.values()):
        return [part for each in name.split("+") for part in require(each.strip(), stored)]
    years = list(stored)
    dated = re.fullmatch(r"(?:voc)?(?:20)?(\d\d)(?:/(.+))?", name, re.IGNORECASE)
    if dated and (year := f"20{dated[1]}") in stored:
        years, name = [year], dated[2] or "trainval"
    return [(year, split) for year in years for split in _within(name, stored[year])]


def require(name: str, stored: Stored) -> list[tuple[str, str]]:
    if parts := resolve(name, stored):
        return parts
    raise InputError(f"There is no split {name!r}. {suggest(name, shown_names(stored))}")


def _within(name: str, names: Collection[str]) -> list[str]:
    if name in names:
        return [name]
    wanted = _ROLES.get(name.lower())
    matches = sorted(each for each in names if wanted and role(each) == wanted)
    if len(matches) > 1:
        raise InputError(f"The split {name!r} could be {' or '.join(matches)}. Name one of them.")
    if matches:
        return matches
    roles = set(map(role, names))
    if wanted == "trainval" and {"train", "val"} <= roles:
        return _within("train", names) + _within("val", names)
    if wanted == "train" and "trainval" in roles and "val" not in roles:
        return _within("trainval", names)
    return []


def hold_out(
    examples: Sequence[Example], share: float, seed: int, draw: int = 0
) -> tuple[list[Example], list[Example]]:
    """The examples to train on, and those held out. The draw depends on their names alone."""

    def original(example: Example) -> str:
        return example.name.partition(".rf.")[0]  # Roboflow's augmented copies stay together.

    names = sorted(set(map(original, examples)))
    if len(names) < 2:
        raise InputError("There are too few training images to hold a split out of them.")
    count = min(max(1, round(share * len(names))), len(names) - 1)
    drawn = generator(seed, Stream.HOLD_OUT, draw).permutation(len(names))[:count]
    held = {names[index] for index in drawn}
    kept = [each for each in examples if original(each) not in held]
    return kept, [each for each in examples if original(each) in held]
