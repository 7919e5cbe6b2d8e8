"""The sections of a Darknet .cfg that are supported, with Darknet's option names and defaults.

An option that is neither a field nor listed as `ignored` is refused.
"""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from yolojax import limits

Activation = Literal["linear", "leaky", "relie", "relu", "logistic", "swish", "mish"]


def _listed(value: Any) -> Any:
    return value.rstrip(",").split(",") if isinstance(value, str) else value


_LIST = BeforeValidator(_listed)
Channels = Annotated[int, Field(ge=1, le=limits.CHANNELS.most)]
Extent = Annotated[int, Field(ge=1, le=limits.KERNEL.most)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    title: ClassVar[str]
    ignored: ClassVar[str] = ""
    """Options that only steer Darknet's own training or logging."""
    neutral: ClassVar[dict[str, float]] = {}
    """Unsupported options, with the value at which they change nothing."""

    stopbackward: int = 0
    """1 freezes. A higher number is a step of Darknet's own training, and is not read."""


class Convolutional(Section):
    title = "convolutional"
    ignored = "learning_rate train_only_bn stream wait_stream grad_centr assisted_excitation"
    neutral = {"dilation": 1, "antialiasing": 0, "binary": 0, "xnor": 0, "flipped": 0, "cbn": 0}

    batch_normalize: bool = False
    filters: Channels = 1
    groups: Channels = 1
    size: Extent = 1
    stride: Extent = 1
    pad: bool = False
    padding: int = 0
    activation: Activation = "logistic"


class Maxpool(Section):
    title = "maxpool"
    ignored = "train_only_bn"
    neutral = {"antialiasing": 0, "maxpool_depth": 0}

    size: Extent | None = None
    """The stride, if unset."""
    stride: Extent = 1
    padding: int | None = None


class Upsample(Section):
    title = "upsample"
    neutral = {"scale": 1}

    stride: Extent = 2


class Route(Section):
    title = "route"
    ignored = "stream wait_stream"

    layers: Annotated[tuple[int, ...], _LIST]
    groups: Channels = 1
    group_id: Annotated[int, Field(ge=0)] = 0


class Shortcut(Section):
    title = "shortcut"
    ignored = "train_only_bn"
    neutral = {"alpha": 1, "beta": 1}

    source: int = Field(alias="from")
    activation: Activation = "linear"


class Dropout(Section):
    title = "dropout"
    ignored = "probability dropblock dropblock_size_rel dropblock_size_abs"


class Yolo(Section):
    title = "yolo"
    ignored = """jitter resize random max ignore_thresh truth_thresh iou_thresh iou_thresh_kind
    iou_loss iou_normalizer cls_normalizer obj_normalizer delta_normalizer max_delta focal_loss
    label_smooth_eps objectness_smooth counters_per_class show_details beta_nms"""
    neutral = {"new_coords": 0}

    mask: Annotated[tuple[Annotated[int, Field(ge=0)], ...] | None, _LIST] = None
    anchors: Annotated[tuple[Annotated[float, Field(gt=0, le=limits.STATED_SIDE.most)], ...], _LIST]
    classes: Annotated[int, Field(ge=1, le=limits.CLASSES.most)] = 20
    num: Channels = 1
    scale_x_y: Annotated[float, Field(gt=0)] = 1.0
    nms_kind: str = "default"


SECTIONS: dict[str, type[Section]] = {
    **{kind.title: kind for kind in Section.__subclasses__()},
    "conv": Convolutional,
    "max": Maxpool,
}
