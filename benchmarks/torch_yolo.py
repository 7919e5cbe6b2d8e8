"""YOLOv3 in PyTorch, to time yolojax against: the same layers, weights, loss and update.

It gets every usual advantage: channels-last, mixed precision, cuDNN's search, a fused optimiser,
no wait for the host, and for inference batch norm folded into the convolutions.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

from yolojax.config import Config, NmsConfig
from yolojax.data.batches import Batch
from yolojax.detection.matching import Truths, match
from yolojax.detection.slots import Slots, all_slots
from yolojax.models import layers
from yolojax.models.architecture import Architecture
from yolojax.models.initial_weights import initial_variables
from yolojax.models.tracing import IMAGE, Call, Variables, trace
from yolojax.models.yolov3 import YOLOv3
from yolojax.training.trained import Trained


class Network(nn.Module):
    def __init__(self, model: YOLOv3, variables: Variables) -> None:
        super().__init__()
        calls = trace(model).calls
        self.channels = model.architecture.channels
        self.steps = nn.ModuleList(_translate(call, variables) for call in calls)
        self.inputs = [call.inputs for call in calls]
        self.outputs = [n for n, call in enumerate(calls) if isinstance(call.layer, layers.Output)]
        self.last_reader = {source: n for n, call in enumerate(calls) for source in call.inputs}

    def forward(self, images: Tensor) -> Tensor:
        """From uint8 [b, h, w, 3] to float32 [b, slots, channels]."""
        maps = {IMAGE: images.permute(0, 3, 1, 2) / 255}
        for number, (step, sources) in enumerate(zip(self.steps, self.inputs, strict=True)):
            arguments = [maps.pop(s) if self.last_reader[s] == number else maps[s] for s in sources]
            maps[number] = step(*arguments)
        by_scale = (maps[number].permute(0, 2, 3, 1) for number in self.outputs)
        return torch.cat([x.reshape(len(x), -1, self.channels) for x in by_scale], 1).float()

    def fold_batch_norm(self) -> None:
        for unit in self.eval().steps:
            if isinstance(unit, nn.Sequential):
                unit[0], unit[1] = nn.utils.fuse_conv_bn_eval(unit[0], unit[1]), nn.Identity()


class _Function(nn.Module):
    def __init__(self, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *maps: Tensor) -> Tensor:
        return self.function(*maps)


def _translate(call: Call, variables: Variables) -> nn.Module:
    def stored(collection: str) -> Any:
        part, name = call.path
        return variables[collection][part][name]

    match call.layer:
        case layers.ConvUnit(activation="leaky", channels=channels, stride=stride):
            own, statistics = stored("params"), stored("batch_stats")["norm"]
            norm = nn.BatchNorm2d(channels, layers.BATCH_NORM_EPSILON)
            norm.weight.data, norm.bias.data = (_copy(own["norm"][k]) for k in ("scale", "bias"))
            norm.running_mean, norm.running_var = (_copy(statistics[k]) for k in ("mean", "var"))
            return nn.Sequential(_conv(own["conv"], stride), norm, nn.LeakyReLU(0.1, inplace=True))
        case layers.Output():
            return _conv(stored("params"), 1)
        case layers.Shortcut():
            return _Function(torch.add)
        case layers.Route():
            return _Function(lambda *maps: torch.cat(maps, 1))
        case layers.Upsample():
            return nn.Upsample(scale_factor=2)
    raise ValueError(f"YOLOv3 has no {call.layer}.")


def _conv(weights: dict[str, np.ndarray], stride: int) -> nn.Conv2d:
    side, _, inputs, outputs = weights["kernel"].shape
    conv = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias="bias" in weights)
    conv.weight.data = _copy(weights["kernel"]).permute(3, 2, 0, 1).contiguous()
    if conv.bias is not None:
        conv.bias.data = _copy(weights["bias"])
    return conv


def _copy(array: Any) -> Tensor:
    return torch.tensor(np.asarray(array))


def _on_device(arrays: Sequence[Any], device: str) -> list[Tensor]:
    return [_copy(array).to(device) for array in arrays]


class Labelled(NamedTuple):
    """A batch whose truths are matched to slots already, which spares PyTorch that work."""

    images: Tensor
    boxes: Tensor
    mask: Tensor
    slot: Tensor
    wins: Tensor
    classes: Tensor


def _decode(raw: Tensor, slots: Slots) -> Tensor:
    centre = (slots.cell + raw[..., :2].sigmoid()) * slots.stride
    half = slots.anchor * raw[..., 2:4].clamp(-10, 10).exp() / 2
    return torch.cat([centre - half, centre + half], -1)


def _iou(a: Tensor, b: Tensor) -> Tensor:
    width = (a[..., 2].minimum(b[..., 2]) - a[..., 0].maximum(b[..., 0])).clamp(min=0)
    height = (a[..., 3].minimum(b[..., 3]) - a[..., 1].maximum(b[..., 1])).clamp(min=0)
    first, second = ((x[..., 2] - x[..., 0]) * (x[..., 3] - x[..., 1]) for x in (a, b))
    return width * height / (first + second - width * height + 1e-9)


def _ciou_loss(a: Tensor, b: Tensor) -> Tensor:
    """torchvision's indexes by a mask, which waits for the host."""
    overlap, hull = _iou(a, b), a[..., 2:].maximum(b[..., 2:]) - a[..., :2].minimum(b[..., :2])
    apart = (a[..., :2] + a[..., 2:] - b[..., :2] - b[..., 2:]) / 2
    first, second = (torch.atan2(x[..., 2] - x[..., 0], x[..., 3] - x[..., 1]) for x in (a, b))
    aspect = (2 / math.pi * (first - second)) ** 2
    alpha = (aspect / (1 - overlap + aspect + 1e-9)).detach()
    return 1 - overlap + apart.square().sum(-1) / hull.square().sum(-1) + alpha * aspect


