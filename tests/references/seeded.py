"""Weights and an image that both sides of a comparison can draw for themselves."""

import zlib

import numpy as np

IMAGE = np.random.RandomState(0).rand(1, 64, 96, 3).astype(np.float32)


def tensor(name, shape):
    """Keeps activations near unit scale through a deep network. Kernels are (out, in, h, w)."""
    rng = np.random.RandomState(zlib.crc32(name.encode()))
    if len(shape) > 1:
        # Few draws, repeated out of step with the shape: a full-size network has 60 million.
        values = np.resize(rng.normal(0, np.prod(shape[1:]) ** -0.5, 10_007), shape)
    elif name.endswith(("weight", "var")):
        values = rng.uniform(0.6, 1.0, shape)
    else:
        values = rng.normal(0, 0.1, shape)
    return values.astype(np.float32)
