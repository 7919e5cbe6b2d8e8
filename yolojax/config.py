"""Every setting of a run, as frozen dataclasses that validate themselves.

The defaults are YOLOv3 as Darknet trains it on Pascal VOC; `recipes` has the other starting points.
Settings are addressed by dotted names, such as `optimizer.learning_rate`.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic.dataclasses import dataclass

from yolojax import limits
from yolojax.errors import InputError, suggest
from yolojax.loss_names import Loss, parse_loss

BUILTIN_SHAPES = "builtin:shapes"

FormatName = Literal["auto", "voc", "coco", "yolo", "tfds"]
BackboneName = Literal[
    "darknet53", "darknet19", "tiny", "resnet18", "resnet34", "resnet50", "resnet101", "resnet152"
]
HeadName = Literal["yolov3", "spp", "tiny", "one_scale"]
CentreCoding = Literal["sigmoid", "linear", "anchor"]
ClassCoding = Literal["logistic", "softmax"]
GradientName = Literal["true", "darknet"]
NmsMethod = Literal["greedy", "diou", "soft", "soft_linear"]
ProtocolName = Literal["coco", "voc07", "voc12"]
MeasureName = Literal["iou", "giou"]

Count = Annotated[int, Field(ge=0)]
PositiveCount = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]
Gain = Annotated[float, Field(ge=1)]
Side = Annotated[int, Field(ge=32, le=limits.INPUT_SIDE.most, multiple_of=32)]
NamedLoss = Annotated[
    Loss,
    PlainValidator(lambda loss: loss if callable(loss) else str(parse_loss(loss))),
    PlainSerializer(lambda loss: str(parse_loss(loss)), when_used="json"),
]

_MOST_CROPPED = 0.45  # From each of two edges.

_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Source(NamedTuple):
    """The settings that say which images there are; `Config` describes them."""

    data: str
    format: FormatName = "auto"
    images: str = ""
    train_split: str = "train"
    holdout: float = 0.2
    holdout_seed: int = 0


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class ModelConfig:
    """The network."""

    backbone: Literal["auto", BackboneName] = "auto"
    """auto is the pretrained one, or else the head's own: Darknet-53, or tiny's."""
    head: HeadName = "yolov3"
    """That of YOLOv3, YOLOv3-spp or YOLOv3-tiny; or YOLOv3's coarsest scale with all anchors."""
    centres: CentreCoding = "sigmoid"
    """How tx and ty move a centre: through a sigmoid, or linearly in strides or in anchors."""
    classes: ClassCoding = "logistic"
    """An independent logistic for each class, or one softmax over them."""
    cfg: str = ""
    """A Darknet .cfg file, whose network replaces the one that these settings describe."""
    pretrained: str = ""
    """Starting weights: a timm name on Hugging Face, a .safetensors or Darknet file, or a run."""
    frozen_stages: Annotated[int, Field(ge=0, le=5)] = 0
    """How many of the backbone's five stages keep their pretrained weights and statistics."""
    width: Positive = 1.0
    """Multiplies every layer's channel count, except in a pretrained backbone."""
    depth: tuple[Count, Count, Count, Count, Count] = (1, 2, 8, 8, 4)
    """Residual blocks in each of Darknet-53's five stages, unless it is pretrained."""
    stem: bool = True
    """Whether Darknet-53 starts with its full-resolution convolution, unless it is pretrained."""
    neck_depth: Literal[1, 3, 5] = 5
    """Convolutions before each scale's output branch."""
    dtype: Literal["float32", "bfloat16"] = "float32"
    """Type of the activations. Weights, outputs, boxes and losses are always float32."""
    initial_gain: Positive = 1.0
    """Multiplies the initial kernels, which are otherwise N(0, 2 / fan_in)."""
    objectness_bias: float = 0.0
    """Initial bias of the objectness logits."""
    batch_norm_group: Count = 4
    """Images that share batch-norm statistics; 0 synchronises the micro-batch across devices."""
    batch_norm_momentum: BelowOne = 0.99
    """Share of the running statistics that each micro-batch keeps."""

    @property
    def coding(self) -> tuple[CentreCoding, ClassCoding]:
        """What the output layers' numbers mean."""
        return self.centres, self.classes

    @property
    def has_frozen_backbone(self) -> bool:
        return self.frozen_stages == len(self.depth)

    @property
    def names_parts(self) -> bool:
        return (self.backbone, self.head) != ("auto", "yolov3")

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.frozen_stages and not self.pretrained:
            raise ValueError("frozen_stages would freeze random weights; set model.pretrained too")
        if self.cfg and self.names_parts:
            raise ValueError("cfg is a whole network; leave model.backbone and model.head unset")
        return self


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class ObjectiveConfig:
    """The three terms of the loss, each summed over an image."""

    box_weight: NonNegative = 1.0
    """Weight of the box term."""
    objectness_weight: NonNegative = 1.0
    """Weight of the objectness term."""
    class_weight: NonNegative = 1.0
    """Weight of the class term."""
    ignore_threshold: Fraction = 0.5
    """A prediction with a higher IoU with any truth is not trained as background."""
    truth_threshold: Fraction = 1.0
    """A prediction with a higher IoU with a truth is a positive too; 1 is none."""
    focal_gamma: NonNegative = 0.0
    """Focal loss's exponent, for objectness and logistic classes; 0 is plain cross-entropy."""
    gradient: GradientName = "true"
    """darknet leaves the decoding's chain-rule factors out, as the papers' code does."""


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class OptimizerConfig:
    """The update rule and its schedule."""

    name: Literal["sgd", "adamw"] = "sgd"
    """Darknet's SGD with momentum, or AdamW."""
    learning_rate: Positive = 1e-3
    """The rate after warm-up."""
    momentum: BelowOne = 0.9
    """SGD's momentum, or AdamW's first-moment decay."""
    weight_decay: NonNegative = 5e-4
    """Decay of the convolution kernels."""
    schedule: Literal["drops", "cosine", "constant"] = "drops"
    """How the rate falls."""
    drops: tuple[Fraction, ...] = (0.8, 0.9)
    """Shares of the run at which the `drops` schedule divides the rate by ten."""
    warmup: Fraction = 0.02
    """Share of the run over which the rate rises."""
    warmup_power: Positive = 4.0
    """The warm-up is its elapsed share to this power."""
    clip_norm: NonNegative = 0.0
    """Largest global gradient norm; 0 does not clip."""
    ema_decay: BelowOne = 0.0
    """Decay of the weight average that is evaluated; 0 evaluates the weights themselves."""


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class AugmentConfig:
    """Random changes to the training images."""

    flip: Fraction = 0.5
    """Chance of a left-right flip."""
    geometry: Literal["place", "crop"] = "place"
    """YOLOv3's scaling and placing on grey, or the GIoU and DIoU papers' stretched crop."""
    jitter: BelowOne = 0.3
    """Width and height are each stretched, or each edge of a crop moves, by up to this share."""
    scale: tuple[Positive, Positive] = (0.25, 2.0)
    """Range of the image's long side, as a multiple of the canvas. A crop has none."""
    hue: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    """Largest hue shift, as a share of the colour wheel."""
    saturation: Gain = 1.5
    """Saturation is multiplied or divided by up to this."""
    value: Gain = 1.5
    """Brightness is multiplied or divided by up to this."""
    min_visible: Fraction = 0.0
    """An object with a smaller share of its box on the canvas is left unlabelled."""
    sizes: tuple[Side, ...] = tuple(range(320, 609, 32))
    """Canvas sides for multi-scale training; none trains at `size`."""
    resize_every: PositiveCount = 10
    """Steps between draws of the canvas side."""
    largest_for: Count = 0
    """So many steps at the end take the largest side."""

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.scale[0] > self.scale[1]:
            raise ValueError(f"scale is {self.scale}; give the smaller number first")
        if self.geometry == "crop" and self.jitter > _MOST_CROPPED:
            raise ValueError(f"jitter is {self.jitter}; a crop takes {_MOST_CROPPED} at most")
        return self


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class NmsConfig:
    """How predictions become detections."""

    method: NmsMethod = "greedy"
    """Greedy NMS, DIoU-NMS, or Soft-NMS with a Gaussian or a linear decay."""
    iou_threshold: Fraction = 0.45
    """A box is suppressed when its overlap with a better box of its class is above this."""
    diou_exponent: Positive = 1.0
    """DIoU-NMS takes the centres' distance term to this power: 1 in the paper, 0.6 in its code."""
    soft_sigma: Positive = 0.5
    """Gaussian Soft-NMS multiplies a score by exp(-IoU^2 / this), whatever the threshold."""
    score_threshold: BelowOne = 0.005
    """Objectness times class probability must be above this."""
    max_detections: PositiveCount = 300
    """Most detections kept in an image; images that had more are counted in the result."""


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class RuntimeConfig:
    """How a run is carried out and watched. These may change when it is resumed."""

    log_every: PositiveCount = 25
    """Steps that each line of training metrics averages."""
    evaluations: PositiveCount = 5
    """Evenly spaced evaluations. The last, at the final step, is the result."""
    checkpoint_seconds: NonNegative = 300.0
    """Time between checkpoints. The final step is always saved."""
    loader_threads: Count = 0
    """Threads that prepare batches; 0 is one for each core, up to 16."""
    deterministic: bool = False
    """Make a GPU repeat a run bit for bit, which is slower. A CPU always does."""


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class Config:
    """One training run."""

    data: str = BUILTIN_SHAPES
    """A dataset in Pascal VOC, COCO, YOLO or TFDS format, or builtin:shapes."""
    format: FormatName = "auto"
    """Settles which is meant where a folder holds several formats."""
    images: str = ""
    """The folder of the images, if they are not found near their labels."""
    train_split: str = "train"
    """The split to train on; a+b joins two."""
    eval_split: str = "val"
    """The split to score."""
    holdout: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """Share of the training images that becomes val, in a dataset that has no such split."""
    holdout_seed: Count = 0
    """Fixes which images those are, for all runs alike."""
    protocol: ProtocolName = "coco"
    """How AP is computed: COCO's way, or Pascal VOC's with 11 recall points or with all."""
    measure: MeasureName = "iou"
    """The overlap by which scoring matches detections to truths."""
    loss: NamedLoss = "ciou"
    """The box loss: a name such as giou, one with options, or your own as FILE.py:FUNCTION."""
    seed: Count = 0
    """Fixes the initial weights and every batch."""
    steps: PositiveCount = 50_000
    """Weight updates."""
    batch_size: PositiveCount = 64
    """Images in one update, over all devices and micro-batches."""
    micro_batches: PositiveCount = 4
    """Passes whose gradients are accumulated into one update; more need less memory."""
    size: Side = 416
    """Side of the square input, a multiple of 32; in training too, unless augment.sizes is set."""
    anchors: Literal["auto", "yolov3", "fit"] | tuple[tuple[Positive, Positive], ...] = "yolov3"
    """The network's own, k-means, or pixel pairs. auto is a pretrained detector's, or else fit."""
    model: ModelConfig = ModelConfig()
    objective: ObjectiveConfig = ObjectiveConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    augment: AugmentConfig = AugmentConfig()
    nms: NmsConfig = NmsConfig()
    runtime: RuntimeConfig = RuntimeConfig()

    @property
    def source(self) -> Source:
        return Source(*(getattr(self, name) for name in Source._fields))

    @property
    def micro_batch_size(self) -> int:
        return self.batch_size // self.micro_batches

    @property
    def batch_norm_images(self) -> int:
        return self.model.batch_norm_group or self.micro_batch_size

    @property
    def training_sizes(self) -> tuple[int, ...]:
        return self.augment.sizes or (self.size,)

    def images_per_device(self, devices: int) -> int:
        """Each device's share of a micro-batch, if it can be shared among so many."""
        images, leftover = divmod(self.micro_batch_size, devices)
        if leftover:
            raise InputError(
                f"A micro-batch of {self.micro_batch_size} images (batch_size / micro_batches) "
                f"does not divide among {devices} devices. Change it, or hide some devices."
            )
        if images % self.batch_norm_images and self.batch_norm_images % images:
            raise InputError(
                f"model.batch_norm_group {self.batch_norm_images} must divide, or be a multiple "
                f"of, the {images} images on each of {devices} devices. Change it or batch_size."
            )
        return images

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if self.batch_size % self.micro_batches:
            raise ValueError(
                f"batch_size {self.batch_size} must be a multiple of "
                f"micro_batches {self.micro_batches}"
            )
        if self.micro_batch_size % self.batch_norm_images:
            raise ValueError(
                f"a micro-batch of {self.micro_batch_size} images (batch_size / micro_batches) "
                f"must be a multiple of model.batch_norm_group {self.batch_norm_images}"
            )
        sizes = self.training_sizes
        if not min(sizes) <= self.size <= max(sizes):
            raise ValueError(
                f"size {self.size} is outside augment.sizes ({min(sizes)} to {max(sizes)}), so the "
                "network would be scored at a scale it never saw; change one, or empty the list"
            )
        return self

    def require_anchors(self, count: int) -> None:
        if not isinstance(self.anchors, str):
            areas = [width * height for width, height in self.anchors]
            if len(areas) != count or sum(areas[:3]) > sum(areas[-3:]):
                raise InputError(
                    f"Bad settings: anchors needs {count} width-height pairs, from small to large."
                )

    @model_validator(mode="after")
    def _anchors_fit_the_head(self) -> Self:
        if not (self.model.cfg or self.model.pretrained):  # Those files may bring another head.
            self.require_anchors(6 if self.model.head == "tiny" else 9)
        return self


