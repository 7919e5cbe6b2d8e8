"""Read a Darknet .cfg into a checked graph of layers. Importing this does not import JAX."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from yolojax import limits
from yolojax.detection.scales import COARSEST_STRIDE, Scale, Scales, finest_first
from yolojax.errors import InputError
from yolojax.models.darknet import sections
from yolojax.models.darknet.sections import SECTIONS, Section
from yolojax.text_files import numbered_lines, read_text


class Layer(NamedTuple):
    section: Section
    inputs: tuple[int, ...]
    """The numbers of earlier layers; -1 is the image."""
    channels: int
    stride: int


class Cfg(NamedTuple):
    layers: tuple[Layer, ...]
    canvas: tuple[int, int]
    classes: int
    scales: Scales
    anchors: tuple[tuple[float, float], ...]

    def anchors_of(self, number: int) -> int:
        """How many anchors a layer predicts for; none unless it is an output convolution."""
        match [layer.section for layer in self.layers[number : number + 2]]:
            case [sections.Convolutional() as conv, sections.Yolo() as head]:
                return conv.filters // (5 + head.classes)
        return 0

    def is_frozen(self, number: int) -> bool:
        """The layers up to the last `stopbackward` are, apart from outputs."""
        stops = (layer.section.stopbackward == 1 for layer in self.layers[number:])
        return any(stops) and not self.anchors_of(number)


class _Block(NamedTuple):
    line: int
    title: str
    options: dict[str, str]


def read_cfg(file: str | Path) -> str:
    """The file's checked text, without comments, spaces or blank lines."""
    text = read_text(file)
    try:
        parse_cfg(text)
    except InputError as error:
        raise InputError(f"{file}, {error}") from None
    return "\n".join(line for _, line in _bare_lines(text))


@functools.cache
def parse_cfg(text: str) -> Cfg:
    match _blocks(text):
        case [_Block(title="net" | "network") as net, *blocks]:
            canvas = _canvas(net)
        case _:
            raise InputError("line 1: a Darknet .cfg starts with [net].")
    limits.LAYERS.check(len(blocks), "as a whole: it")
    layers: list[Layer] = []
    for block in blocks:
        try:
            layers.append(_place(_section(block), layers))
        except InputError as error:
            raise InputError(f"line {block.line}, [{block.title}]: {error}") from None

    heads = [
        (each.section, each.stride) for each in layers if isinstance(each.section, sections.Yolo)
    ]
    if len({head.classes for head, _ in heads}) != 1:
        raise InputError("as a whole: a detector needs [yolo] sections, all with one class count.")
    scales = tuple(Scale(stride, len(_anchors(head)), head.scale_x_y) for head, stride in heads)
    anchors = tuple(each for number in finest_first(scales) for each in _anchors(heads[number][0]))
    limits.ANCHORS.check(len(anchors), "as a whole: it")
    limits.PARAMETERS.check(sum(_kernel_size(each, layers) for each in layers), "as a whole: it")
    activations = sum(each.channels / each.stride**2 for each in layers)
    limits.ACTIVATIONS.check(round(activations), "as a whole: it")
    return Cfg(tuple(layers), canvas, heads[0][0].classes, scales, anchors)


def _kernel_size(layer: Layer, layers: list[Layer]) -> int:
    if not isinstance(conv := layer.section, sections.Convolutional):
        return 0
    (source,) = layer.inputs
    inputs = layers[source].channels if source >= 0 else 3
    return conv.size**2 * inputs // conv.groups * conv.filters


def _bare_lines(text: str) -> list[tuple[int, str]]:
    bare = ((number, re.sub(r"[#;].*|\s", "", line)) for number, line in numbered_lines(text))
    return [(number, line.lower()) for number, line in bare if line]


def _blocks(text: str) -> list[_Block]:
    blocks: list[_Block] = []
    for number, line in _bare_lines(text):
        name, is_option, value = line.partition("=")
        if line.startswith("[") and line.endswith("]"):
            blocks.append(_Block(number, line[1:-1], {}))
        elif not (is_option and blocks):
            raise InputError(f"line {number}: {line[:80]!r} is no [section], nor an option of one.")
        # The rest of [net] is about training, and published files repeat some of that.
        elif blocks[-1].options.setdefault(name, value) != value and (
            len(blocks) > 1 or name in ("width", "height", "channels")
        ):
            raise InputError(f"line {number}: {name} is set twice. Keep one.")
    return blocks


