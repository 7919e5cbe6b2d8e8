"""Random numbers as a pure function of (seed, purpose, index), with no state to save or share."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """Renumbering these would change every seeded result."""

    WEIGHTS = 0
    ORDER = 1
    AUGMENTATION = 2
    CANVAS = 3
    SHAPES = 4
    HOLD_OUT = 5


def generator(seed: int, stream: Stream, index: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, index)))
