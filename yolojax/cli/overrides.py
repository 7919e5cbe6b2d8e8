"""Flags for settings, made from the config's dataclasses."""

import dataclasses
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin

import tyro

from yolojax.config import Config, Source, flatten, settings


def _with_optional_fields(group: Any, wanted: list[str], prefix: str = "") -> type:
    """A twin of a config class in which None stands for a flag that was not given."""
    fields: list[tuple[str, Any, Any]] = []
    for name, field in group.__pydantic_fields__.items():
        if any(each.startswith(f"{prefix}{name}.") for each in wanted):
            twin = _with_optional_fields(field.annotation, wanted, f"{prefix}{name}.")
            fields.append((name, twin, dataclasses.field(default_factory=twin)))
        elif prefix + name in wanted:
            kind, metavar = str if name == "loss" else field.annotation, None
            if get_origin(kind) is Literal:  # The config checks it; tyro would offer None too.
                choices = get_args(kind)
                kind, metavar = type(choices[0]), "{" + ",".join(map(str, choices)) + "}"
            if field.default is True:  # A bare flag could never turn it off.
                kind, metavar = tyro.conf.FlagConversionOff[bool], "{True,False}"
            flag = tyro.conf.arg(help=field.description, help_behavior_hint="", metavar=metavar)
            fields.append((name, Annotated[kind | None, flag], None))
    return dataclasses.make_dataclass(group.__name__, fields, namespace={"__doc__": group.__doc__})


def _flags(*wanted: str, without: str = "") -> Any:
    """For the named settings and groups, or for all."""
    names = [name for name in settings(Config()) if name != without]
    chosen = [name for name in names if not wanted or name.partition(".")[0] in wanted]
    return Annotated[_with_optional_fields(Config, chosen), tyro.conf.arg(name="")]


if TYPE_CHECKING:
    Overrides = Any
    AnchorFlags = Any
    DataFlags = Any
    DetectFlags = Any
    EvalFlags = Any
    ScoreFlags = Any
else:
    Overrides = _flags()
    AnchorFlags = _flags("format", "images")
    DataFlags = _flags("format", "images", "train_split", "seed", "size", "augment")
    DetectFlags = _flags("size", "nms", without="nms.score_threshold")
    EvalFlags = _flags(*Source._fields, "protocol", "measure", "size", "nms")
    ScoreFlags = _flags(*Source._fields, "protocol", "measure", without="data")


def given(overrides: Any) -> dict[str, Any]:
    """The flags that were given, by dotted setting name."""
    flags = flatten(dataclasses.asdict(overrides))
    return {name: value for name, value in flags.items() if value is not None}
