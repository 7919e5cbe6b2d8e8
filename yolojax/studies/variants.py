"""The rows of an experiment's table: each one's name and settings."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from yolojax.config import Config, override, settings
from yolojax.errors import InputError, repeats, suggest
from yolojax.loss_names import parse_loss
from yolojax.training.kinship import training_key

Changes = Mapping[str, Any]
"""Values by dotted setting name."""
Axes = Mapping[str, Sequence[Any]]


class Rescored(NamedTuple):
    """Another variant's trained weights, under other NMS, rules or test size."""

    of: str
    changes: Changes


class Row(NamedTuple):
    name: str
    config: Config
    own_settings: frozenset[str]
    """Those that its name stands for, apart from the axes."""


def all_rows(
    base: Config, variants: Mapping[str, Changes], axes: Axes, rescored: Mapping[str, Rescored]
) -> list[Row]:
    """Each named variant at each combination of the axes; then the rescored ones."""
    rows = list(_trained_rows(base, variants, axes))
    trained = {row.name: row for row in rows}
    rows += [_rescored_row(name, each, trained) for name, each in rescored.items()]
    for name in repeats(row.name for row in rows):
        raise InputError(
            f"The variant {name!r} comes up twice. "
            "List each value once, and give each of your losses a name of its own."
        )
    return rows


def _trained_rows(base: Config, variants: Mapping[str, Changes], axes: Axes) -> Iterator[Row]:
    # Fixed, so that reordering the axes does not rename finished runs.
    label_order = sorted(axes, key=lambda axis: (axis != "loss", axis))
    named = (variants or {"": {}}).items()
    for (name, changes), *values in itertools.product(named, *axes.values()):
        config = override(base, {**changes, **dict(zip(axes, values, strict=True))})
        title = parse_loss(config.loss).title
        chosen = settings(config) | {"loss": title}
        labels = [name, *(_label(axis, chosen[axis]) for axis in label_order)]
        yield Row(", ".join(filter(None, labels)) or title, config, frozenset(changes))


def _rescored_row(name: str, rescored: Rescored, trained: Mapping[str, Row]) -> Row:
    of, changes = rescored
    if of not in trained:
        raise InputError(f"{name!r} rescores {of!r}, which is no variant. {suggest(of, trained)}")
    config = override(trained[of].config, changes)
    if training_key(config) != training_key(trained[of].config):
        raise InputError(
            f"{name!r} changes the training of {of!r}. A rescored variant may change nms, "
            "protocol and measure; and size, given augment.sizes and anchors that are not fitted."
        )
    return Row(name, config, trained[of].own_settings.union(changes))


def _label(axis: str, value: Any) -> str:
    if axis == "loss":
        return value
    return f"{axis}={value if isinstance(value, str) else json.dumps(value)}"
