"""Five box losses at tuned weights, and CIoU with DIoU-NMS, on a frozen ResNet-18.

    yolojax run pretrained_losses --data PATH

Sized for about 2,500 training images and two CPU cores; the network and schedule are no paper's.
docs/studies.md has its results on a subset of Pascal VOC 2007, and its cost.
"""

from yolojax.config import override
from yolojax.recipes import SMALL
from yolojax.studies import Experiment, Rescored

experiment = Experiment(
    base=override(
        SMALL,
        {
            "protocol": "voc07",
            "size": 224,
            "steps": 800,
            "batch_size": 16,
            "model.pretrained": "timm/resnet18.a1_in1k",
            "model.frozen_stages": 5,
            "model.head": "tiny",
            "model.width": 0.5,
            "optimizer.weight_decay": 0.5,
            "runtime.evaluations": 2,
            "runtime.checkpoint_seconds": 300,
        },
    ),
    axes={"loss": ["mse", "iou", "giou", "diou", "ciou"]},
    rescored={"ciou with DIoU-NMS": Rescored("ciou", {"nms.method": "diou"})},
    baseline="iou",
    weights=[2, 6, 18],
    seeds=6,
    caption="A small head on a frozen ResNet-18, with the true gradients. It is no paper's table.",
)