_ADAPTER = TypeAdapter(Config)


def to_dict(config: Config) -> dict[str, Any]:
    """The config as nested JSON values; `from_dict` reverses it."""
    return _ADAPTER.dump_python(config, mode="json")


def from_dict(values: Mapping[str, Any]) -> Config:
    try:
        return _ADAPTER.validate_python(values)
    except ValidationError as error:
        raise InputError(explain(error)) from None


def explain(error: ValidationError) -> str:
    """The most specific of a validation's complaints, as one line."""
    fault = max(error.errors(), key=lambda fault: len(fault["loc"]))
    name = ".".join(filter(str.isidentifier, map(str, fault["loc"])))
    if fault["type"] == "value_error":
        return f"Bad settings: {name}{'.' if name else ''}{fault['ctx']['error']}."
    if fault["type"] == "unexpected_keyword_argument":
        return _no_such_setting(name)
    return f"Setting {name} is {fault['input']!r}. {fault['msg']}."


def _no_such_setting(name: str) -> str:
    return f"There is no setting {name!r}. {suggest(name, settings(Config()))}"


def flatten(nested: Mapping[str, Any]) -> dict[str, Any]:
    """Nested mappings as one, with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, Mapping):
            flat |= {f"{key}.{name}": inner for name, inner in flatten(value).items()}
        else:
            flat[key] = value
    return flat


def settings(config: Config) -> dict[str, Any]:
    """Every setting's JSON value, by dotted name."""
    return flatten(to_dict(config))


def override(config: Config, changes: Mapping[str, Any]) -> Config:
    """A validated copy of `config` with the dotted settings in `changes` replaced."""
    values = to_dict(config)
    values["loss"] = config.loss  # A function has only its name in JSON.
    known = flatten(values)
    for name, value in changes.items():
        if name not in known:
            raise InputError(_no_such_setting(name))
        group, _, field = name.rpartition(".")
        (values[group] if group else values)[field] = value
    return from_dict(values)


def decisive_settings(config: Config) -> dict[str, Any]:
    """The settings that decide a run's result. The data's place does not; its fingerprint does."""
    if config.anchors == "auto" and not config.model.pretrained:
        config = override(config, {"anchors": "fit"})
    return {
        name: value
        for name, value in settings(config).items()
        if name not in ("data", "format", "images") and not name.startswith("runtime.")
    }
