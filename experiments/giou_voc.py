"""The GIoU paper's YOLOv3 table on Pascal VOC (Rezatofighi et al., arXiv:1902.09630).

    yolojax run giou_voc --data VOCdevkit --model.pretrained darknet53.conv.74
    yolojax report runs/giou_voc-VOCdevkit    # its plot of AP against threshold

The weights and the figures by threshold are those of the authors' repository,
generalized-iou/g-darknet. It has not been run at full scale: see docs/papers.md.
"""

from yolojax.config import override
from yolojax.recipes import IOU_PAPERS, PAPERS_VOC
from yolojax.studies import Experiment, Paper

WEIGHTS = {"mse": 1.0, "iou_gdarknet": 1.25, "giou_gdarknet": 0.25}
COLUMNS = ["AP", "AP GIoU", "AP75", "AP75 GIoU"]
PUBLISHED = {
    "mse": (0.461, 0.451, 0.486, 0.467),
    "iou_gdarknet": (0.466, 0.460, 0.504, 0.498),
    "giou_gdarknet": (0.477, 0.469, 0.513, 0.499),
}

experiment = Experiment(
    base=override(PAPERS_VOC, IOU_PAPERS),
    variants={loss: {"loss": loss, "objective.box_weight": w} for loss, w in WEIGHTS.items()},
    paper=Paper(
        table="YOLOv3's Pascal VOC table in arXiv:1902.09630",
        data="a VOCdevkit with 2007 and 2012",
        classes=20,
        images=(16_551, 4_952),
        columns=COLUMNS,
        scores={loss: dict(zip(COLUMNS, row, strict=True)) for loss, row in PUBLISHED.items()},
        by_threshold={
            "mse": (0.759, 0.736, 0.704, 0.658, 0.579, 0.486, 0.356, 0.219, 0.093, 0.022)
        },
        has_gains=True,
    ),
    caption="The protocol scores every row at 416 px, as the authors' files do; the paper says "
    "608. It takes step 50,000 for all, where the authors released step 48,000 for IoU.",
)
