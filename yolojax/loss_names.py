"""How a box loss is named: `ciou`, `inner_ciou(ratio=0.8)`, `mine.py:loss`, or by a function.

Reading a name opens no file and imports no JAX.
"""

import ast
import functools
import os
import re
from collections.abc import Callable
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from yolojax.errors import InputError, suggest

ORIGINAL = ("iou", "giou", "diou", "ciou")
"""The four that the DIoU paper compares."""
DARKNETS = ("iou_gdarknet", "giou_gdarknet", *(f"{base}_ddarknet" for base in ORIGINAL))
"""Those four as the GIoU and DIoU papers' code differentiates them."""
BASES = (*ORIGINAL, "eiou", "siou")
SHIPPED = (
    *("mse", *BASES, "ciou_gated", "ciou_rescaled", "l1", "smooth_l1", "nwd", "focal_eiou"),
    *("shape_iou", "mpdiou", "piou_v1", "piou_v2", "wiou_v1", "wiou_v2", "wiou_v3"),
    *DARKNETS,
    *(f"alpha_{base}" for base in ORIGINAL),
    *(f"{family}_{base}" for family in ("inner", "focaler") for base in BASES),
)

IN_MEMORY = "python"
"""Stands for the file of a loss that was given as a function."""

Loss = str | Callable[..., Any]
Option = bool | int | float | str

_GRAMMAR = re.compile(rf"(?:(.+\.py|{IN_MEMORY}):)?([\w<>]+)\s*(\(.*\))?", re.IGNORECASE)


class LossSpec(NamedTuple):
    file: str
    """Empty for a shipped loss."""
    name: str
    options: dict[str, Option]
    function: Callable[..., Any] | None = None

    def __str__(self) -> str:
        return f"{self.file}{':' * bool(self.file)}{self.name}{self._arguments}"

    @property
    def family(self) -> str:
        """The `title` without its options. A user's loss never passes for a shipped one."""
        if not self.file or (self.file == IN_MEMORY and self.name.lower() not in SHIPPED):
            return self.name
        path = PurePath(os.path.normpath(self.file))
        is_far = path.is_absolute() or ".." in path.parts
        return f"{path.name if is_far else path.as_posix()}:{self.name}"

    @property
    def title(self) -> str:
        """What tables and plots call it."""
        return self.family + self._arguments

    @property
    def _arguments(self) -> str:
        listed = ", ".join(f"{name}={value!r}" for name, value in sorted(self.options.items()))
        return f"({listed})" if listed else ""


def parse_loss(loss: Loss) -> LossSpec:
    if callable(loss):
        return _of_function(loss)
    if not isinstance(loss, str) or not (parts := _GRAMMAR.fullmatch(loss.strip())):
        raise InputError(
            f"The loss is {loss!r}. Give a name such as ciou or 'inner_ciou(ratio=0.8)', "
            "or your own as FILE.py:FUNCTION."
        )
    file, name, arguments = parts.groups("")
    if not file and (name := name.lower()) not in SHIPPED:
        raise InputError(f"The loss is {loss!r}, which is not shipped. {suggest(name, SHIPPED)}")
    return LossSpec(file, name, _options(arguments, loss) if arguments else {})


def _options(arguments: str, loss: str) -> dict[str, Option]:
    try:
        match ast.parse(f"f{arguments}", mode="eval").body:
            case ast.Call(func=ast.Name(), args=[], keywords=keywords):
                options = {each.arg: ast.literal_eval(each.value) for each in keywords if each.arg}
                if len(options) == len(keywords) and _are_plain(options):
                    return options
    except SyntaxError, ValueError:
        pass
    raise InputError(
        f"The options of the loss {loss!r} cannot be read. Give each once, as NAME=VALUE, with a "
        "number, True, False or quoted text."
    )


def _are_plain(options: dict[str, Any]) -> bool:
    """Whether their text reads back as the same values."""
    return all(
        type(value) in (bool, int, float, str) and repr(value) not in ("inf", "-inf", "nan")
        for value in options.values()
    )


def _of_function(function: Callable[..., Any]) -> LossSpec:
    inner, options = function, {}
    if isinstance(function, functools.partial):
        inner = function.func
        values = {
            k: v.item() if isinstance(v, np.generic) else v for k, v in function.keywords.items()
        }
        options = {k: v for k, v in values.items() if _are_plain({k: v})}
        others = {k: v for k, v in function.keywords.items() if k not in options}
        function = functools.partial(inner, *function.args, **others)
    name = re.sub(r"[^\w<>]", "_", getattr(inner, "__name__", type(inner).__name__))
    return LossSpec(IN_MEMORY, name, options, function)
