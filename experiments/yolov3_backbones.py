"""Table 2 of the YOLOv3 paper (arXiv:1804.02767): four backbones as ImageNet classifiers.

    yolojax run yolov3_backbones
    yolojax run yolov3_backbones --data imagenet --models timm/resnet101.a1_in1k

Without --models it only counts and times. docs/papers.md has the times on a CPU.
"""

from yolojax.studies import Measurement

COLUMNS = ["Top-1", "Top-5", "BFLOPs", "BFLOP/s", "FPS"]
PUBLISHED = {
    "darknet19": (0.741, 0.918, 7.29, 1246, 171),
    "resnet101": (0.771, 0.937, 19.7, 1039, 53),
    "resnet152": (0.776, 0.938, 29.4, 1090, 37),
    "darknet53": (0.772, 0.938, 18.7, 1457, 78),
}

experiment = Measurement(
    table="table 2 of arXiv:1804.02767",
    sizes=[256],
    backbones=["darknet19", "resnet101", "resnet152", "darknet53"],
    columns=["Parameters", *COLUMNS],
    published={name: dict(zip(COLUMNS, row, strict=True)) for name, row in PUBLISHED.items()},
    images=50_000,
    caption="The published speeds are a Titan X's, and the published scores those of Darknet's own "
    "weights. Here the classifier follows the pooling, and the ResNets are timm's.",
)
