"""timm's Darknet-53 and ResNets, from .safetensors files."""

import json
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from flax.traverse_util import flatten_dict, unflatten_dict
from safetensors import SafetensorError
from safetensors.numpy import load_file

from yolojax import limits
from yolojax.config import BackboneName
from yolojax.errors import InputError
from yolojax.models.architecture import RESNETS, Architecture, Backbone, Rgb
from yolojax.models.pretrained_files import timm_config
from yolojax.models.tracing import Variables, trace
from yolojax.models.yolov3 import YOLOv3
from yolojax.text_files import read_text

_IMAGENET: tuple[Rgb, Rgb] = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_TENSORS = {
    "kernel": "weight",
    "scale": "weight",
    "bias": "bias",
    "mean": "running_mean",
    "var": "running_var",
}
_UNUSED = re.compile(r"(head\.)?fc\.\w+|.*\.num_batches_tracked")
_SUPPORTED = f"These are supported: darknet53, {', '.join(RESNETS)}."


def read_timm(file: Path, architecture: Architecture) -> tuple[Architecture, Variables]:
    """The architecture with the file's backbone in it, and that backbone's variables."""
    try:
        limits.BINARY_FILE.check(file.stat().st_size, file)
        tensors = load_file(file)
    except (SafetensorError, OSError, TypeError) as error:
        raise InputError(f"{file} cannot be read as safetensors: {error}. Replace it.") from None
    name = _recognise(tensors.keys())
    # timm's leaky ReLU has PyTorch's slope, a tenth of Darknet's.
    backbone = Backbone(name, leaky="relie", mean_and_std=_mean_and_std(file, name))
    architecture = replace(architecture, backbone=backbone)

    variables, unused = {}, {key for key in tensors if not _UNUSED.fullmatch(key)}
    for key, wanted in flatten_dict(trace(YOLOv3(architecture)).shapes).items():
        if key[1] == "backbone":
            _, _, layer, part, kind = key
            timm_key = f"{_timm_layer(name, layer, part == 'norm')}.{_TENSORS[kind]}"
            tensor = tensors.get(timm_key)
            if tensor is not None and tensor.ndim == 4:
                tensor = tensor.transpose(2, 3, 1, 0)
            if tensor is None or tensor.shape != wanted.shape:
                raise InputError(f"{file} lacks {name}'s {timm_key}, in its shape. {_SUPPORTED}")
            variables[key] = tensor.astype(wanted.dtype)
            unused.remove(timm_key)
    if unused:
        raise InputError(f"{file} has {min(unused)}, which {name} does not. {_SUPPORTED}")
    return architecture, unflatten_dict(variables)


def _recognise(keys: Collection[str]) -> BackboneName:
    for name, (depth, bottleneck) in reversed(RESNETS.items()):
        if f"layer3.{depth[2] - 1}.conv{3 if bottleneck else 2}.weight" in keys:
            return name
    return "darknet53"


def _mean_and_std(file: Path, name: BackboneName) -> tuple[Rgb, Rgb]:
    """From config.json, if there is one. That also tells apart variants with the same tensors."""
    if (config_file := timm_config(file)) is None:
        return _IMAGENET
    try:
        config = json.loads(read_text(config_file))
        stated, arguments = config["architecture"], config.get("model_args")
        (red, green, blue), std = (config["pretrained_cfg"][key] for key in ("mean", "std"))
        found = (
            (float(red), float(green), float(blue)),
            (float(std[0]), float(std[1]), float(std[2])),
        )
    except ValueError, LookupError, TypeError, RecursionError:
        raise InputError(
            f"{config_file} is not timm's: it lacks the architecture, or pretrained_cfg's mean and "
            "std. Replace it, or move it away to take timm's defaults."
        ) from None
    if stated != name or arguments:
        changed = f" with {arguments}" if arguments else ""
        raise InputError(f"{config_file} describes a {stated}{changed}. {_SUPPORTED}")
    return found


def _timm_layer(backbone: BackboneName, layer: str, is_norm: bool) -> str:
    numbers = [int(each) for each in re.findall(r"\d+", layer)]
    kind = "bn" if is_norm else "conv"
    if backbone == "darknet53":
        match numbers:
            case [stage, block]:
                conv = 1 if layer.endswith("reduce") else 2
                return f"stages.{stage - 1}.blocks.{block - 1}.conv{conv}.{kind}"
            case [stage]:
                return f"stages.{stage - 1}.conv_down.{kind}"
        return f"stem.conv1.{kind}"
    match numbers:
        case [stage, block, conv]:
            return f"layer{stage - 1}.{block - 1}.{kind}{conv}"
        case [stage, block]:
            return f"layer{stage - 1}.{block - 1}.downsample.{int(is_norm)}"
    return f"{kind}1"
