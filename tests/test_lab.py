"""`check-loss`, `simulate` and `plot`."""

import io
import itertools
import json

import jax
import jax.numpy as jnp
import loss_oracles
import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from yolojax import lab, process
from yolojax.boxes import ciou_loss, diou_loss, iou, iou_loss
from yolojax.cli import main
from yolojax.errors import InputError
from yolojax.lab import check_loss, simulate
from yolojax.lab.descent import descent_of
from yolojax.lab.published import PUBLISHED, Xywh
from yolojax.lab.textbook import textbook_values
from yolojax.lab.trajectories import follow
from yolojax.loss_names import ORIGINAL
from yolojax.losses.loading import load_loss


@pytest.fixture(autouse=True)
def _own_process(monkeypatch):
    monkeypatch.setattr(process, "tune_for_jax", lambda: None)


def corners(box):
    return [*(box[:2] - box[2:] / 2), *(box[:2] + box[2:] / 2)]


def sides(box):
    return box[..., 2:] - box[..., :2]


def textbook_ciou(pred, target):
    angles = [jnp.arctan2(sides(box)[..., 0], sides(box)[..., 1]) for box in (pred, target)]
    v = 4 / jnp.pi**2 * (angles[0] - angles[1]) ** 2
    return diou_loss(pred, target) + jax.lax.stop_gradient(v / (iou_loss(pred, target) + v)) * v


def iou_with_epsilon(pred, target, epsilon=1e-6):
    both = jnp.minimum(pred, target)[..., 2:] - jnp.maximum(pred, target)[..., :2]
    both = jnp.maximum(both, 0).prod(axis=-1)
    return 1 - both / (sides(pred).prod(axis=-1) + sides(target).prod(axis=-1) - both + epsilon)


def with_callback(pred, target):
    weight = jax.pure_callback(np.abs, target, target, vmap_method="expand_dims")
    return iou_loss(pred, target) * weight[..., 0]


def centre_distance(pred, target):
    return jnp.linalg.norm(
        pred[..., :2] + pred[..., 2:] - target[..., :2] - target[..., 2:], axis=-1
    )


@pytest.mark.parametrize(
    ("loss", "check", "detail"),
    [
        (textbook_ciou, "non-finite value", "nan for a perfect match"),
        (centre_distance, "non-finite gradient", "equal centres"),
        (lambda p, t: -jnp.log(iou(p, t)), "non-finite value", "touching edges"),
        (lambda p, t: (jnp.log(sides(p) / sides(t)) ** 2).sum(-1), "non-finite value", "collapsed"),
        (lambda p, t: iou_loss(p, t).mean(), "wrong shape", "shape ()"),
        (lambda p, t: iou_loss(p, t)[..., None], "wrong shape", "shape (5, 1)"),
        (lambda p, t: (iou_loss(p, t), 0), "wrong shape", "tuple"),
        (lambda p, t: iou(p, t) < 0.5, "wrong shape", "bool"),
        (lambda p, t: iou_loss(p, t) if p.sum() else 0, "error under jit", "test_lab.py, line"),
        (lambda p, t: np.abs(p - t).sum(-1), "error under jit", "jax.numpy"),
        (lambda p, t: (p[:, 0] - t[:, 0]) ** 2, "error under vmap", "pred[..., 0]"),
        (lambda p, t: iou_loss(p, t) / iou(p, t).mean(), "pairs are mixed", "alone"),
        (
            lambda p, t: iou_loss(p, t) * sides(t)[..., 0] / sides(t).max(0).sum(),
            "pairs are mixed",
            "value",
        ),
        (lambda p, t: iou_loss(p, t) + (iou(p, t) == 0).any(), "pairs are mixed", "value"),
        (lambda p, t, n=itertools.count(): iou_loss(p, t) * next(n), "not pure JAX", "counter"),  # noqa: B008
        (with_callback, "not pure JAX", "calls back"),
        (iou, "a perfect match is not its minimum", "a perfect match 1."),
        (lambda p, t: ciou_loss(p, t * 1.001), "a perfect match is not its minimum", "costs"),
        (lambda p, t: 0 * iou(p, t), "a perfect match is not its minimum", "costs 0"),
    ],
)
def test_a_faulty_loss_fails_with_the_pair_that_shows_it(loss, check, detail):
    fault = check_loss(loss).faults[0]
    assert (fault.check, detail in fault.detail) == (check, True), fault
    pred, target = jnp.array(fault.pred), jnp.array(fault.target)
    if check == "non-finite value":
        assert not np.isfinite(loss(pred, target))
    if "minimum" in check:
        assert loss(pred, target) <= loss(target, target)


