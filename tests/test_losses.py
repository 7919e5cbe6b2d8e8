"""One contract for every shipped loss."""

import jax
import jax.numpy as jnp
import loss_oracles
import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import REFERENCES, random_boxes

from yolojax import boxes
from yolojax.boxes.terms import as_pair, aspect_mismatch
from yolojax.config import Config, override
from yolojax.errors import InputError
from yolojax.lab import check_loss
from yolojax.loss_names import ORIGINAL, SHIPPED, parse_loss
from yolojax.losses.contract import values_and_gradients
from yolojax.losses.loading import load_loss

WITH_OPTIONS = [
    "smooth_l1(beta=9)",
    "nwd(constant=30)",
    "focal_eiou(gamma=2)",
    "focal_eiou(gamma=0)",
    "siou(theta=2)",
    "shape_iou(scale=1.2)",
    "piou_v2(gain=1.7)",
    "wiou_v2(gamma=1)",
    "wiou_v3(alpha=1.7, delta=2.7)",
    "alpha_iou(power=0.5)",
    "alpha_ciou(power=2)",
    "inner_giou(ratio=1.3)",
    "focaler_diou(low=0.2, high=0.7)",
]
IMAGE, MEAN = np.array([160, 120], np.float32), 0.4
evaluate = jax.jit(values_and_gradients)


def pairs():
    rng = np.random.default_rng(0)
    target = random_boxes(rng, 60, smallest=8) + 5
    near = target[:30] + rng.uniform(-3, 3, (30, 4)).astype(np.float32)
    return np.vstack([near, random_boxes(rng, 30)]), target


@pytest.mark.parametrize("name", [*SHIPPED, *WITH_OPTIONS])
def test_value_and_gradient_match_the_float64_reference(name):
    (pred, target), spec = pairs(), parse_loss(name)
    values, gradients = evaluate(load_loss(name).call, pred, target, IMAGE, MEAN)
    for p, t, value, gradient in zip(
        pred.tolist(), target.tolist(), values.tolist(), np.asarray(gradients), strict=True
    ):

        def reference(moved, p=p, t=t):
            return loss_oracles.loss(spec.name, moved, t, p, IMAGE.tolist(), MEAN, **spec.options)

        assert value == pytest.approx(reference(p), rel=2e-5, abs=2e-6)
        assert_allclose(gradient, oracles.finite_differences(reference, p), rtol=1e-3, atol=3e-7)


@pytest.mark.parametrize("name", [*SHIPPED, *WITH_OPTIONS])
def test_check_loss_passes_it_and_describes_it_rightly(name):
    report, name = check_loss(name), parse_loss(name).name
    assert report.faults == []
    traits = report.traits
    assert_allclose(list(traits.perfect_match.values()), 0, atol=2e-6)
    has_a_unit = name in ("mse", "l1", "smooth_l1", "nwd", "mpdiou")
    assert (traits.scale_change > 1e-4, traits.shift_change > 1e-4) == (has_a_unit, name == "mse")
    stops_a_gradient = (
        any(part in name for part in ("ciou", "wiou", "focal_", "darknet"))
        and "gamma=0" not in report.loss
    )
    assert ("departs from finite differences" in str(report)) == stops_a_gradient


@pytest.mark.parametrize("name", ORIGINAL)
def test_the_four_original_losses_match_torchvision(name):
    stored = np.load(REFERENCES / "torchvision.npz")
    values, gradients = evaluate(load_loss(name).call, stored["pred"], stored["target"])
    assert_allclose(values, stored[name], atol=1e-6)
    assert_allclose(gradients, stored[f"{name}/gradient"], rtol=1e-4, atol=1e-7)


def test_ciou_names_several_losses():
    pred, target = jnp.array([-2.0, -1, 2, 1]), jnp.array([-1.0, -2, 1, 2])

    def by_size(loss):
        left, top, right, bottom = jax.grad(loss)(pred, target) - jax.grad(boxes.diou_loss)(
            pred, target
        )
        return np.array([right - left, bottom - top]) / 2 / 0.201111  # Alpha.

    assert_allclose(by_size(boxes.ciou_loss), [0.052160, -0.104320], atol=1e-6)
    assert_allclose(by_size(boxes.ciou_rescaled_loss), [20 * 0.052160, 20 * -0.104320], atol=2e-5)
    assert boxes.ciou_rescaled_loss(pred, target) == pytest.approx(1 - 0.299582, abs=1e-6)
    assert boxes.ciou_gated_loss(pred, target) == pytest.approx(1 - 1 / 3, abs=1e-6)


@given(*[st.floats(1e-6, 1e6)] * 4)
def test_the_aspect_term_has_a_true_arctangents_precision(w, h, wt, ht):
    wanted = 4 / np.pi**2 * (np.arctan2(wt, ht) - np.arctan2(w, h)) ** 2
    for is_wide, tolerance in ((False, 1e-6), (True, 1e-14)):
        with jax.enable_x64(is_wide):
            found = aspect_mismatch(*as_pair(np.array([0, 0, w, h]), np.array([0, 0, wt, ht])))
        assert float(found) == pytest.approx(wanted, abs=tolerance)


def test_a_name_has_one_spelling():
    config = override(Config(), {"loss": " WIoU_v3 (delta = 2.7,alpha=1.7)"})
    assert config.loss == "wiou_v3(alpha=1.7, delta=2.7)"


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("inner_ciou(ration=0.8)", "no option 'ration'. Did you mean 'ratio'"),
        ("inner_ciou(base='giou')", "no option 'base'"),
        ("ciou(power=2)", "It has none"),
        ("inner_ciou(0.8)", "NAME=VALUE"),
        ("inner_ciou(ratio=1, ratio=2)", "Give each once"),
        ("inner_ciou(ratio=__import__('os'))", "NAME=VALUE"),
        ("inner_ciou(ratio=1e999)", "NAME=VALUE"),
        ("inner_ciou(ratio=0)", "above 0"),
        ("inner_ciou(ratio='big')", "above 0"),
        ("focaler_iou(low=0.96)", "low < high"),
        ("wiou_v3(update_rate=2)", "from 0 to 1"),
        ("mine.py", "FILE.py:FUNCTION"),
    ],
)
def test_a_bad_name_or_option_is_refused(name, complaint):
    with pytest.raises(InputError, match=complaint):
        load_loss(name)
