import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import TINY, network, read

from yolojax.config import override
from yolojax.data.batches import TrainingBatches
from yolojax.detection.matching import Truths
from yolojax.detection.objective import yolo_loss
from yolojax.training.optimizer import rates_at
from yolojax.training.parallel import parallel_train_step, plan_layout, replicate
from yolojax.training.setup import choose_anchors, make_objective
from yolojax.training.starting_point import StartingPoint
from yolojax.training.state import initial_state

EXAMPLES = read("builtin:shapes", "val").splits["val"]
RATE, EMA_DECAY = 0.5, 0.25
CONFIG = override(
    TINY, {"size": 64, "batch_size": 8, "optimizer.name": "sgd", "optimizer.weight_decay": 0}
)
OBJECTIVE = make_objective(
    CONFIG, choose_anchors(CONFIG, StartingPoint(network(3, CONFIG.model), {}), EXAMPLES)
)
BATCH = TrainingBatches(EXAMPLES, CONFIG)(0)
BATCH.mask[:4] = False  # Whole shards, and a whole micro-batch, have no objects.


def flat(tree):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)])


def take_step(config, device_count, objective=OBJECTIVE):
    model, devices = network(3, config.model), tuple(jax.devices()[:device_count])
    layout = plan_layout(config, devices)
    step = parallel_train_step(model, "sgd", layout)
    rates = rates_at(config.optimizer, 0, 1)._replace(learning_rate=RATE, ema_decay=EMA_DECAY)
    start = replicate(initial_state(config, model, objective.box_term), devices)
    return step(start, layout.split(BATCH), objective, rates)


@jax.jit
def group_gradient(variables, images, truths):
    def loss(params):
        raw, updated = network(3, CONFIG.model).apply(
            variables | {"params": params}, images / 255, train=True, mutable="batch_stats"
        )
        return yolo_loss(OBJECTIVE, raw, Truths(*truths), canvas=(64, 64))[0].total.mean(), updated

    return jax.value_and_grad(loss, has_aux=True)(variables["params"])


def plain_step(config):
    """The same update with no pmap, vmap or optax: one batch-norm group at a time."""

    def mean(trees):
        return jax.tree.map(lambda *leaves: np.mean(leaves, axis=0), *trees)

    start = initial_state(config, network(3, config.model), OBJECTIVE.box_term).variables
    variables, losses, gradients = start, [], []
    for micro_batch in np.arange(8).reshape(config.micro_batches, -1, config.batch_norm_images):
        statistics = []
        for rows in micro_batch:
            images, *truths = (part[rows] for part in BATCH)
            (loss, updated), gradient = group_gradient(variables, images, truths)
            losses.append(loss), gradients.append(gradient), statistics.append(updated)
        variables = variables | mean(statistics)
    return start, np.mean(losses), mean(gradients), variables["batch_stats"]


@pytest.mark.parametrize(
    ("devices", "micro_batches", "group"),
    [(1, 1, 0), (4, 1, 0), (4, 1, 4), (1, 1, 4), (2, 2, 0)],
    ids=["one", "synchronised", "groups across devices", "groups in a device", "accumulated"],
)
def test_every_layout_gives_the_plain_update(devices, micro_batches, group):
    config = override(CONFIG, {"micro_batches": micro_batches, "model.batch_norm_group": group})
    start, loss, gradient, statistics = plain_step(config)
    state, metrics = take_step(config, devices)

    moved = (flat(start["params"]) - flat(state.variables["params"])) / RATE
    norm = np.linalg.norm(flat(gradient))
    assert np.linalg.norm(moved - flat(gradient)) < 1e-3 * norm
    assert_allclose([metrics.terms.total, metrics.gradient_norm], [loss, norm], rtol=1e-3)
    assert_allclose(flat(state.variables["batch_stats"]), flat(statistics), atol=1e-5)
    average = EMA_DECAY * flat(start) + (1 - EMA_DECAY) * flat(state.variables)
    assert_allclose(flat(state.averaged), average, rtol=1e-5, atol=1e-6)
    for leaf in jax.tree.leaves((state, metrics)):
        first, *others = (np.asarray(shard.data) for shard in leaf.addressable_shards)
        assert [np.array_equal(first, other) for other in others] == [True] * (devices - 1)


def test_another_loss_weight_and_seed_reuse_the_compiled_step(caplog):
    _, first = take_step(CONFIG, 1)
    other = override(CONFIG, {"loss": "mse", "objective.box_weight": 2, "seed": 1})
    with jax.log_compiles():
        _, second = take_step(other, 1, make_objective(other, OBJECTIVE.anchors))
        jax.jit(lambda: 1)()
    assert caplog.text.count("Finished XLA compilation") == 1  # The lambda's.
    assert first.terms.box != second.terms.box
