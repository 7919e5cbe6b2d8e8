"""YOLOv3's alternatives and Darknet's gradient, each against its formula."""

import math
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose
from samples import TINY, network, pretend_to_run, write_voc

from yolojax.config import Config, override
from yolojax.detection.anchors import YOLOV3_ANCHORS
from yolojax.detection.matching import Truths
from yolojax.detection.objective import yolo_loss
from yolojax.errors import InputError
from yolojax.inference.export import export
from yolojax.models.initial_weights import initial_variables
from yolojax.models.tracing import trace
from yolojax.studies import Experiment
from yolojax.studies.tables import summarise
from yolojax.training.loop import train
from yolojax.training.prediction import predict
from yolojax.training.setup import make_objective
from yolojax.training.starting_point import starting_point
from yolojax.training.trained import read_run

SIDE, BOX, SLOT = 416, (100, 100, 216, 190), (32, 4, 4, 6)
SLOTS = oracles.slot_list(SIDE, SIDE)
INDEX, POINT = SLOTS.index(SLOT), np.array([0.3, -0.2, 0.2, -0.4], np.float32)


def outputs():
    raw = np.zeros((len(SLOTS), 8), np.float32)
    raw[:, 2:4], raw[:, 4:] = -3, np.random.default_rng(0).normal(size=(len(SLOTS), 4))
    raw[INDEX, :4] = POINT
    return raw


def evaluate(raw, settings, labels=(1,)):
    objective = make_objective(override(Config(), settings), YOLOV3_ANCHORS)
    boxes = np.float32([[*[BOX] * len(labels), [np.nan] * 4]])
    truths = Truths(jnp.array(boxes), jnp.array([[*labels, 0]]), jnp.isfinite(boxes[..., 0]))

    def total(raw):
        terms, _ = yolo_loss(objective, raw[None], truths, canvas=(SIDE, SIDE))
        return terms.total[0], jax.tree.map(lambda each: each[0], terms)

    return jax.device_get(jax.jit(jax.grad(total, has_aux=True))(raw))[::-1]


def test_darknets_decoding_leaves_out_the_chain_rules_factors():
    (true, true_gradient), (terms, gradient) = (
        evaluate(outputs(), {"loss": "giou", "objective.gradient": name})
        for name in ("true", "darknet")
    )
    slopes = [oracles.sigmoid(t) * oracles.sigmoid(-t) for t in POINT[:2]]
    omitted = [slopes[0] / 13, slopes[1] / 13, 116 / 416, 90 / 416]
    assert_allclose(gradient[INDEX, :4] * omitted, true_gradient[INDEX, :4], rtol=1e-4, atol=1e-7)
    assert_allclose(terms.total, true.total, rtol=1e-6)
    assert_allclose(terms.diagnostics.squared_gradient, (gradient[INDEX, :4] ** 2).sum(), rtol=1e-4)


@pytest.mark.parametrize(("centres", "unit"), [("linear", (32, 32)), ("anchor", (116, 90))])
def test_other_centres_decode_and_encode_by_their_formulas(centres, unit):
    centre, size = 4.5 * 32 + POINT[:2] * unit, np.exp(POINT[2:]) * (116, 90)
    wanted = 1 - oracles.measure("diou", [*(centre - size / 2), *(centre + size / 2)], BOX)
    assert_allclose(
        evaluate(outputs(), {"loss": "diou", "model.centres": centres})[0].box, wanted, 1e-5
    )
    errors = POINT - [*((np.array([158, 145]) - 4.5 * 32) / unit), 0, 0]
    _, gradient = evaluate(outputs(), {"loss": "mse", "model.centres": centres})
    assert_allclose(gradient[INDEX, :4], (2 - 116 * 90 / SIDE**2) * errors, rtol=1e-4)


def test_focal_loss_weighs_each_logistic_by_how_wrong_it_is():
    def focal(logit, label):
        return abs(label - oracles.sigmoid(logit)) ** 0.5 * oracles.cross_entropy(logit, label)

    raw = outputs()
    raw[0, 4] = -200  # The weight underflows, and its root must not give NaN.
    terms, gradient = evaluate(raw, {"objective.focal_gamma": 0.5})
    objectness = sum(focal(logit, n == INDEX) for n, logit in enumerate(raw[:, 4].tolist()))
    classes = sum(focal(logit, n == 1) for n, logit in enumerate(raw[INDEX, 5:].tolist()))
    assert_allclose([terms.objectness, terms.classes], [objectness, classes], rtol=1e-5)
    assert np.isfinite(gradient).all()


