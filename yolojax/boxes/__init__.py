"""Pure functions on `xyxy` boxes: overlap measures, losses, and suppression."""

from yolojax.boxes.darknet import (
    ciou_ddarknet_loss,
    diou_ddarknet_loss,
    giou_ddarknet_loss,
    giou_gdarknet_loss,
    iou_ddarknet_loss,
    iou_gdarknet_loss,
)
from yolojax.boxes.distances import l1_loss, nwd_loss, smooth_l1_loss
from yolojax.boxes.focused import (
    alpha_ciou_loss,
    alpha_diou_loss,
    alpha_giou_loss,
    alpha_iou_loss,
    focal_eiou_loss,
    focaler_loss,
    inner_loss,
    wiou_v1_loss,
    wiou_v2_loss,
    wiou_v3_loss,
)
from yolojax.boxes.losses import ciou_loss, diou_loss, giou_loss, iou_loss
from yolojax.boxes.measures import ciou, diou, giou, iou, pairwise
from yolojax.boxes.penalised import (
    ciou_gated_loss,
    ciou_rescaled_loss,
    eiou_loss,
    mpdiou_loss,
    piou_v1_loss,
    piou_v2_loss,
    shape_iou_loss,
    siou_loss,
)
from yolojax.boxes.suppression import nms

__all__ = [
    "alpha_ciou_loss",
    "alpha_diou_loss",
    "alpha_giou_loss",
    "alpha_iou_loss",
    "ciou",
    "ciou_ddarknet_loss",
    "ciou_gated_loss",
    "ciou_loss",
    "ciou_rescaled_loss",
    "diou",
    "diou_ddarknet_loss",
    "diou_loss",
    "eiou_loss",
    "focal_eiou_loss",
    "focaler_loss",
    "giou",
    "giou_ddarknet_loss",
    "giou_gdarknet_loss",
    "giou_loss",
    "inner_loss",
    "iou",
    "iou_ddarknet_loss",
    "iou_gdarknet_loss",
    "iou_loss",
    "l1_loss",
    "mpdiou_loss",
    "nms",
    "nwd_loss",
    "pairwise",
    "piou_v1_loss",
    "piou_v2_loss",
    "shape_iou_loss",
    "siou_loss",
    "smooth_l1_loss",
    "wiou_v1_loss",
    "wiou_v2_loss",
    "wiou_v3_loss",
]
