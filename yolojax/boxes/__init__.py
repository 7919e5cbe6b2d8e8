"""Pure functions on `xyxy` boxes: overlap measures, their losses, and suppression."""

from yolojax.boxes.losses import ciou_loss, diou_loss, giou_loss, iou_loss
from yolojax.boxes.measures import ciou, diou, giou, iou, pairwise
from yolojax.boxes.suppression import nms

__all__ = [
    "ciou",
    "ciou_loss",
    "diou",
    "diou_loss",
    "giou",
    "giou_loss",
    "iou",
    "iou_loss",
    "nms",
    "pairwise",
]
