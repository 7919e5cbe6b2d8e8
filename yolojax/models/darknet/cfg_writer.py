"""Write any network as a Darknet .cfg."""

from typing import Any

import numpy as np
from jaxtyping import Float

from yolojax.detection.scales import finest_first
from yolojax.models import layers
from yolojax.models.tracing import IMAGE, trace
from yolojax.models.yolov3 import YOLOv3


def write_cfg(model: YOLOv3, anchors: Float[np.ndarray, "anchors 2"], size: int) -> str:
    """The convolutions come in the order of the network's .weights file."""
    blocks: list[str] = []
    layer_of = {IMAGE: -1}
    heads = iter(_heads(model, anchors))

    def add(title: str, **options: Any) -> None:
        blocks.append(_block(title, options))

    for number, (layer, _, calls) in enumerate(trace(model).calls):
        inputs = [layer_of[each] for each in calls]
        if isinstance(layer, layers.Shortcut):
            inputs.sort(reverse=True)  # The later one is usually the layer before.
        if not isinstance(layer, layers.Route) and inputs[0] != len(blocks) - 1:
            add("route", layers=inputs[0] - len(blocks))
        offsets = [each - len(blocks) for each in inputs]
        match layer:
            case layers.ConvUnit():
                shape = _conv(layer.channels, layer.kernel, layer.stride, layer.activation)
                groups = {"groups": layer.groups} if layer.groups > 1 else {}
                add("convolutional", batch_normalize=int(bool(layer.norm)), **groups, **shape)
            case layers.Normalise():
                add("convolutional", **_conv(3, 1))
            case layers.Output():
                add("convolutional", **_conv(layer.anchors * layer.channels, layer.kernel))
                add("yolo", **next(heads))
            case layers.MaxPool():
                add("maxpool", size=layer.size, stride=layer.stride)
            case layers.Upsample():
                add("upsample", stride=layer.factor)
            case layers.Shortcut():
                add("shortcut", **{"from": offsets[1]}, activation=layer.activation)
            case layers.Route():
                part = {"groups": layer.groups, "group_id": layer.group} if layer.groups > 1 else {}
                add("route", layers=offsets, **part)
        layer_of[number] = len(blocks) - 1
    net = {"batch": 1, "subdivisions": 1, "width": size, "height": size, "channels": 3}
    return "\n".join([_block("net", net | {"letter_box": 1}), *blocks])


def _conv(filters: int, size: int, stride: int = 1, activation: str = "linear") -> dict[str, Any]:
    return {"filters": filters, "size": size, "stride": stride, "pad": 1, "activation": activation}


def _heads(model: YOLOv3, anchors: Float[np.ndarray, "anchors 2"]) -> list[dict[str, Any]]:
    scales, unused = model.architecture.scales, iter(range(len(anchors)))
    masks = {n: [next(unused) for _ in range(scales[n].anchors)] for n in finest_first(scales)}
    shared = {
        "anchors": anchors.ravel(),
        "classes": model.architecture.classes,
        "num": len(anchors),
    }
    return [
        {"mask": masks[number], **shared, **({"scale_x_y": reach} if reach != 1 else {})}
        for number, (_, _, reach) in enumerate(scales)
    ]


def _block(title: str, options: dict[str, Any]) -> str:
    lines = (
        f"{name}={','.join(map(str, np.atleast_1d(value)))}" for name, value in options.items()
    )
    return "\n".join([f"[{title}]", *lines, ""])
