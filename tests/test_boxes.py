import jax
import jax.numpy as jnp
import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import random_boxes

from yolojax import boxes
from yolojax.boxes.terms import as_pair

NAMES = ["iou", "giou", "diou", "ciou"]
each_name = pytest.mark.parametrize("name", NAMES)

TARGET = (190, 580, 310, 620)
REPORTED = (1.42969 - 3.78125 / 2, 0.25635 - 7.37109 / 2, 1.42969 + 3.78125 / 2, 3.941895)
AWKWARD_PAIRS = {
    "identical": (REPORTED, REPORTED),
    "same centre": ((-1, -2, 1, 2), (-3, -3, 3, 3)),
    "disjoint": ((0, 0, 1, 1), (5, 5, 7, 6)),
    "touching": ((0, 0, 1, 1), (1, 0, 2, 1)),
    "nested": ((2, 2, 3, 3), (0, 0, 9, 9)),
    "no height": ((200, 599, 300, 599), TARGET),
    "a point": ((250, 600, 250, 600), TARGET),
    "nearly a point": ((0, 0, 7.3e-8, 5.9e-7), TARGET),
    "both nearly points": ((0, 0, 1e-12, 2e-12), (0, 0, 3e-12, 1e-12)),
    "both below float32's areas": ((0, 0, 1e-22, 2e-22), (0, 0, 3e-22, 1e-22)),
    "inverted": ((5, 5, 1, 1), (0, 0, 9, 9)),
    "inverted and outside": ((100, 100, -50, -50), (0, 0, 1, 1)),
    "xywh by mistake": ((100, 100, 20, 20), (100, 100, 120, 120)),
    "padded target": ((5, 6, 10, 7), (0, 0, 0, 0)),
    "both padded": ((0, 0, 0, 0), (0, 0, 0, 0)),
    "huge": ((-4e6, -4e6, 4e6, 4e6), TARGET),
}


def loss_of(name):
    return getattr(boxes, f"{name}_loss")


def pairs(count=300):
    rng = np.random.default_rng(0)
    return random_boxes(rng, count), random_boxes(rng, count)


@each_name
def test_values_match_the_float64_oracle(name):
    pred, target = pairs()
    wanted = np.array([oracles.measure(name, p, t) for p, t in zip(pred, target, strict=True)])
    assert_allclose(getattr(boxes, name)(pred, target), wanted, atol=1e-6)
    assert_allclose(jax.jit(jax.vmap(loss_of(name)))(pred, target), 1 - wanted, atol=1e-6)


@each_name
def test_gradients_match_finite_differences_with_alpha_held(name):
    pred, target = pairs(100)
    found = jax.vmap(jax.grad(loss_of(name)))(pred, target)
    for p, t, gradient in zip(pred, target, found, strict=True):
        alpha = oracles.measure("alpha", p, t)
        wanted = oracles.finite_differences(
            lambda x, t=t, a=alpha: -oracles.measure(name, x, t, a), p
        )
        assert_allclose(gradient, wanted, rtol=1e-3, atol=1e-7)


def test_worked_example_that_peers_got_wrong():
    found = [getattr(boxes, n)(np.array([-2, -1, 2, 1]), np.array([-1, -2, 1, 2])) for n in NAMES]
    assert_allclose(found, [1 / 3, 1 / 12, 1 / 3, 0.299582], atol=1e-6)


@each_name
@pytest.mark.parametrize("case", AWKWARD_PAIRS)
def test_awkward_pairs_have_finite_values_and_gradients(name, case):
    pair = jnp.array(AWKWARD_PAIRS[case], jnp.float32)
    value, gradients = jax.value_and_grad(loss_of(name), (0, 1))(*pair)
    assert -1e-6 <= value <= 2.5
    assert np.isfinite(gradients).all()


@each_name
@pytest.mark.parametrize("dtype", [jnp.float32, jnp.float16, jnp.bfloat16])
def test_a_perfect_match_costs_nothing_in_any_precision(name, dtype):
    small = [(100 / 416, 100 / 416, (100 + n) / 416, (100 + n) / 416) for n in (1, 2, 4)]
    same = jnp.array([REPORTED, (0, 0, 300, 300), *small], dtype)
    assert_allclose(loss_of(name)(same, same), 0, atol=2e-7)
    assert_allclose(jax.vmap(jax.grad(loss_of(name)))(same, same).astype(float), 0, atol=1e-4)


@each_name
@pytest.mark.parametrize("scale", [1e-4, 1e-3, 1e3])
def test_values_do_not_depend_on_units(name, scale):
    pred, target = pairs()
    loss = loss_of(name)
    assert_allclose(loss(pred * scale, target * scale), loss(pred, target), atol=5e-6)


@each_name
def test_empty_boxes_do_not_overlap_and_nan_is_not_hidden(name):
    measure = getattr(boxes, name)
    assert measure(np.zeros(4), np.zeros(4)) == 0
    assert np.isnan(measure(np.array([0, 0, np.nan, 1]), np.array([0, 0, 1, 1])))


def test_only_plain_iou_leaves_disjoint_boxes_without_a_gradient():
    pair = jnp.array(AWKWARD_PAIRS["disjoint"], jnp.float32)
    assert [bool(jax.grad(loss_of(n))(*pair).any()) for n in NAMES] == [False, True, True, True]


corner, side = st.integers(-500, 500), st.integers(1, 300)
box = st.builds(lambda x, y, w, h: np.array([x, y, x + w, y + h]), corner, corner, side, side)


@given(box, box, corner)
def test_measures_are_symmetric_ordered_and_unmoved_by_a_shift(a, b, shift):
    iou, giou, diou, ciou = values = [float(getattr(boxes, n)(a, b)) for n in NAMES]
    assert_allclose([getattr(boxes, n)(b + shift, a + shift) for n in NAMES], values, atol=1e-6)
    assert -1 <= giou <= iou <= 1
    assert -1.5 <= ciou <= diou <= iou


def test_pairwise_diou_of_reported_boxes():
    a = np.array([(0, 0, 100, 100), (0, 0, 50, 50), (200, 200, 300, 300), (0, 0, 25, 25)])
    wanted = [[1, 0.1875, -0.4444], [0.1875, 1, -0.5625], [-0.4444, -0.5625, 1]]
    wanted += [[-0.0781, 0.1875, -0.6267]]
    assert_allclose(boxes.pairwise(boxes.diou, a, a[:3]), wanted, atol=1e-4)


@each_name
def test_pairwise_and_broadcasting_agree_with_the_oracle(name):
    a, b = pairs(5)
    measure, b = getattr(boxes, name), b[:3]
    wanted = [[oracles.measure(name, p, t) for t in b] for p in a]
    assert_allclose(boxes.pairwise(measure, a, b), wanted, atol=1e-6)
    assert_allclose(measure(a[:, None], b), wanted, atol=1e-6)
    assert_allclose(measure(a, b[0]), np.array(wanted)[:, 0], atol=1e-6)
    assert boxes.pairwise(measure, a[:0], b).shape == (0, 3)


def test_float64_is_kept_when_jax_allows_it():
    pred, target = (each.astype(np.float64) for each in pairs(1))
    with jax.enable_x64():
        found = boxes.ciou(pred[0], target[0])
    assert_allclose(found, oracles.measure("ciou", pred[0], target[0]), atol=1e-14)


def test_a_wrong_layout_is_refused():
    # Past `boxes.iou`, whose annotations only the tests enforce.
    with pytest.raises(ValueError, match="x1, y1, x2, y2"):
        as_pair(np.zeros((3, 5)), np.zeros((3, 5)))
