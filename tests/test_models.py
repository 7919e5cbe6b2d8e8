from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import TINY, network

from yolojax.config import ModelConfig, override
from yolojax.models.architecture import Architecture, Backbone
from yolojax.models.initial_weights import initial_variables
from yolojax.models.layers import ConvUnit, darknet_conv
from yolojax.models.operations import count_backbone, count_network
from yolojax.models.tracing import trace
from yolojax.models.yolov3 import YOLOv3


def count(tree):
    return sum(leaf.size for leaf in jax.tree.leaves(tree))


@pytest.mark.parametrize(("classes", "parameters"), [(80, 61_949_149), (20, 61_626_049)])
def test_the_default_network_is_the_papers_size(classes, parameters):
    model = YOLOv3(Architecture(classes))
    shapes = trace(model).shapes
    assert (count(shapes["params"]), count(shapes["batch_stats"])) == (parameters, 52_608)
    assert count(shapes["params"]["backbone"]) == 40_584_928
    images = jax.ShapeDtypeStruct((1, 416, 416, 3), np.float32)
    assert jax.eval_shape(model.apply, shapes, images).shape == (1, 10_647, 5 + classes)


@pytest.mark.parametrize(("side", "billions"), [(320, 38.97), (416, 65.86), (608, 140.69)])
def test_yolov3_takes_the_published_operations(side, billions):
    assert round(count_network(Architecture(80)).forward(side) / 1e9, 2) == billions


def test_darknet_19_takes_the_papers_operations():
    operations, channels = count_backbone(Backbone("darknet19"))
    classifier = channels * 1000 * 8**2  # Darknet's comes before the pooling.
    assert operations.forward(256) + 2 * classifier == pytest.approx(7.29e9, abs=1e7)


@pytest.mark.parametrize(
    ("backbone", "head"),
    [("resnet18", "tiny"), ("resnet50", "spp"), ("darknet19", "one_scale"), ("tiny", "tiny")],
)
def test_the_operations_are_those_of_the_convolutions_that_jax_runs(backbone, head):
    model = network(3, override(TINY, {"model.backbone": backbone, "model.head": head}).model)
    program = jax.make_jaxpr(model.apply)(trace(model).shapes, np.zeros((1, 64, 64, 3), np.float32))
    products = sum(
        step.outvars[0].aval.size * np.prod(step.invars[1].aval.shape[:-1])
        for step in program.eqns
        if step.primitive.name in ("conv_general_dilated", "dot_general")
    )
    assert count_network(model.architecture).forward(64) == 2 * products


@pytest.mark.parametrize("stride", [1, 2])
def test_the_depthwise_shortcut_equals_a_grouped_convolution(stride):
    x = jax.random.normal(jax.random.key(1), (2, 7, 10, 6))
    unit = ConvUnit(6, 5, stride, norm=None, activation="linear", groups=6)
    variables = unit.init(jax.random.key(0), x)
    plain = nn.Conv(6, (5, 5), stride, padding=2, feature_group_count=6)
    wanted = plain.apply({"params": variables["params"]["conv"]}, x)
    assert_allclose(unit.apply(variables, x), wanted, atol=1e-5)


def test_stride_two_pads_as_darknet_does():
    conv = darknet_conv(1, 3, 2, use_bias=False, dtype=jnp.float32, name="conv")
    found = conv.apply({"params": {"kernel": jnp.ones((3, 3, 1, 1))}}, jnp.ones((1, 4, 4, 1)))
    assert_array_equal(found[0, :, :, 0], [[4, 6], [6, 9]])


def batch_statistics(shards):
    """Each device's mean and variance of a synchronised batch norm, and its output."""
    norm = partial(nn.BatchNorm, use_running_average=False, momentum=0.0, axis_name="batch")
    unit = ConvUnit(1, 1, norm=norm)
    variables = jax.tree.map(jnp.ones_like, unit.init(jax.random.key(0), jnp.ones((1, 1, 1, 1))))
    output, updated = jax.pmap(partial(unit.apply, variables, mutable="batch_stats"), "batch")(
        shards
    )
    statistics = updated["batch_stats"]["norm"]
    return np.ravel(statistics["mean"]), np.ravel(statistics["var"]), output


def test_synchronised_statistics_span_the_devices():
    mean, variance, _ = batch_statistics(np.repeat(np.float32([0, 10]), 32).reshape(2, 2, 4, 4, 1))
    assert (mean.tolist(), variance.tolist()) == ([5, 5], [25, 25])


def test_variance_survives_a_large_mean():
    shards = np.random.default_rng(0).normal(1e4, 1e-2, (2, 2, 4, 4, 1)).astype(np.float32)
    _, variance, output = batch_statistics(shards)
    assert_allclose(variance, shards.astype(np.float64).var(), rtol=0.1)
    assert np.isfinite(output).all()


def test_bfloat16_has_float32_outputs_near_the_float32_networks():
    half = network(2, override(TINY, {"model.dtype": "bfloat16"}).model)
    variables = initial_variables(half, 0)
    images = np.random.default_rng(0).random((2, 64, 64, 3), np.float32)
    found, wanted = (jax.jit(m.apply)(variables, images) for m in (half, network(2, TINY.model)))
    assert {leaf.dtype for leaf in jax.tree.leaves((variables, found))} == {np.dtype("float32")}
    assert 0 < np.abs(found - wanted).max() < 0.05 * np.abs(wanted).max()


def test_initial_weights_are_darknets_and_depend_on_the_seed():
    model = network(2, ModelConfig(width=0.25, depth=(0, 0, 0, 0, 0), objectness_bias=-4))
    first, again, other = (initial_variables(model, seed) for seed in (0, 0, 1))
    kernel, same, different = (
        each["params"]["backbone"]["stage5_down"]["conv"]["kernel"]
        for each in (first, again, other)
    )
    assert_allclose([kernel.mean(), kernel.std()], [0, (2 / (9 * 128)) ** 0.5], atol=3e-4)
    assert_array_equal(kernel, same)
    assert (kernel != different).mean() > 0.99
    assert first["params"]["head"]["stride8_output"]["bias"].tolist() == [0, 0, 0, 0, -4, 0, 0] * 3
    stem = (
        first["params"]["backbone"]["stem"]["norm"]
        | first["batch_stats"]["backbone"]["stem"]["norm"]
    )
    assert {k: set(v) for k, v in stem.items()} == {
        "scale": {1},
        "bias": {0},
        "mean": {0},
        "var": {1},
    }


def test_a_side_that_is_no_multiple_of_32_is_refused():
    with pytest.raises(ValueError, match="multiples of 32"):
        YOLOv3(Architecture(1)).init(jax.random.key(0), jnp.zeros((1, 100, 96, 3)))
