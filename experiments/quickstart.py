"""The four IoU losses on the built-in shapes: a first table, with nothing to download.

    yolojax run quickstart

docs/results.md has its scores and its cost.
"""

from yolojax.config import override
from yolojax.recipes import QUICK
from yolojax.studies import Experiment

experiment = Experiment(
    base=override(QUICK, {"size": 96, "steps": 1000, "objective.class_weight": 3}),
    axes={"loss": ["iou", "giou", "diou", "ciou"]},
    seeds=1,
    caption="A short demonstration: it ranks nothing.",
)