def _canvas(net: _Block) -> tuple[int, int]:
    width, height = (net.options.get(name, "") for name in ("width", "height"))
    if not all(re.fullmatch(r"[1-9]\d{0,99}", side) for side in (width, height)):
        raise InputError(f"line {net.line}, [net]: width and height must be counts of pixels.")
    limits.INPUT_SIDE.check(max(int(width), int(height)), f"line {net.line}, [net]: the input")
    if (channels := net.options.get("channels")) != "3":
        raise InputError(
            f"line {net.line}, [net]: channels={channels} is not supported; only 3 is."
        )
    return int(width), int(height)


def _section(block: _Block) -> Section:
    if block.title not in SECTIONS:
        supported = ", ".join(dict.fromkeys(kind.title for kind in SECTIONS.values()))
        raise InputError(f"this section is not supported. These are: {supported}.")
    kind = SECTIONS[block.title]
    options = {
        name: value
        for name, value in block.options.items()
        if name not in kind.ignored.split()
        and re.sub(r"\.0*$", "", value) != str(kind.neutral.get(name))
    }
    try:
        return kind.model_validate(options)
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        if name not in options:
            raise InputError(f"{name} is missing. Add it.") from None
        reason = "" if fault["type"] == "extra_forbidden" else f" {fault['msg']}."
        raise InputError(f"{name}={options[name][:80]} is not supported.{reason}") from None


def _anchors(head: sections.Yolo) -> list[tuple[float, float]]:
    pairs = list(zip(head.anchors[::2], head.anchors[1::2], strict=False))[: head.num]
    mask = head.mask or range(head.num)
    if max(mask) >= len(pairs):
        raise InputError(f"mask needs {max(mask) + 1} anchors; num and anchors give {len(pairs)}.")
    return [pairs[index] for index in mask]


def _inputs(section: Section, earlier: list[Layer]) -> tuple[int, ...]:
    stated: tuple[int, ...] = (-1,)
    if isinstance(section, sections.Route):
        stated = section.layers
    elif isinstance(section, sections.Shortcut):
        stated = (-1, section.source)
    inputs = tuple(each + len(earlier) if each < 0 else each for each in stated)
    if not earlier and stated == (-1,):
        return inputs
    if not all(0 <= each < len(earlier) for each in inputs):
        raise InputError(f"it is layer {len(earlier)}, and can only take earlier ones.")
    for each in inputs:
        if any(isinstance(layer.section, sections.Yolo) for layer in earlier[each : each + 2]):
            raise InputError("taking its input from a [yolo] layer's predictions is not supported.")
    return inputs


def _place(section: Section, earlier: list[Layer]) -> Layer:
    """Work out a layer's inputs and output, and refuse what does not fit."""
    inputs = _inputs(section, earlier)
    shapes = [
        (earlier[each].channels, earlier[each].stride) if earlier else (3, 1) for each in inputs
    ]
    channels, stride = shapes[0]

    def require(condition: object, fault: str) -> None:
        if not condition:
            raise InputError(fault)

    require(len({each for _, each in shapes}) == 1, "its inputs differ in size.")
    match section:
        case sections.Convolutional(filters=filters, groups=groups, size=size):
            is_same = size % 2 and (section.pad or section.padding == size // 2)
            require(is_same, f"size={size} is supported only if it is odd and has pad=1.")
            require(channels % groups == filters % groups == 0, f"groups={groups} does not divide.")
            channels, stride = filters, stride * section.stride
        case sections.Maxpool(padding=padding):
            usual = (section.size or section.stride) - 1
            require(padding in (None, usual), f"padding={padding} is not supported; {usual} is.")
            stride *= section.stride
        case sections.Upsample():
            require(stride % section.stride == 0, "a map larger than the image is not supported.")
            stride //= section.stride
        case sections.Route(groups=groups):
            divides = section.group_id < groups and all(each % groups == 0 for each, _ in shapes)
            require(divides, f"groups={groups} and group_id={section.group_id} do not fit.")
            channels = sum(each for each, _ in shapes) // groups
        case sections.Shortcut():
            require(shapes[0] == shapes[1], "inputs that differ in channels are not supported.")
        case sections.Yolo():
            wanted = len(_anchors(section)) * (5 + section.classes)
            require(earlier and _is_linear(earlier[-1].section), _NEEDS_OUTPUT)
            require(channels == wanted, f"the layer before needs filters={wanted}, not {channels}.")
    require(COARSEST_STRIDE % stride == 0, f"a stride of {stride} in all is not supported.")
    limits.CHANNELS.check(channels, "its output")
    return Layer(section, inputs, channels, stride)


_NEEDS_OUTPUT = "it must follow a plain [convolutional] with activation=linear and no batch norm."


def _is_linear(section: Section) -> bool:
    match section:
        case sections.Convolutional(activation="linear", batch_normalize=False, stride=1, groups=1):
            return True
    return False