def _loss(raw: Tensor, batch: Labelled, slots: Slots, config: Config) -> Tensor:
    weights, boxes = config.objective, _decode(raw[..., :4], slots)
    overlaps = _iou(batch.boxes[:, :, None], boxes.detach()[:, None]) * batch.mask[..., None]
    wins, rows = batch.wins.float(), batch.slot.long()[..., None]
    is_positive = torch.zeros_like(raw[..., 4]).scatter_add(1, rows[..., 0], wins)
    counts = (overlaps.amax(1) <= weights.ignore_threshold) | (is_positive > 0)
    entropy = functional.binary_cross_entropy_with_logits
    objectness = entropy(raw[..., 4], is_positive, counts.float(), reduction="sum")
    logits = raw.take_along_dim(rows, 1)[..., 5:]
    classes = entropy(logits, batch.classes.float(), wins[..., None], reduction="sum")
    box = (_ciou_loss(boxes.take_along_dim(rows, 1), batch.boxes) * wins).sum()
    total = weights.box_weight * box + weights.objectness_weight * objectness
    return (total + weights.class_weight * classes) / len(raw)


def _slots(anchors: np.ndarray, size: int, device: str) -> Slots:
    return Slots(*_on_device(all_slots(jnp.asarray(anchors), (size, size)), device))


def trainer(
    config: Config, classes: int, batch: Batch, device: str, *, compiled: bool
) -> Callable[[], Tensor]:
    """One AdamW update on that batch, and one step of the weights' average. It returns the loss."""
    torch.backends.cudnn.benchmark = True
    model = YOLOv3(Architecture.of(config.model, classes), config.model)
    network = Network(model, initial_variables(model, config.seed))
    network.to(device, memory_format=torch.channels_last).train()
    anchors, canvas = model.architecture.own_anchors, (config.size, config.size)
    matching = partial(match, anchors=jnp.asarray(anchors), canvas=canvas, classes=classes)
    matches = jax.jit(jax.vmap(matching))(Truths(*map(jnp.asarray, batch[1:])))
    labelled = Labelled(*_on_device([batch.images, batch.boxes, batch.mask, *matches[:3]], device))
    weights, slots = list(network.parameters()), _slots(anchors, config.size, device)
    optimizer = torch.optim.AdamW(weights, config.optimizer.learning_rate / 10, fused=True)
    averaged = [each.detach().clone() for each in weights]

    def loss_of(batch: Labelled) -> Tensor:
        with torch.autocast(device, torch.bfloat16, config.model.dtype == "bfloat16"):
            raw = network(batch.images)
        return _loss(raw, batch, slots, config)

    forward = torch.compile(loss_of, mode="reduce-overhead") if compiled else loss_of

    def step() -> Tensor:
        optimizer.zero_grad()
        loss = forward(labelled)
        loss.backward()
        optimizer.step()
        with torch.no_grad():
            torch._foreach_lerp_(averaged, weights, 1 - config.optimizer.ema_decay)
        return loss.detach()

    return step


def detector(
    trained: Trained, size: int, device: str, *, compiled: bool
) -> Callable[[np.ndarray], list[np.ndarray]]:
    """From images in host memory to each one's rows of box, score and label, there too."""
    torch.backends.cudnn.benchmark = True
    network, config = Network(trained.model, trained.variables), trained.config
    network.fold_batch_norm()
    dtype, slots = getattr(torch, config.model.dtype), _slots(trained.anchors, size, device)
    network.to(device, dtype, memory_format=torch.channels_last)

    def candidates(images: Tensor) -> tuple[Tensor, Tensor]:
        raw = network(images.to(dtype))
        return _decode(raw, slots), raw[..., 4:5].sigmoid() * raw[..., 5:].sigmoid()

    forward = candidates
    if compiled:
        forward = torch.compile(candidates, mode="reduce-overhead", dynamic=False)

    @torch.inference_mode()
    def detect(images: np.ndarray) -> list[np.ndarray]:
        boxes, scores = forward(torch.from_numpy(images).to(device))
        kept = [_suppress(*each, config.nms) for each in zip(boxes, scores, strict=True)]
        return [each.cpu().numpy() for each in kept]

    return detect


def _suppress(boxes: Tensor, scores: Tensor, config: NmsConfig) -> Tensor:
    rows, labels = (scores > config.score_threshold).nonzero(as_tuple=True)
    boxes, scores = boxes[rows], scores[rows, labels]
    kept = torchvision.ops.batched_nms(boxes, scores, labels, config.iou_threshold)
    return torch.column_stack([boxes, scores, labels])[kept[: config.max_detections]]
