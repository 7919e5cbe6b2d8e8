"""YOLOv3's latency and accuracy at three sizes, with their plot (arXiv:1804.02767).

    yolojax run yolov3_speed --data coco_5k --models yolov3.weights --names coco.names
    yolojax run yolov3_speed --models runs/yolov3_coco-coco_5k/mse,size=320/seed-0

Without --models it only times the network. docs/papers.md has the times on a CPU.
"""

from yolojax.recipes import PAPERS_COCO
from yolojax.studies import Measurement

experiment = Measurement(
    table="the COCO results of arXiv:1804.02767",
    sizes=[320, 416, 608],
    columns=["BFLOPs", "ms", "FPS", "AP", "AP50"],
    published={
        320: {"BFLOPs": 38.97, "ms": 22, "FPS": 45, "AP": 0.282, "AP50": 0.515},
        416: {"BFLOPs": 65.86, "FPS": 35, "AP": 0.310, "AP50": 0.553},
        608: {"BFLOPs": 140.69, "ms": 51, "FPS": 20, "AP": 0.330, "AP50": 0.579},
    },
    images=5_000,
    split=PAPERS_COCO.eval_split,
    settings={"nms.max_detections": PAPERS_COCO.nms.max_detections},
    caption="The published times are a Titan X's, and the published scores are on test-dev. The "
    "official weights trained on COCO 2014's validation images, all but Darknet's 5,000.",
)
