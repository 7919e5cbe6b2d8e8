import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from samples import TINY, network

from yolojax.config import OptimizerConfig, override
from yolojax.detection.box_terms import box_term
from yolojax.losses.loading import load_loss
from yolojax.training.optimizer import make_optimizer, rates_at
from yolojax.training.state import initial_state


@pytest.mark.parametrize(
    ("iteration", "rate"),
    [(500, 1e-3 / 16), (1000, 1e-3), (39_999, 1e-3), (40_000, 1e-4), (45_000, 1e-5)],
)
def test_the_default_schedule_is_darknets(iteration, rate):
    assert rates_at(OptimizerConfig(), iteration - 1, 50_000).learning_rate == pytest.approx(rate)


def test_the_cosine_schedule_is_optaxs():
    config = OptimizerConfig(schedule="cosine", warmup=0.1, warmup_power=1)
    rates = [rates_at(config, step, 100).learning_rate for step in range(100)]
    assert_allclose(rates[:10], np.linspace(1e-4, 1e-3, 10))
    assert_allclose(rates[10:], optax.cosine_decay_schedule(1e-3, 90)(np.arange(90)), atol=1e-9)


def descend(config, params, gradients):
    params, gradients = jax.tree.map(np.float32, (params, gradients))
    state = make_optimizer(config.name, rates_at(config, 0, 4)).init(params)
    for step, gradient in enumerate(gradients):
        optimizer = make_optimizer(config.name, rates_at(config, step, 4))
        updates, state = optimizer.update(gradient, state, params)
        params = optax.apply_updates(params, updates)
    return params


@pytest.mark.parametrize("name", ["sgd", "adamw"])
def test_updates_follow_the_formulas_and_decay_only_kernels(name):
    rng = np.random.default_rng(0)
    start, *gradients = [
        {"kernel": rng.normal(size=(1, 1, 2, 2)), "bias": rng.normal(size=2)} for _ in range(5)
    ]
    config = OptimizerConfig(name=name, learning_rate=0.1, weight_decay=0.3, drops=(0.75,))
    found = descend(config, start, gradients)
    for key, decay in (("kernel", 0.3), ("bias", 0)):
        w, m, v = start[key], 0, 0
        for t, (rate, gradient) in enumerate(
            zip((0.1, 0.1, 0.01, 0.01), gradients, strict=True), 1
        ):
            g = gradient[key]
            if name == "sgd":
                m = 0.9 * m + g + decay * w
                w = w - rate * m
            else:
                m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
                w = w - rate * (m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8) + decay * w)
        assert_allclose(found[key], w, atol=1e-5)


def test_clipping_limits_the_norm():
    config = OptimizerConfig(learning_rate=1, clip_norm=1)
    assert_allclose(descend(config, np.zeros(2), [np.array([3.0, 4.0])]), [-0.6, -0.8], rtol=1e-6)


@pytest.mark.parametrize("name", ["sgd", "adamw"])
def test_the_initial_state_is_what_optax_would_make(name):
    config = override(TINY, {"optimizer.name": name})
    state = initial_state(config, network(2, config.model), box_term(load_loss("iou")))
    optimizer = make_optimizer(name, rates_at(config.optimizer, 0, 1))
    wanted = jax.jit(optimizer.init)(state.variables["params"])
    assert jax.tree.all(jax.tree.map(np.array_equal, state.optimizer, wanted))