@pytest.mark.parametrize(("epsilon", "bias"), [(1e-6, 0.148), (1e-7, 0.017), (1e-9, 1.73e-4)])
def test_an_added_epsilon_is_pointed_out_but_does_not_fail(epsilon, bias):
    report = check_loss(lambda pred, target: iou_with_epsilon(pred, target, epsilon))
    assert report.passed
    assert report.traits.perfect_match["0.0024"] == pytest.approx(bias, rel=0.01)
    assert "Small boxes are biased, as by an epsilon" in str(report)
    assert "Disjoint boxes: get no gradient" in str(report)
    assert "biased" not in str(check_loss("iou"))


@pytest.mark.parametrize(
    ("loss", "line"),
    [
        (lambda p, t: jax.lax.stop_gradient(iou_loss(p, t)), "NONE for x1, y1, x2, y2"),
        (lambda p, t: ((p - t)[..., :3] ** 2).sum(-1), "NONE for y2"),
        (
            lambda p, t: 2 * jax.lax.stop_gradient(diou_loss(p, t)) - diou_loss(p, t),
            "UPHILL in 100%",
        ),
        (lambda p, t: 0.002 * ciou_loss(p, t), "departs from finite differences"),
        (
            lambda p, t: 500 * diou_loss(p, t),
            "Scale: invariant\n  Shift: invariant\n  Gradient: agrees",
        ),
    ],
)
def test_a_gradient_is_described_at_any_scale(loss, line):
    assert line in str(check_loss(loss))


def test_check_loss_tells_its_outcome_by_its_exit_status(tmp_path, capsys):
    (file := tmp_path / "mine.py").write_text("from test_lab import textbook_ciou as loss")
    assert main(["check-loss", "giou"]) == 0
    assert main(["check-loss", f"{file}:loss"]) == 1
    assert (
        "The pair: pred (100, 120, 180, 160), target (100, 120, 180, 160)"
        in capsys.readouterr().out
    )
    assert main(["check-loss", "giou", f"{file}:loss", "--json"]) == 1
    reports = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert [each["passed"] for each in reports.values()] == [True, False]
    assert main(["check-loss", f"{file}:los"]) == 2
    assert "Did you mean 'loss'" in capsys.readouterr().err


# In millions, at steps 50, 100, 160 and 200: read off the paper's figure, and from an outside run.
CURVES = {
    "published": [
        (6.03, 5.98, 5.97, 5.91),
        (3.35, 2.35, 1.87, 1.51),
        (0.53, 0.41, 0.40, 0),
        (0.43, 0.41, 0.40, 0),
    ],
    "exact": [
        (6.08, 5.97, 5.95, 5.90),
        (1.93, 0.59, 0.32, 0.030),
        (2.85, 0.71, 0.30, 0.054),
        (2.48, 0.49, 0.26, 0.007),
    ],
}


@pytest.mark.parametrize("gradients", CURVES)
@pytest.mark.usefixtures("optimised")
@pytest.mark.slow
def test_the_full_simulation_gives_the_known_curves(gradients, tmp_path, capsys):
    assert main(["simulate", "--gradients", gradients, "--out", str(tmp_path), "--json"]) == 0
    errors = json.loads(capsys.readouterr().out)
    assert (tuple(errors), np.shape(list(errors.values()))) == (ORIGINAL, (4, 200))
    found = np.array(list(errors.values()))[:, [49, 99, 159, 199]] / 1e6
    assert_allclose(found, CURVES[gradients], atol=0.04, rtol=0)
    assert len(list(tmp_path.glob("*.png"))) == 3
    with Image.open(tmp_path / "trajectories.gif") as animation:
        assert animation.n_frames == 101


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_directions_follow_their_formulas(name):
    rng = np.random.default_rng(0)
    own, wanted = np.dstack([rng.uniform(9, 11, (2, 200, 2)), rng.uniform(0.3, 3, (2, 200, 2))])
    found = jax.jit(PUBLISHED[name])(Xywh(*own.T), Xywh(*wanted.T), 1.0)
    expected = [
        loss_oracles.direction(name, *map(corners, pair), "simulation")
        for pair in zip(own, wanted, strict=True)
    ]
    assert_allclose(np.transpose(found), expected, rtol=1e-3, atol=1e-5)


