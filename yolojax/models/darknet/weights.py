"""Darknet's .weights files: a header, then each convolution's float32 numbers in call order."""

import math
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Float

from yolojax.errors import InputError
from yolojax.models import layers
from yolojax.models.tracing import Call, Variables, trace
from yolojax.models.yolov3 import YOLOv3
from yolojax.text_files import peek, read_bytes

Key = tuple[str, ...]

_HEADER = np.array([0, 2, 0, 0, 0], "<i4")  # Version 0.2.0, and 64 bits of images seen.


class Stored(NamedTuple):
    """One convolution's tensors, in the file's order."""

    call: Call
    shapes: dict[Key, tuple[int, ...]]

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes.values()))


def layout(model: YOLOv3) -> list[Stored]:
    calls, variables = trace(model)
    shapes = flatten_dict(variables)
    found = [Stored(call, {key: shapes[key].shape for key in _keys(call)}) for call in calls]
    return [each for each in found if each.shapes]


def _keys(call: Call) -> list[Key]:
    layer, path, _ = call
    if isinstance(layer, layers.ConvUnit) and layer.norm:
        shift_and_scale = [("params", *path, "norm", name) for name in ("bias", "scale")]
        statistics = [("batch_stats", *path, "norm", name) for name in ("mean", "var")]
        return [*shift_and_scale, *statistics, ("params", *path, "conv", "kernel")]
    if isinstance(layer, layers.ConvUnit):
        return [("params", *path, "conv", name) for name in ("bias", "kernel")]
    if isinstance(layer, layers.Output):
        return [("params", *path, name) for name in ("bias", "kernel")]
    return []


def count_numbers(file: Path) -> int:
    """Of all that follows the header, which has 16 bytes before version 0.2 and 20 since."""
    start, size = peek(file, 8)
    major, minor = np.frombuffer(start.ljust(8), "<i4").tolist()
    header = 20 if 10 * major + minor >= 2 and max(major, minor) < 1000 else 16
    if size <= header or not 0 <= min(major, minor) <= max(major, minor) <= 10**4:
        raise InputError(f"{file} is not a Darknet .weights file. Check that it came whole.")
    if size % 4:
        raise InputError(f"{file} ends in the middle of a number. Check that it came whole.")
    return (size - header) // 4


def read_numbers(file: Path) -> Float[np.ndarray, " numbers"]:
    count = count_numbers(file)
    return np.frombuffer(read_bytes(file), "<f4")[-count:]


def unpack(file: Path, stored: list[Stored]) -> Variables:
    """The variables of those convolutions, with which the file starts."""
    numbers = read_numbers(file)
    variables, start = {}, 0
    for key, shape in (entry for each in stored for entry in each.shapes.items()):
        tensor = numbers[start : (start := start + math.prod(shape))]
        if not np.isfinite(tensor).all() or (key[-1] == "var" and tensor.min() < 0):
            raise InputError(
                f"{file} has impossible values for {'/'.join(key[1:])}. "
                "It is damaged, or belongs to another network."
            )
        if len(shape) > 1:
            height, width, inputs, outputs = shape
            tensor = tensor.reshape(outputs, inputs, height, width).transpose(2, 3, 1, 0)
        variables[key] = tensor
    return unflatten_dict(variables)


def read_weights(file: Path, model: YOLOv3) -> Variables:
    stored = layout(model)
    if (count := count_numbers(file)) != (expected := sum(each.size for each in stored)):
        raise InputError(
            f"{file} holds {count:,} numbers, but the network has {expected:,}. "
            "Check that the file came whole, and that it belongs to this network."
        )
    return unpack(file, stored)


def write_weights(stream: BufferedIOBase, model: YOLOv3, variables: Variables) -> None:
    stream.write(_HEADER.tobytes())
    for tensor in _tensors(model, variables):
        stream.write(np.asarray(tensor, "<f4").tobytes())


def _tensors(model: YOLOv3, variables: Variables) -> Iterator[Float[np.ndarray, "..."]]:
    flat = flatten_dict(variables)
    for call in trace(model).calls:
        if isinstance(call.layer, layers.Normalise):  # Darknet gets it as a 1 x 1 convolution.
            mean, std = np.array([call.layer.mean, call.layer.std])
            yield from (-mean / std, np.diag(1 / std))
        for tensor in (np.asarray(flat[key]) for key in _keys(call)):
            yield tensor.transpose(3, 2, 0, 1) if tensor.ndim > 1 else tensor
