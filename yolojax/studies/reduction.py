"""An experiment at a scale that suits any dataset and a CPU: `--reduced`."""

from dataclasses import replace
from typing import Any

import numpy as np

from yolojax.config import Config, Source, override, settings
from yolojax.models.architecture import Architecture
from yolojax.recipes import DARKNET, SMALL
from yolojax.studies.experiment import Experiment
from yolojax.studies.measurement import Measurement
from yolojax.studies.variants import Changes, Rescored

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
        is_small = base.size <= SMALL.size
        return {k: v if is_small else _shrunk(k, v, base) for k, v in own.items()}

    axes = {k: [shrunk({k: each})[k] for each in values] for k, values in experiment.axes.items()}
    variants = {name: shrunk(own) for name, own in experiment.variants.items()}
    rescored = {name: Rescored(of, shrunk(own)) for name, (of, own) in experiment.rescored.items()}
    own_sizes = [*variants.values(), *(each.changes for each in rescored.values())]
    sizes = {*axes.get("size", ()), *(own["size"] for own in own_sizes if "size" in own)}
    if sizes and base.augment.sizes:  # One training still serves every test size.
        changes["augment.sizes"] = sorted({*sizes, changes["size"]})
    return replace(
        experiment,
        base=override(SMALL, changes | shrunk({"anchors": base.anchors})),
        axes=axes,
        variants=variants,
        rescored=rescored,
        paper=paper and replace(paper, scores={}, by_threshold={}),
        caption="",
        is_reduced=True,
    )


def reduced_measurement(measurement: Measurement) -> Measurement:
    """At smaller sizes, on whichever split the data usually scores."""
    return replace(
        measurement,
        sizes=sorted(set(map(_shrunk_side, measurement.sizes))),
        settings={k: v for k, v in measurement.settings.items() if k != "eval_split"},
        published={},
        is_reduced=True,
    )


def _shrunk_side(side: int) -> int:
    return 32 * max(1, round(side * _SHRINK / 32))


def _shrunk(setting: str, value: Any, base: Config) -> Any:
    if setting == "size":
        return _shrunk_side(value)
    if setting == "anchors" and value not in ("auto", "fit"):
        anchors = Architecture.of(base.model, 1).own_anchors if value == "yolov3" else value
        return (np.array(anchors, float) * _SHRINK).round(1).tolist()
    return value
