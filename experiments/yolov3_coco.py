"""YOLOv3 on COCO (Redmon and Farhadi, arXiv:1804.02767): one training, scored at three sizes.

    python experiments/data/coco_5k.py coco 5k.txt coco_5k
    yolojax run yolov3_coco --data coco_5k --model.pretrained darknet53.conv.74

yolov3_speed adds the latency, and scores the official weights. The figures at 320 and 416 px are
from Darknet's site and PaddleDetection's README. It has not been run at full scale: see
docs/papers.md.
"""

from yolojax.recipes import PAPERS_COCO
from yolojax.studies import Experiment, Paper

COLUMNS = ["AP", "AP50", "AP75", "APs", "APm", "APl"]

experiment = Experiment(
    base=PAPERS_COCO,
    axes={"loss": ["mse"], "size": [320, 416, 608]},
    paper=Paper(
        table="table 3 of arXiv:1804.02767",
        data="COCO 2014, as experiments/data/coco_5k.py splits it",
        classes=80,
        images=(118_287, 5_000),
        columns=COLUMNS,
        scores={
            "mse, size=320": {"AP": 0.282, "AP50": 0.515},
            "mse, size=416": {"AP": 0.310, "AP50": 0.553},
            "mse, size=608": dict(
                zip(COLUMNS, (0.330, 0.579, 0.344, 0.183, 0.354, 0.419), strict=True)
            ),
        },
    ),
    caption="The published figures are on test-dev, whose labels are not public; the protocol "
    "scores Darknet's 5,000 validation images instead. Its augmentation and ignore threshold of "
    "0.5 are those of Darknet at the paper's release.",
)
