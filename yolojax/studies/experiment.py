"""An experiment: a base config and axes over its settings, kept in a short Python file."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from yolojax import limits
from yolojax.config import Config, override
from yolojax.data.splits import TUNING
from yolojax.errors import InputError, suggest
from yolojax.loss_names import parse_loss
from yolojax.studies.paper import Paper, protocol_of
from yolojax.studies.variants import Axes, Changes, Rescored, Row, all_rows

WEIGHT = "objective.box_weight"


@dataclass(frozen=True, kw_only=True)
class Experiment:
    base: Config
    axes: Axes = field(default_factory=dict)
    """Values to try, by dotted setting name. Each combination is a variant."""
    variants: Mapping[str, Changes] = field(default_factory=dict)
    """Changes to the base, by the name of their row. Each is tried at every combination of axes."""
    rescored: Mapping[str, Rescored] = field(default_factory=dict)
    """Further rows that need no training, by name."""
    seeds: int = 3
    """Runs of each variant, with seeds counted up from `base.seed`."""
    caption: str = ""
    """Printed under the table."""
    baseline: str | None = None
    """The variant that the others are compared with; by default the first."""
    weights: Sequence[float] = ()
    """A rising grid of box weights, from which each variant gets its best on held-out images."""
    tuning_seeds: int = 1
    """Trials of each variant at each of those weights."""
    paper: Paper | None = None
    """The published table that it reproduces."""
    is_reduced: bool = False
    """Set by `reduced`."""

    def __post_init__(self) -> None:
        if not isinstance(self.base, Config):
            raise InputError(f"base must be a Config, not {self.base!r}.")
        for name, count in (("seeds", self.seeds), ("tuning_seeds", self.tuning_seeds)):
            if not isinstance(count, int) or count < 1:
                raise InputError(f"{name} is {count!r}. Give a count of 1 or more.")
        if "seed" in self.axes:
            raise InputError("seed cannot be an axis. Set seeds to the number of runs instead.")
        for name, values in self.axes.items():
            if isinstance(values, str) or not isinstance(values, Sequence) or not values:
                raise InputError(f"The axis {name} is {values!r}. Give a list of values.")
        weights = itertools.islice(self.weights, limits.RUNS.most)  # Any more are refused below.
        object.__setattr__(self, "weights", tuple(map(float, weights)))
        self._check_size()
        if self.weights:
            self._check_tuning()
        self._check_variants()
        if self.paper and not self.paper.protocols:
            self._fix_protocols(self.paper)

    def _check_size(self) -> None:
        trained = (len(self.variants) or 1) * math.prod(map(len, self.axes.values()))
        rows, trials = trained + len(self.rescored), trained * len(self.weights) * self.tuning_seeds
        parts = f"variants: {rows:,}, seeds: {self.seeds:,}, tuning trials: {trials:,}"
        limits.RUNS.check(rows * self.seeds + trials, f"The sweep ({parts})")

    def _check_variants(self) -> None:
        for name, changes in self.variants.items():
            if not (isinstance(name, str) and name.strip() and isinstance(changes, Mapping)):
                raise InputError(f"variants has {name!r}: {changes!r}. Give settings under a name.")
            for setting in changes.keys() & {"seed", *self.axes}:
                raise InputError(f"The variant {name!r} sets {setting}, which the sweep varies.")
        for name, each in self.rescored.items():
            if not (isinstance(name, str) and name.strip() and isinstance(each, Rescored)):
                raise InputError(f"rescored has {name!r}: {each!r}. Give a Rescored under a name.")

    def _fix_protocols(self, paper: Paper) -> None:
        protocols = {row.name: protocol_of(row.config) for row in self.rows()}
        for name in {*paper.scores, *paper.by_threshold} - protocols.keys():
            raise InputError(f"The paper's row {name!r} is no variant. {suggest(name, protocols)}")
        object.__setattr__(self, "paper", replace(paper, protocols=protocols))

    def _check_tuning(self) -> None:
        if len(self.weights) < 2 or sorted(set(self.weights)) != list(self.weights):
            raise InputError(f"weights is {self.weights}. Give two or more, in rising order.")
        if {WEIGHT, "eval_split"} & self.axes.keys() or self.base.eval_split == TUNING:
            raise InputError(
                f"Tuning chooses {WEIGHT} on the split {TUNING!r}. So neither {WEIGHT} nor "
                "eval_split can be an axis, and that split cannot be the reported one."
            )

    def rows(self) -> list[Row]:
        return all_rows(self.base, self.variants, self.axes, self.rescored)

    def overridden(self, changes: Changes) -> Self:
        """With other settings. Setting one that is swept or tuned fixes it at that value."""
        own, changes = self, dict(changes)
        if "loss" in changes and (self._has_named_losses or "loss" in self.axes):
            own = self.with_losses([changes.pop("loss")])
        named = {**own.variants, **{name: each.changes for name, each in own.rescored.items()}}
        for name, its in named.items():
            for setting in its.keys() & changes.keys():
                raise InputError(
                    f"The variant {name!r} sets {setting} itself, and its name would be wrong with "
                    "another value. Copy the experiment's file and change it there."
                )
        axes = {name: [changes[name]] if name in changes else v for name, v in own.axes.items()}
        weights = () if WEIGHT in changes else own.weights
        return replace(own, base=override(own.base, changes), axes=axes, weights=weights)

    def with_losses(self, losses: Sequence[Any]) -> Self:
        """In place of its own. Where its named variants are losses, a name keeps that variant."""
        if not (losses and self._has_named_losses):
            chosen = replace(self, axes={**self.axes, "loss": losses}, rescored={})
        else:
            names = [each if each in self.variants else parse_loss(each).title for each in losses]
            variants = {
                name: self.variants.get(name, {"loss": loss})
                for name, loss in zip(names, losses, strict=True)
            }
            chosen = replace(self, variants=variants, rescored={})
        left = {row.name for row in chosen.rows()}
        rescored = {name: each for name, each in self.rescored.items() if each.of in left}
        is_kept = self.baseline in left | rescored.keys()
        return replace(chosen, rescored=rescored, baseline=self.baseline if is_kept else None)

    @property
    def _has_named_losses(self) -> bool:
        return any("loss" in changes for changes in self.variants.values())
