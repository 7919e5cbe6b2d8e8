"""What can go wrong with a device, told in terms of the settings."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import jax

from yolojax.config import Config
from yolojax.errors import InputError
from yolojax.process import DETERMINISTIC_FLAG
from yolojax.training.parallel import Devices


def require_determinism(config: Config, devices: Devices) -> None:
    """The commands set the flag themselves. In a user's process, XLA may have started already."""
    is_wanted = config.runtime.deterministic and devices[0].platform == "gpu"
    if is_wanted and DETERMINISTIC_FLAG not in os.environ.get("XLA_FLAGS", "").split():
        raise InputError(
            f"runtime.deterministic needs XLA_FLAGS={DETERMINISTIC_FLAG} in the environment "
            "before JAX starts. Set that, or use the yolojax command."
        )


@contextmanager
def explaining_memory(config: Config, devices: int) -> Iterator[None]:
    try:
        yield
    except (MemoryError, ValueError, jax.errors.JaxRuntimeError) as error:
        if not (isinstance(error, MemoryError) or "out of memory" in str(error).lower()):
            raise
        raise InputError(
            f"Memory ran out, with {config.images_per_device(devices)} images of "
            f"{max(config.training_sizes)} px on a device at a time. Raise micro_batches, which is "
            f"{config.micro_batches}; or lower batch_size, size or model.width."
        ) from error
