"""An experiment at a scale that suits any dataset and a CPU: `--reduced`."""

from dataclasses import replace
from typing import Any

import numpy as np

from yolojax.config import Config, Source, override, settings
from yolojax.models.architecture import Architecture
from yolojax.recipes import DARKNET, QUICK, SMALL
from yolojax.studies.experiment import Experiment
from yolojax.studies.measurement import Measurement
from yolojax.studies.variants import Changes, Rescored, all_rows

MOST_SCORED = 256
"""Of a classifier's images."""

_STEPS = 1200
_SHRINK = SMALL.size / DARKNET.size
_DESIGN = (
    *("seed", "protocol", "measure", "objective.", "augment.geometry"),
    *("model.head", "model.centres", "model.classes"),
    *("nms.method", "nms.iou_threshold", "nms.diou_exponent", "nms.soft_sigma"),
)


def reduced(experiment: Experiment) -> Experiment:
    """Its rows, objective and scoring on the `small` recipe, from scratch. Pixels shrink alike."""
    base, paper = experiment.base, experiment.paper
    kept = _DESIGN if paper else (*_DESIGN, *Source._fields, "eval_split")
    changes = {name: value for name, value in settings(base).items() if name.startswith(kept)}
    changes |= {
        "loss": base.loss,
        "steps": min(base.steps, _STEPS),
        "size": min(base.size, SMALL.size),
    }

    def shrunk(own: Changes) -> dict[str, Any]:
        return {setting: _shrunk(setting, value, base) for setting, value in own.items()}

    def named(name: str, own: Changes) -> str:
        """A name that stood for a size or a length must not mislead."""
        new = shrunk({setting: own[setting] for setting in ("size", "steps") if setting in own})
        return ", ".join([name, *(f"reduced to {k}={v}" for k, v in new.items() if v != own[k])])

    axes = {k: [shrunk({k: each})[k] for each in values] for k, values in experiment.axes.items()}
    variants = {named(name, own): shrunk(own) for name, own in experiment.variants.items()}
    own_sizes = [*variants.values(), *(shrunk(own) for _, own in experiment.rescored.values())]
    sizes = {*axes.get("size", ()), *(own["size"] for own in own_sizes if "size" in own)}
    if sizes and base.augment.sizes:  # One training still serves every test size.
        changes["augment.sizes"] = sorted({*sizes, changes["size"]})
    recipe = QUICK if base.model == QUICK.model else SMALL  # That one is smaller already.
    small = override(recipe, changes | shrunk({"anchors": base.anchors}))

    rows = zip(experiment.rows(), all_rows(small, variants, axes, {}), strict=False)
    names = {before.name: after.name for before, after in rows}
    names |= {name: named(name, own) for name, (_, own) in experiment.rescored.items()}
    rescored = experiment.rescored.items()
    return replace(
        experiment,
        base=small,
        axes=axes,
        variants=variants,
        rescored={names[name]: Rescored(names[of], shrunk(own)) for name, (of, own) in rescored},
        baseline=experiment.baseline and names.get(experiment.baseline, experiment.baseline),
        paper=paper and replace(paper, scores={}, by_threshold={}),
        caption="",
        is_reduced=True,
    )


def reduced_measurement(measurement: Measurement) -> Measurement:
    """At smaller sizes, on whichever split the data usually scores."""
    return replace(
        measurement,
        sizes=sorted(set(map(_shrunk_side, measurement.sizes))),
        split=None,
        published={},
        is_reduced=True,
    )


def _shrunk_side(side: int) -> int:
    return 32 * max(1, round(side * _SHRINK / 32))


def _shrunk(setting: str, value: Any, base: Config) -> Any:
    if setting == "steps":
        return max(1, round(value * min(1, _STEPS / base.steps)))
    if base.size <= SMALL.size:
        return value
    if setting == "size":
        return _shrunk_side(value)
    if setting == "anchors" and value not in ("auto", "fit"):
        anchors = Architecture.of(base.model, 1).own_anchors if value == "yolov3" else value
        return (np.array(anchors, float) * _SHRINK).round(1).tolist()
    return value
