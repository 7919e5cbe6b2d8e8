"""Whole configs to start from, and the choice among them when the user makes none."""

import math
from typing import Literal

from yolojax.config import (
    AugmentConfig,
    Config,
    ModelConfig,
    ObjectiveConfig,
    OptimizerConfig,
    RuntimeConfig,
    override,
)

RecipeName = Literal["quick", "small", "full", "darknet"]

DARKNET = Config()
"""The paper's network, with Darknet's optimiser, schedule and augmentation for Pascal VOC."""

_PUBLISHED = override(
    DARKNET,
    {
        "model.backbone": "darknet53",
        "model.pretrained": "darknet53.conv.74",
        "augment.largest_for": 200,
        "nms.max_detections": 1000,  # Darknet has no limit.
    },
)

PAPERS_VOC = override(
    _PUBLISHED, {"train_split": "07+12", "eval_split": "2007/test", "protocol": "voc07"}
)
"""YOLOv3 as the papers train it on Pascal VOC."""

_COCO_STEPS = 500_200
PAPERS_COCO = override(
    _PUBLISHED,
    {
        "train_split": "train2014+valno5k",
        "eval_split": "5k",
        "steps": _COCO_STEPS,
        "size": 608,
        "optimizer.warmup": 1000 / _COCO_STEPS,
        "optimizer.drops": (400_000 / _COCO_STEPS, 450_000 / _COCO_STEPS),
    },
)
"""Likewise on COCO 2014, with Darknet's 5,000 validation images."""

IOU_PAPERS = {"augment.geometry": "crop", "objective.gradient": "darknet"}
"""What the code of the GIoU and DIoU papers changes in those."""

SMALL = Config(
    steps=2000,
    batch_size=8,
    micro_batches=1,
    size=160,
    anchors="auto",
    model=ModelConfig(
        width=0.25,
        depth=(1, 1, 2, 2, 1),
        neck_depth=3,
        initial_gain=0.25,
        objectness_bias=-4.0,
        batch_norm_group=0,
        batch_norm_momentum=0.9,
    ),
    objective=ObjectiveConfig(box_weight=5.0, class_weight=2.0),
    optimizer=OptimizerConfig(
        name="adamw",
        learning_rate=3e-3,
        weight_decay=0.05,
        schedule="cosine",
        warmup=0.05,
        warmup_power=1.0,
        ema_decay=0.99,
    ),
    augment=AugmentConfig(
        jitter=0.1,
        scale=(0.8, 1.25),
        hue=0.02,
        saturation=1.2,
        value=1.2,
        min_visible=0.25,
        sizes=(),
    ),
    runtime=RuntimeConfig(checkpoint_seconds=30.0),
)
"""A quarter-width network that learns from scratch in minutes on a CPU."""

QUICK = override(
    SMALL,
    {
        "model.depth": (0, 1, 1, 1, 1),
        "model.stem": False,
        "model.neck_depth": 1,
        "nms.iou_threshold": 0.6,
    },
)
"""That without the layers that cost a CPU most for what a short run learns from them."""

FULL = override(
    SMALL,
    {
        "batch_size": 32,
        "size": 416,
        "model.width": DARKNET.model.width,
        "model.depth": DARKNET.model.depth,
        "model.neck_depth": DARKNET.model.neck_depth,
        "model.dtype": "bfloat16",
        "optimizer.learning_rate": 1e-3,
        "augment.scale": (0.5, 1.5),
        "runtime.checkpoint_seconds": DARKNET.runtime.checkpoint_seconds,
    },
)
"""The paper's network trained from scratch with AdamW, for an accelerator."""


def default_recipe(platform: str) -> RecipeName:
    return "quick" if platform == "cpu" else "full"


def recipe(name: RecipeName, training_images: int) -> Config:
    """A recipe sized for a dataset. Darknet's keeps its published length."""
    if name == "darknet":
        return DARKNET
    config, factor = {"quick": (QUICK, 100), "small": (SMALL, 170), "full": (FULL, 170)}[name]
    # More images earn more steps but fewer epochs.
    steps = max(1000, round(int(factor * math.sqrt(training_images)), -2))
    return override(config, {"steps": steps})
