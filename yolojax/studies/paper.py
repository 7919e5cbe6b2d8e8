"""The published table that an experiment reproduces, and how far its runs keep to that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from yolojax.config import Config, decisive_settings
from yolojax.errors import InputError, suggest
from yolojax.metrics.scoring import HEADLINE_SCORES, PRECISIONS

BY_GIOU = " GIoU"
"""After a score's name, it asks for matching by GIoU."""

# Micro-batches only save memory.
_NO_DEPARTURE = ("seed", "holdout", "holdout_seed", "micro_batches")


@dataclass(frozen=True, kw_only=True)
class Paper:
    table: str
    """Such as "table 1 of arXiv:1911.08287"."""
    data: str
    """The dataset that it needs, in words."""
    classes: int
    images: tuple[int, int]
    """In its training split and in its scored one."""
    columns: Sequence[str] = HEADLINE_SCORES
    scores: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """As fractions, by variant and column. A cell that no source confirms is left out."""
    by_threshold: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """By variant, the AP at overlaps of 0.50 to 0.95."""
    has_gains: bool = False
    """Whether it also gives each score relative to the baseline's."""
    protocols: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Each row's settings. The experiment fills these in, before any flag can change them."""

    def __post_init__(self) -> None:
        known = [*PRECISIONS, *(name + BY_GIOU for name in PRECISIONS)]
        for column in self.columns:
            if column not in known:
                raise InputError(f"There is no column {column!r}. {suggest(column, known)}")
        for variant, cells in self.scores.items():
            if not (cells.keys() <= set(self.columns) and all(0 <= v <= 1 for v in cells.values())):
                raise InputError(f"The scores of {variant!r} must be fractions, by column.")

    def departures(self, variant: str, config: Config, data: Mapping[str, Any]) -> list[str]:
        """What sets a run of one of its rows apart from it. `data` is as the run recorded it."""
        own = protocol_of(config)
        found = [name for name, value in self.protocols[variant].items() if own[name] != value]
        counts = (data["images"][split] for split in (config.train_split, config.eval_split))
        is_alike = (*counts, len(data["classes"])) == (*self.images, self.classes)
        return found if is_alike else ["data", *found]


def protocol_of(config: Config) -> dict[str, Any]:
    chosen = {k: v for k, v in decisive_settings(config).items() if k not in _NO_DEPARTURE}
    return chosen | {"model.pretrained": PurePath(config.model.pretrained).name}
