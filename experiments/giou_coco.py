"""The GIoU paper's YOLOv3 table on COCO 2014 (Rezatofighi et al., arXiv:1902.09630).

    python experiments/data/coco_5k.py coco 5k.txt coco_5k
    yolojax run giou_coco --data coco_5k --model.pretrained darknet53.conv.74

The weights are those of the authors' repository, generalized-iou/g-darknet. It has not been run at
full scale: see docs/papers.md.
"""

from yolojax.config import override
from yolojax.recipes import IOU_PAPERS, PAPERS_COCO
from yolojax.studies import Experiment, Paper

WEIGHTS = {"mse": 1.0, "iou_gdarknet": 0.5, "giou_gdarknet": 0.5}
COLUMNS = ["AP", "AP GIoU", "AP75", "AP75 GIoU"]
PUBLISHED = {
    "mse": (0.314, 0.302, 0.329, 0.317),
    "iou_gdarknet": (0.322, 0.313, 0.345, 0.335),
    "giou_gdarknet": (0.335, 0.325, 0.359, 0.348),
}

experiment = Experiment(
    base=override(PAPERS_COCO, IOU_PAPERS | {"objective.ignore_threshold": 0.7}),
    variants={loss: {"loss": loss, "objective.box_weight": w} for loss, w in WEIGHTS.items()},
    paper=Paper(
        table="YOLOv3's COCO validation table in arXiv:1902.09630",
        data="COCO 2014, as experiments/data/coco_5k.py splits it",
        classes=80,
        images=(118_287, 5_000),
        columns=COLUMNS,
        scores={loss: dict(zip(COLUMNS, row, strict=True)) for loss, row in PUBLISHED.items()},
        has_gains=True,
    ),
    caption="The protocol takes step 500,200 for every row. The authors released step 492,000 for "
    "MSE, 470,000 for IoU, and the last of up to 550,400 for GIoU.",
)
