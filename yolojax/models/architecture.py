"""A network's structure as plain data, which a run stores. Importing this does not import JAX."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from yolojax import limits
from yolojax.config import BackboneName, HeadName, ModelConfig
from yolojax.detection.anchors import TINY_ANCHORS, YOLOV3_ANCHORS
from yolojax.detection.scales import HEAD_SCALES, YOLOV3_SCALES, Scales
from yolojax.errors import InputError
from yolojax.models.darknet.cfg import parse_cfg
from yolojax.models.darknet.sections import Activation

RESNETS: dict[BackboneName, tuple[tuple[int, ...], bool]] = {
    "resnet18": ((2, 2, 2, 2), False),
    "resnet34": ((3, 4, 6, 3), False),
    "resnet50": ((3, 4, 6, 3), True),
    "resnet101": ((3, 4, 23, 3), True),
    "resnet152": ((3, 8, 36, 3), True),
}
"""The blocks in each stage, and whether they are bottlenecks."""

Rgb = tuple[float, float, float]


def _check_width(width: float, part: str) -> None:
    if not width > 0:
        raise InputError(f"{part} has a width of {width}. Give a positive one.")
    limits.WIDTH.check(width, part)


@dataclass(frozen=True)
class Backbone:
    """By default at its published size."""

    name: BackboneName = "darknet53"
    width: float = 1.0
    depth: tuple[int, ...] = ModelConfig().depth
    """Darknet-53's."""
    leaky: Activation = "leaky"
    """The activation of the Darknets; ResNets use ReLU."""
    mean_and_std: tuple[Rgb, Rgb] | None = None
    """Of the images that it was pretrained on, if it expects them normalised."""
    stem: bool = True
    """Whether Darknet-53 has its first convolution."""

    def __post_init__(self) -> None:
        _check_width(self.width, "The backbone")
        if len(self.depth) != len(ModelConfig().depth) or min(self.depth) < 0:
            raise InputError("The backbone's depth is not five counts of blocks. Correct it.")
        # A residual block is two convolutions and a shortcut, with 5 x channels^2 weights.
        limits.LAYERS.check(3 * sum(self.depth), "The backbone")
        channels = 64 * self.width * 2 ** np.arange(len(self.depth))
        limits.PARAMETERS.check(round(5 * channels**2 @ self.depth), "The backbone")


@dataclass(frozen=True)
class Architecture:
    """By default the paper's YOLOv3."""

    classes: int
    backbone: Backbone = Backbone()
    head: HeadName = "yolov3"
    width: float = 1.0
    neck_depth: int = 5
    cfg: str = ""
    """The text of a Darknet .cfg. It replaces all of the above but the class count."""

    def __post_init__(self) -> None:
        """It may come from someone else's run.json."""
        _check_width(self.width, "The head")
        if self.classes < 1 or self.neck_depth not in range(1, ModelConfig().neck_depth + 1):
            raise InputError(
                f"The network has {self.classes} classes and a neck_depth of {self.neck_depth}. "
                "It needs a class, and a neck_depth of 1 to 5."
            )
        limits.CLASSES.check(self.classes, "The network")
        try:
            if self.cfg:
                parse_cfg(self.cfg)
        except InputError as error:
            raise InputError(f"The network's .cfg, {error}") from None

    @classmethod
    def of(cls, config: ModelConfig, classes: int) -> "Architecture":
        """What the settings describe, apart from any files that they name."""
        heads_own: BackboneName = "tiny" if config.head == "tiny" else "darknet53"
        name = heads_own if config.backbone == "auto" else config.backbone
        backbone = Backbone(name, config.width, config.depth, stem=config.stem)
        return cls(classes, backbone, config.head, config.width, config.neck_depth)

    @property
    def channels(self) -> int:
        """Of one prediction: the box, objectness and the classes."""
        return 5 + self.classes

    @property
    def scales(self) -> Scales:
        if self.cfg:
            return parse_cfg(self.cfg).scales
        return HEAD_SCALES.get(self.head, YOLOV3_SCALES)

    @property
    def own_anchors(self) -> Float[np.ndarray, "anchors 2"]:
        if self.cfg:
            return np.array(parse_cfg(self.cfg).anchors, np.float32)
        return TINY_ANCHORS if self.head == "tiny" else YOLOV3_ANCHORS
