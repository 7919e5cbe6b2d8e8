"""A Darknet file as the start of training: a backbone, a network's first layers, or a detector."""

import itertools
from dataclasses import replace
from pathlib import Path

from yolojax import limits
from yolojax.config import BackboneName
from yolojax.errors import InputError
from yolojax.models.architecture import Architecture, Backbone
from yolojax.models.darknet.weights import Stored, count_numbers, layout, unpack
from yolojax.models.layers import Output
from yolojax.models.tracing import Variables
from yolojax.models.yolov3 import YOLOv3

IMAGENET_CLASSES = 1000

_PUBLISHED: tuple[BackboneName, ...] = ("darknet53", "darknet19", "tiny")
_CLASSIFIER = IMAGENET_CLASSES * (1024 + 1)  # It follows the backbone in darknet53.weights.


def read_start(
    file: Path, architecture: Architecture, any_backbone: bool
) -> tuple[Architecture, Variables]:
    """The network that the file was saved from, and as many of its variables as it holds.

    The file has no names or shapes, so its length is what tells.
    """
    count, stored = count_numbers(file), _layout(architecture)
    ends = list(itertools.accumulate(each.size for each in stored))
    if count in ends:
        return architecture, unpack(file, stored[: ends.index(count) + 1])

    outputs = sum(each.size for each in stored if isinstance(each.call.layer, Output))
    more_classes, leftover = divmod(count - ends[-1], outputs // architecture.channels)
    if not leftover and 0 < architecture.classes + more_classes <= limits.CLASSES.most:
        saved = replace(architecture, classes=architecture.classes + more_classes)
        return saved, unpack(file, _layout(saved))

    names = _PUBLISHED if any_backbone else (architecture.backbone.name,)
    for name in () if architecture.cfg else names:
        published = replace(architecture, backbone=Backbone(name))
        backbone = [each for each in _layout(published) if each.call.path[0] == "backbone"]
        if count - sum(each.size for each in backbone) in (0, _CLASSIFIER):
            return published, unpack(file, backbone)
    raise InputError(
        f"{file} holds {count:,} numbers, but the network has {ends[-1]:,}, and neither its "
        "first layers nor another class count make up the difference. Check that the file came "
        "whole, and describe its network with --model.cfg, or with --recipe and --model.head."
    )


def _layout(architecture: Architecture) -> list[Stored]:
    return layout(YOLOv3(architecture))
