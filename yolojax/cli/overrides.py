"""A flag for every setting, made from the config's dataclasses."""

import dataclasses
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin

import tyro

from yolojax.config import Config, flatten


def _with_optional_fields(group: Any) -> type:
    """A twin of a config class in which None stands for a flag that was not given."""
    fields: list[tuple[str, Any, Any]] = []
    for name, field in group.__pydantic_fields__.items():
        if dataclasses.is_dataclass(field.annotation):
            twin = _with_optional_fields(field.annotation)
            fields.append((name, twin, dataclasses.field(default_factory=twin)))
        else:
            kind, metavar = field.annotation, None
            if get_origin(kind) is Literal:  # The config checks it; tyro would offer None too.
                choices = get_args(kind)
                kind, metavar = type(choices[0]), "{" + ",".join(map(str, choices)) + "}"
            flag = tyro.conf.arg(help=field.description, help_behavior_hint="", metavar=metavar)
            fields.append((name, Annotated[kind | None, flag], None))
    return dataclasses.make_dataclass(group.__name__, fields, namespace={"__doc__": group.__doc__})


if TYPE_CHECKING:
    Overrides = Any
else:
    Overrides = Annotated[_with_optional_fields(Config), tyro.conf.arg(name="")]


def given(overrides: Overrides) -> dict[str, Any]:
    """The flags that were given, by dotted setting name."""
    flags = flatten(dataclasses.asdict(overrides))
    return {name: value for name, value in flags.items() if value is not None}