@pytest.mark.parametrize("labels", [(1,), (0, 2)])
def test_softmax_shares_its_target_among_the_labels(labels):
    logits = outputs()[INDEX, 5:]
    wanted = math.log(np.exp(logits).sum()) - logits[list(labels)].mean()
    assert_allclose(
        evaluate(outputs(), {"model.classes": "softmax"}, labels)[0].classes, wanted, 1e-5
    )


def test_a_softmax_network_is_scored_by_its_softmax(pets):
    config = override(TINY, {"model.classes": "softmax", "nms.score_threshold": 0})
    model = network(2, config.model)
    variables = jax.tree.map(np.zeros_like, initial_variables(model, 0))
    for name in (name for name in variables["params"]["head"] if "output" in name):
        (bias,) = (
            leaf for leaf in jax.tree.leaves(variables["params"]["head"][name]) if leaf.ndim == 1
        )
        bias.reshape(-1, 7)[:, 5] = math.log(4)
        bias.reshape(-1, 7)[:, 6] = math.log(2)
    pictures, device = [pets.splits["val"][0].picture], tuple(jax.devices()[:1])
    found = predict(model, variables, YOLOV3_ANCHORS, pictures, config, device, 1).detections
    assert_allclose(found.scores, np.where(found.labels, 1 / 3, 2 / 3) / 2, rtol=1e-5)


def test_two_thresholds_make_a_good_prediction_positive_and_ignore_a_middling_one():
    raw, rivals = outputs(), [(16, 9, 9, anchor) for anchor in (3, 4, 5)]
    for slot, share in zip(rivals, (0.9, 0.5, 0.2), strict=True):
        size = np.array([116, 90 * share]) / oracles.ANCHORS[slot[3]]
        raw[SLOTS.index(slot), :4] = (
            math.log(7),
            -math.log(15),
            *np.log(size),
        )  # On the truth's centre.
    good, middling, poor = map(SLOTS.index, rivals)
    settings = {"loss": "iou", "objective.truth_threshold": 0.7, "objective.ignore_threshold": 0.3}
    terms, gradient = evaluate(raw, settings)
    assert np.sign(gradient[[INDEX, good, middling, poor], 4]).tolist() == [-1, -1, 0, 1]
    assert np.sign(gradient[good, 5:]).tolist() == [1, -1, 1]
    assert np.flatnonzero(gradient[:, :4].any(axis=1)).tolist() == [INDEX, good]
    own = 1 - oracles.measure("iou", oracles.decode(POINT, SLOT), BOX)
    assert_allclose(terms.box, own + 0.1, rtol=1e-5)
    assert (terms.diagnostics.truths, terms.diagnostics.positives_by_iou.sum()) == (1, 2)


@pytest.mark.slow
def test_a_detector_learns_with_every_alternative_at_once_and_is_not_exported(tmp_path):
    changes = {
        "data": str(write_voc(tmp_path / "data")),
        "steps": 400,
        "size": 64,
        "augment.flip": 0,
    }
    changes |= {"model.width": 1 / 8, "model.head": "one_scale", "runtime.log_every": 100}
    plain = override(TINY, changes | {"model.pretrained": str(tmp_path / "run")})
    changes |= {"model.centres": "anchor", "model.classes": "softmax", "objective.focal_gamma": 1}
    config = override(TINY, changes | {"objective.truth_threshold": 0.7})
    assert train(config, tmp_path / "run", devices=jax.devices()[:1]).scores["AP50"] > 0.5
    outputs = [call for call in trace(network(2, config.model)).calls if "output" in str(call.path)]
    assert [call.layer.anchors for call in outputs] == [9]
    with pytest.raises(InputError, match="only sigmoid centres"):
        export(read_run(tmp_path / "run"), tmp_path / "a.weights")
    assert (
        "stride32_output"
        not in starting_point(plain.model, ("cat", "dog")).pretrained["params"]["head"]
    )


def test_a_table_names_the_rows_that_had_darknets_gradient(tmp_path):
    base = override(TINY, {"data": str(write_voc(tmp_path / "data"))})
    experiment = Experiment(base=base, axes={"objective.gradient": ["true", "darknet"]}, seeds=1)
    runs = pretend_to_run(experiment, tmp_path, [0.1, 0.2]).runs()
    notes = [summarise(some, "").notes[0] for some in (runs, runs[1:], runs[:1])]
    assert "not the true one, in objective.gradient=darknet." in notes[0]
    plain = replace(experiment, axes={"loss": ["mse", "iou"], "objective.gradient": ["darknet"]})
    assert (
        "one, in iou, "
        in summarise(pretend_to_run(plain, tmp_path / "b", [0, 0]).runs(), "").notes[0]
    )
    assert ("in every row." in notes[1], "Darknet" in notes[2]) == (True, False)