def test_a_step_is_the_papers_update_with_the_mean_brought_up_to_date_first():
    box, target = np.array([10.3, 9.8, 0.7, 1.4]), np.array([10, 10, 1.0, 1.0])
    descent = descent_of(load_loss("wiou_v3(update_rate=0.5)"), "exact")
    moved, mean = descent.step(
        Xywh(*jnp.array(box)[:, None]), 1.0, Xywh(*jnp.array(target)[:, None]), 0.1
    )
    overlap = oracles.measure("iou", corners(box), corners(target))
    assert mean == pytest.approx(1 - overlap / 2, rel=1e-5)
    gradient = oracles.finite_differences(
        lambda own: loss_oracles.loss(
            "wiou_v3", corners(own), corners(target), corners(box), (20, 20), 1 - overlap / 2
        ),
        box,
    )
    assert_allclose(np.ravel(moved), box - 0.1 * (2 - overlap) * gradient, atol=1e-5)


def test_a_users_function_is_simulated_like_the_shipped_one_and_divergence_is_counted():
    def same(pred, target):
        return diou_loss(pred, target)

    def unsafe(pred, target):
        return -jnp.log(iou(pred, target))

    outcomes = simulate(["diou", same, unsafe, "wiou_v3"], centres=6)
    assert_allclose(outcomes["same"].errors, outcomes["diou"].errors, rtol=0.05)
    assert outcomes["diou"].final_errors.sum() == pytest.approx(
        outcomes["diou"].errors[-1], rel=1e-4
    )
    assert [each.diverged > 0 for each in outcomes.values()] == [False, False, True, False]
    assert np.isnan(outcomes["unsafe"].errors).all()
    for draw in (lab.draw_errors, lab.draw_final_errors):
        draw({r"$\frac$": outcomes["unsafe"], "_b": outcomes["diou"]}).savefig(io.BytesIO())
    with pytest.raises(InputError, match="none for same"):
        simulate(same, gradients="published")


def test_only_iou_leaves_a_disjoint_box_where_it_started():
    paths = follow(["iou", "ciou"], "exact")
    assert (paths["iou"] == paths["iou"][:, :1]).all()
    assert iou(paths["ciou"][:, -1], np.array([9.375, 9.6, 10.625, 10.4])).min() > 0.98


def test_the_textbook_cases_show_what_their_titles_say():
    values = textbook_values(ORIGINAL)
    assert_allclose(np.ptp(values["iou"], axis=1), 0, atol=1e-6)
    assert np.diff(values["giou"][:2]).min() > 0.01
    assert_allclose([values["giou"][2], values["diou"][3]], 0.75, atol=1e-6)
    assert np.ptp(values["diou"][2]) > 0.01 < np.ptp(values["ciou"][3])


def test_the_landscapes_arrows_point_downhill():
    (arrows,) = lab.draw_landscapes("diou").axes[0].collections[1:]
    assert (arrows.X * arrows.U + arrows.Y * arrows.V < 0).mean() > 0.99


def test_the_pictures_are_drawn_and_replace_no_other_work(tmp_path):
    assert main(["plot", "--losses", "iou", "nwd(constant=20)", "--out", str(tmp_path)]) == 0
    assert len(list(tmp_path.glob("losses.*.png"))) == 2
    (tmp_path / "errors.png").write_text("mine")
    assert main(["simulate", "--out", str(tmp_path)]) == 2
    assert (tmp_path / "errors.png").read_text() == "mine"
