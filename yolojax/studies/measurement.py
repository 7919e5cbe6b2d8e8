"""An experiment that trains nothing: a table of networks' sizes, speeds and accuracies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from yolojax.config import BackboneName, Config, Source, override
from yolojax.errors import InputError, suggest
from yolojax.metrics.scoring import PRECISIONS
from yolojax.studies.variants import Changes

FORMATS = {
    "Parameters": ",",
    "BFLOPs": ".2f",
    "ms": ".1f",
    "FPS": ".1f",
    "BFLOP/s": ".0f",
    **dict.fromkeys((*PRECISIONS, "Top-1", "Top-5"), ".3f"),
}
"""Of every column that it may have."""

_SCORING = (*Source._fields, "eval_split", "protocol", "measure", "nms.")


@dataclass(frozen=True, kw_only=True)
class Measurement:
    table: str
    """The published table that it follows."""
    sizes: Sequence[int]
    backbones: Sequence[BackboneName] = ()
    """To measure as ImageNet classifiers. With none, it measures detectors."""
    columns: Sequence[str]
    published: Mapping[str | int, Mapping[str, float]] = field(default_factory=dict)
    """By backbone, or for YOLOv3 by size; then by column."""
    images: int
    """In the split that it is meant to be scored on."""
    split: str | None = None
    """That split's name, in data that the user names."""
    settings: Changes = field(default_factory=dict)
    """The data, and how detectors are scored on it."""
    caption: str = ""
    is_reduced: bool = False

    def __post_init__(self) -> None:
        for column in (column for column in self.columns if column not in FORMATS):
            raise InputError(f"There is no column {column!r}. {suggest(column, FORMATS)}")
        allowed = ("data",) if self.backbones else _SCORING
        for name in (name for name in self.settings if not name.startswith(allowed)):
            raise InputError(f"This experiment trains nothing, and has no use for {name}.")
        if not self.sizes:
            raise InputError("sizes is empty. Give the input's sides.")
        for size in self.sizes:
            override(Config(), {**self.settings, "size": size, "augment.sizes": ()})
        if "auto" in self.backbones:
            raise InputError("auto is no backbone to measure. Name one, such as darknet53.")
        for name in self.backbones:
            override(Config(), {"model.backbone": name})

    def overridden(self, changes: Changes) -> Self:
        """A size or a backbone takes the place of its own."""
        others = dict(changes)
        sizes = [others.pop("size")] if "size" in others else list(self.sizes)
        backbones = self.backbones
        if backbones and "model.backbone" in others:
            backbones = [others.pop("model.backbone")]
        return replace(
            self,
            sizes=sizes,
            backbones=backbones,
            # A backbone's published figures hold at the table's own size only.
            published={} if backbones and sizes != list(self.sizes) else self.published,
            settings={**self.settings, **others},
        )
