"""Which images to score a trained network on, so that its training images never pass as new."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from yolojax.config import Config, override
from yolojax.data.records import Dataset
from yolojax.data.sources import StoredDataset
from yolojax.errors import InputError
from yolojax.training.trained import Trained


class ScoredSplit(NamedTuple):
    config: Config
    dataset: Dataset
    split: str


def open_scored_split(
    trained: Trained, changes: Mapping[str, Any], split: str | None
) -> ScoredSplit:
    own, is_run = trained.config, bool(trained.fingerprint)
    if "data" not in changes and not is_run:
        raise InputError("A .weights file has no dataset of its own. Name one with --data.")
    is_own = is_run and Path(changes.get("data", own.data)).resolve() == Path(own.data).resolve()
    config = override(own, changes if is_own else {"format": "auto", "images": "", **changes})
    stored = StoredDataset(config.source)
    if split is None:
        # This may be the run's own data in another place, whose val it may have trained on.
        is_there = stored.has(own.eval_split) or stored.holds_out(own.eval_split)
        split = own.eval_split if is_own or (is_run and is_there) else stored.usual_split

    is_drawn = stored.holds_out(split)
    if is_run and (is_drawn or (split == config.train_split and stored.holds_out(own.eval_split))):
        drawn = own.eval_split if stored.holds_out(own.eval_split) else split
        both = stored.read([config.train_split, drawn])
        if both.fingerprint == trained.fingerprint:
            examples = both.splits[drawn if is_drawn else split]
            return ScoredSplit(config, replace(both, splits={split: examples}), split)
        if is_drawn:
            raise InputError(
                f"{config.data} has no split {split!r}, and its images, labels or holdout settings "
                "are not the run's, so a split held out now could have images that the run trained "
                f"on. Restore them, or name a stored split: --split {stored.split_names[0]}."
            )
    dataset = stored.read([split], every_class=True)
    if is_run and split != own.eval_split:
        note = f"The run trained on the split {own.train_split!r} of {own.data}"
        dataset = replace(dataset, notes=(*dataset.notes, note))
    return ScoredSplit(config, dataset, split)
