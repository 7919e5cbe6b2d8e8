"""The update rules, and the learning rate at each step."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike
from jaxtyping import PyTree

from yolojax.config import OptimizerConfig


class Rates(NamedTuple):
    """The optimiser's numbers at one step. As arguments of the step, they compile nothing."""

    learning_rate: ArrayLike
    momentum: ArrayLike
    weight_decay: ArrayLike
    clip_norm: ArrayLike
    ema_decay: ArrayLike


def rates_at(config: OptimizerConfig, step: int, steps: int) -> Rates:
    """The rates of update number `step`, counted from 0, in a run of `steps`."""
    return Rates(
        learning_rate=config.learning_rate * _schedule(config, step, steps),
        momentum=config.momentum,
        weight_decay=config.weight_decay,
        clip_norm=config.clip_norm or math.inf,
        # A young average forgets quickly, so that the random start does not linger in it.
        ema_decay=min(config.ema_decay, step / (step + 10)),
    )


def _schedule(config: OptimizerConfig, step: int, steps: int) -> float:
    warmup = round(config.warmup * steps)
    if step < warmup:
        return ((step + 1) / warmup) ** config.warmup_power
    match config.schedule:
        case "drops":
            return 0.1 ** sum(step + 1 >= round(share * steps) for share in config.drops)
        case "cosine":
            return (1 + math.cos(math.pi * (step - warmup) / (steps - warmup))) / 2
        case "constant":
            return 1.0


def _is_kernel(params: PyTree) -> PyTree:
    return jax.tree.map(lambda weights: weights.ndim > 1, params)


def make_optimizer(name: str, rates: Rates) -> optax.GradientTransformation:
    """Only kernels decay. Darknet's SGD is m <- momentum m + g + decay w, then w <- w - rate m."""
    rate, momentum, decay, clip_norm, _ = map(jnp.asarray, rates)
    clip = optax.clip_by_global_norm(clip_norm)
    if name == "sgd":
        add_decay = optax.add_decayed_weights(decay, _is_kernel)
        return optax.chain(clip, add_decay, optax.sgd(rate, momentum))
    return optax.chain(clip, optax.adamw(rate, b1=momentum, weight_decay=decay, mask=_is_kernel))
