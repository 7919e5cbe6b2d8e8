"""Any loss, shipped or a user's, as one kind of function of pairs of boxes."""

import inspect
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import jax
import numpy as np
from jax.tree_util import Partial
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from yolojax.errors import InputError, suggest
from yolojax.loss_names import IN_MEMORY, Loss, LossSpec, Option, parse_loss
from yolojax.losses.catalogue import shipped_function
from yolojax.user_code import run_file

INITIAL_MEAN = 1.0
"""Where the running mean of 1 - IoU starts."""

_SUPPLIED = ("image_size", "mean_iou_loss")
_UPDATE_RATE = 0.01
_MAY_BE_ZERO = ("gamma", "scale", "low", "update_rate")


@dataclass(frozen=True)
class _Adapter:
    """Gives a function those of the supplied arguments that it has. JAX compiles by `identity`."""

    identity: Hashable
    function: Callable[..., Array] = field(compare=False)
    wants: tuple[str, ...]

    def __call__(
        self,
        pred: Float[Array, "*pairs 4"],
        target: Float[Array, "*pairs 4"],
        image_size: ArrayLike,
        mean_iou_loss: ArrayLike,
        **options: ArrayLike,
    ) -> Any:
        supplied = dict(zip(_SUPPLIED, (image_size, mean_iou_loss), strict=True))
        return self.function(pred, target, **{k: supplied[k] for k in self.wants}, **options)


class PairLoss(NamedTuple):
    spec: LossSpec
    call: Partial
    """Of (pred, target, image_size, mean_iou_loss). A shipped loss's options are its leaves."""
    update_rate: float | None
    """Of the running mean of 1 - IoU; None for a loss that does not use it."""
    source: str
    """The file that defines it, for messages."""
    fingerprint: str = ""

    def identified(self, fingerprint: str) -> PairLoss:
        """Losses with one fingerprint share their compiled code."""
        adapter = replace(cast(_Adapter, cast(Partial, self.call).func), identity=fingerprint)
        return self._replace(call=Partial(adapter), fingerprint=fingerprint)


def load_loss(loss: Loss | LossSpec, *, may_be_edited: bool = True) -> PairLoss:
    """This runs a user's file, but does not call the function.

    `may_be_edited` is False where nothing can have redefined a function's helpers.
    """
    spec = loss if isinstance(loss, LossSpec) else parse_loss(loss)
    if spec.function and may_be_edited:
        jax.clear_caches()  # JAX would otherwise reuse its traces of the old helpers.
    function = _function_of(spec)
    parameters = _keyword_parameters(function, spec)
    wants = tuple(name for name in _SUPPLIED if name in parameters)
    defaults = {name: each.default for name, each in parameters.items() if name not in _SUPPLIED}
    if "mean_iou_loss" in wants:
        defaults.setdefault("update_rate", _UPDATE_RATE)
    if not spec.file:
        defaults.pop("base", None)
    for name in spec.options.keys() - defaults.keys():
        mend = suggest(name, defaults) if defaults else "It has none."
        raise InputError(f"The loss {spec.family} has no option {name!r}. {mend}")

    chosen = defaults | spec.options
    rate = chosen["update_rate"] if "mean_iou_loss" in wants else None
    if not (rate is None or (isinstance(rate, int | float) and 0 <= rate <= 1)):
        raise InputError(f"The loss {spec.title} needs an update_rate from 0 to 1.")
    options = spec.options if spec.file else _checked(chosen, spec)
    options = {name: value for name, value in options.items() if name in parameters}
    if spec.file:
        call = Partial(_Adapter(object(), partial(_inlined, function, **options), wants))
    else:
        numbers = {name: np.float32(value) for name, value in options.items()}
        call = Partial(_Adapter(spec.name, function, wants), **numbers)
    return PairLoss(spec, call, rate, _source_file(function, spec))


def _inlined(function: Callable[..., Array], /, *pair: Array, **keywords: Any) -> Any:
    """Keeps the names of jitted helpers out of the fingerprint."""
    with jax.disable_jit():
        return function(*pair, **keywords)


def _function_of(spec: LossSpec) -> Callable[..., Array]:
    if spec.function or not spec.file:
        return spec.function or shipped_function(spec.name)
    if spec.file == IN_MEMORY:
        raise InputError(f"The loss {spec.name} was given as a function. Give that function again.")
    file = Path(spec.file).expanduser()
    if not file.is_file():
        raise InputError(f"There is no file {spec.file!r}, for the loss {spec}. Correct the path.")
    settings = dict(jax.config.values)
    names = run_file(file)
    if changed := [name for name, value in settings.items() if jax.config.values[name] != value]:
        for name in changed:
            jax.config.update(name, settings[name])
        raise InputError(
            f"{file} sets {changed[0]}, which would change other runs too. Remove that."
        )
    if not callable(function := names.get(spec.name)):
        functions = [name for name, value in names.items() if callable(value)]
        mend = suggest(spec.name, functions) if functions else "Define it there."
        raise InputError(f"{file} has no function {spec.name!r}. {mend}")
    return function


def _keyword_parameters(
    function: Callable[..., Array], spec: LossSpec
) -> dict[str, inspect.Parameter]:
    """Those after the two boxes."""
    signature = inspect.signature(function)
    try:
        boxes = signature.bind_partial("pred", "target").arguments
    except TypeError:
        boxes = {}
    if len(boxes) != 2 or inspect.isclass(function):
        raise InputError(
            f"The loss {spec.family} must take (pred, target) first, by name. "
            "A decorator needs functools.wraps, and a class needs an instance."
        )
    for name in getattr(function, "keywords", {}).keys() & _SUPPLIED:
        raise InputError(
            f"The loss {spec.family} binds {name}, which yolojax supplies. Leave it out."
        )
    return {
        name: each
        for name, each in signature.parameters.items()
        if name not in boxes and each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    }


def _checked(options: dict[str, Option], spec: LossSpec) -> dict[str, Option]:
    """A shipped loss's options."""
    for name, value in options.items():
        least, lowest = ("of 0 or more", 0) if name in _MAY_BE_ZERO else ("above 0", 1e-30)
        if isinstance(value, str | bool) or not lowest <= value < 1e30:
            raise InputError(f"The loss {spec.title} needs a number {least} for {name}.")
    if not float(options.get("low", 0)) < float(options.get("high", 1)) <= 1:
        raise InputError(f"The loss {spec.title} needs low < high <= 1.")
    return options


def _source_file(function: Callable[..., Array], spec: LossSpec) -> str:
    code = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)
    return code.co_filename if code else spec.family
