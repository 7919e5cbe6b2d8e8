"""What backbones and heads are built from. Importing this does not import JAX.

They are plain functions of these blocks, so one definition serves Flax and the count of operations.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Blocks[Map]:
    """Each takes the arguments of its namesake in `layers`, and returns that layer.

    `Map` is a feature map: an array, or only its shape.
    """

    unit: Callable[..., Callable[[Map], Map]]
    output: Callable[..., Callable[[Map], Map]]
    max_pool: Callable[[int, int], Callable[[Map], Map]]
    upsample: Callable[[], Callable[[Map], Map]]
    route: Callable[[], Callable[..., Map]]
    shortcut: Callable[..., Callable[[Map, Map], Map]]

    def scaled(self, width: float) -> "Blocks[Map]":
        def unit(channels: int, *shape: int, **options: Any) -> Callable[[Map], Map]:
            return self.unit(max(1, round(channels * width)), *shape, **options)

        return replace(self, unit=unit)
