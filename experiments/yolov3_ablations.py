"""YOLOv3's design choices and its four failed ideas (arXiv:1804.02767), one change in each row.

    yolojax run yolov3_ablations --data coco_5k --model.pretrained darknet53.conv.74
    yolojax run yolov3_ablations --reduced --data PATH

The paper has no table of these, and no details of the failed ideas; docs/method.md has the forms
used here. docs/studies.md has a reduced run on BCCD. It has not been run at full scale.
"""

import numpy as np

from yolojax.config import override
from yolojax.detection.anchors import YOLOV3_ANCHORS
from yolojax.recipes import PAPERS_COCO
from yolojax.studies import Experiment, Paper

SQUARES = np.sqrt(YOLOV3_ANCHORS.prod(axis=1, keepdims=True)).round().repeat(2, axis=1).tolist()

experiment = Experiment(
    base=override(PAPERS_COCO, {"loss": "mse", "size": 416}),
    variants={
        "yolov3": {},
        "anchor_offsets": {"model.centres": "anchor"},
        "linear_offsets": {"model.centres": "linear"},
        "focal_loss": {"objective.focal_gamma": 2},
        "two_thresholds": {"objective.truth_threshold": 0.7, "objective.ignore_threshold": 0.3},
        "softmax": {"model.classes": "softmax"},
        "one_scale": {"model.head": "one_scale"},
        "fitted_anchors": {"anchors": "fit"},
        "square_anchors": {"anchors": SQUARES},
        "ignore_0.7": {"objective.ignore_threshold": 0.7},
        "ignore_none": {"objective.ignore_threshold": 1},
    },
    paper=Paper(
        table="the design choices of arXiv:1804.02767",
        data="COCO 2014, as experiments/data/coco_5k.py splits it",
        classes=80,
        images=(118_287, 5_000),
    ),
    caption="The paper says only that linear offsets and focal loss each cost about two points, "
    "and that anchor offsets and two thresholds did poorly.",
)
