"""An experiment: a base config and axes over its settings, kept in a short Python file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from yolojax.config import Config, override
from yolojax.data.splits import TUNING
from yolojax.errors import InputError, suggest
from yolojax.user_code import run_file

WEIGHT = "objective.box_weight"

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the experiments inside the package; a checkout keeps them beside it.
_SHIPPED = _PACKAGE / "experiments"
if not _SHIPPED.is_dir():
    _SHIPPED = _PACKAGE.parent / "experiments"


class Rescored(NamedTuple):
    """Another variant's trained weights, under other NMS, rules or test size."""

    of: str
    changes: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Experiment:
    base: Config
    axes: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """Values to try, by dotted setting name. Each combination is a variant."""
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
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
        object.__setattr__(self, "weights", tuple(map(float, self.weights)))
        if self.weights:
            self._check_tuning()

    @property
    def varied(self) -> set[str]:
        """The settings in which its rows may differ."""
        named = [*self.variants.values(), *(each.changes for each in self.rescored.values())]
        return set(self.axes).union(*named, [WEIGHT] if self.weights else [])

    def _check_tuning(self) -> None:
        if len(self.weights) < 2 or sorted(set(self.weights)) != list(self.weights):
            raise InputError(f"weights is {self.weights}. Give two or more, in rising order.")
        if {WEIGHT, "eval_split"} & self.axes.keys() or self.base.eval_split == TUNING:
            raise InputError(
                f"Tuning chooses {WEIGHT} on the split {TUNING!r}. So neither {WEIGHT} nor "
                "eval_split can be an axis, and that split cannot be the reported one."
            )

    def overridden(self, changes: Mapping[str, Any]) -> Self:
        """With other settings. Setting one that is swept or tuned fixes it at that value."""
        axes = {name: [changes[name]] if name in changes else v for name, v in self.axes.items()}
        weights = () if WEIGHT in changes else self.weights
        return replace(self, base=override(self.base, changes), axes=axes, weights=weights)


def shipped_experiments() -> dict[str, Path]:
    return {file.stem: file for file in sorted(_SHIPPED.glob("*.py"))}


def load_experiment(name: str) -> Experiment:
    """Run a Python file, or the shipped one of that name, and take its `experiment`."""
    shipped = shipped_experiments()
    file = shipped.get(name, Path(name))
    if not file.is_file():
        raise InputError(f"There is no experiment or file {name!r}. {suggest(name, shipped)}")
    experiment = run_file(file).get("experiment")
    if not isinstance(experiment, Experiment):
        raise InputError(f"{file} must set `experiment = Experiment(base=..., axes=...)`.")
    return experiment
