"""A config as bytes for a worker, with a loss that only an experiment file or notebook defines."""

import io
import pickle
import pkgutil
import sys
from typing import Any

import cloudpickle

from yolojax.config import Config
from yolojax.errors import InputError
from yolojax.loss_names import parse_loss


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """yolojax's jitted functions go by name. JAX would send copies of all that they call."""
        if callable(value):
            module, name = str(getattr(value, "__module__", "")), getattr(value, "__name__", "")
            if module.startswith("yolojax.") and getattr(sys.modules[module], name, None) is value:
                return pkgutil.resolve_name, (f"{module}:{name}",)
            if (type(value).__module__.partition(".")[0], type(value).__name__) == (
                "jax",
                "custom_vjp",
            ):
                return type(value), (value.fun,), vars(value)  # Its own reduction cannot be loaded.
        return super().reducer_override(value)


def pickled(value: object) -> bytes:
    """For anything that holds configs. `pickle.loads` reverses it."""
    stream = io.BytesIO()
    _Pickler(stream).dump(value)
    return stream.getvalue()


def pack(config: Config) -> bytes:
    """`pickled`, and proved to load."""
    try:
        packed = pickled(config)
        pickle.loads(packed)
    except Exception as error:  # Pickling runs the objects' own code.
        raise InputError(
            f"The loss {parse_loss(config.loss).title} cannot be sent to a worker: {error}. "
            "Put it in a file, and name it as FILE.py:FUNCTION."
        ) from None
    return packed
