"""Table 1 of the DIoU paper (Zheng et al., arXiv:1911.08287): YOLOv3 on Pascal VOC.

    yolojax run diou_voc --data VOCdevkit --model.pretrained darknet53.conv.74

The weights and published figures are those of the authors' repository, Zzh-tju/DIoU-darknet; the
first two weights are the GIoU paper's. It has not been run at full scale: see docs/papers.md.
"""

from yolojax.config import override
from yolojax.recipes import IOU_PAPERS, PAPERS_VOC
from yolojax.studies import Experiment, Paper, Rescored

WEIGHTS = {"iou_ddarknet": 1.25, "giou_ddarknet": 0.25, "diou_ddarknet": 1.0, "ciou_ddarknet": 0.5}

experiment = Experiment(
    base=override(PAPERS_VOC, IOU_PAPERS | {"size": 608, "protocol": "voc12"}),
    variants={loss: {"loss": loss, "objective.box_weight": w} for loss, w in WEIGHTS.items()},
    rescored={"ciou_ddarknet with DIoU-NMS": Rescored("ciou_ddarknet", {"nms.method": "diou"})},
    paper=Paper(
        table="table 1 of arXiv:1911.08287",
        data="a VOCdevkit with 2007 and 2012",
        classes=20,
        images=(16_551, 4_952),
        columns=["AP", "AP GIoU", "AP75", "AP75 GIoU"],
        scores={
            "iou_ddarknet": {"AP": 0.4657},
            "giou_ddarknet": {"AP": 0.4773},
            "diou_ddarknet": {"AP": 0.4810},
            "ciou_ddarknet": {"AP": 0.4921},
        },
        has_gains=True,
    ),
    caption="The protocol scores every row at 608 px with all-point AP, as the paper and its code "
    "have it, and DIoU-NMS with the paper's exponent of 1. The published IoU and GIoU figures "
    "equal the GIoU paper's, which are at 416 px with 11 points.",
)
