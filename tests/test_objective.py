from functools import partial

import jax
import jax.numpy as jnp
import loss_oracles
import numpy as np
import oracles
import pytest
from jax.tree_util import Partial
from numpy.testing import assert_allclose, assert_array_equal
from samples import random_boxes

from yolojax.detection import box_terms
from yolojax.detection.anchors import YOLOV3_ANCHORS
from yolojax.detection.coding import decode, encode
from yolojax.detection.matching import Truths, match
from yolojax.detection.objective import Objective, yolo_loss
from yolojax.detection.scales import Scale
from yolojax.detection.slots import all_slots
from yolojax.loss_names import ORIGINAL
from yolojax.losses.own import usable_loss

each_loss = pytest.mark.parametrize("loss", ["mse", *ORIGINAL])
CANVAS = (416, 416)
SLOTS = oracles.slot_list(*CANVAS)
BOX_116_BY_90 = (100, 100, 216, 190)
ITS_SLOT = (32, 4, 4, 6)


def truths_of(*images, room=3, padding=0.0):
    """Each image is a list of (box, label)."""
    boxes = np.full((len(images), room, 4), padding, np.float32)
    labels, mask = np.zeros((len(images), room), np.int32), np.zeros((len(images), room), bool)
    for image, objects in enumerate(images):
        for row, (box, label) in enumerate(objects):
            boxes[image, row], labels[image, row], mask[image, row] = box, label, True
    return Truths(*map(jnp.asarray, (boxes, labels, mask)))


def flat(terms):
    return np.concatenate(jax.tree.leaves(terms), axis=None)


def blank(images=1):
    return np.zeros((images, len(SLOTS), 7), np.float32)


def aim(raw, slot, box):
    """Make `slot` predict exactly `box`."""
    stride, row, column, anchor = slot
    centre = (np.add(box[:2], box[2:]) / 2) / stride - (column, row)
    size = np.subtract(box[2:], box[:2]) / oracles.ANCHORS[anchor]
    raw[:, SLOTS.index(slot), :4] = *np.log(centre / (1 - centre)), *np.log(size)


@jax.jit
def _terms_and_gradient(objective, raw, truths):
    def total(raw):
        terms, _ = yolo_loss(objective, raw, truths, canvas=CANVAS)
        return terms.total.sum(), terms

    return jax.grad(total, has_aux=True)(raw)[::-1]


def evaluate(raw, truths, loss="ciou"):
    term = box_terms.box_term(usable_loss(loss))
    return jax.device_get(_terms_and_gradient(Objective(YOLOV3_ANCHORS, term), raw, truths))


@each_loss
def test_terms_match_the_oracle_on_a_crowded_oblong_image(loss):
    rng = np.random.default_rng(1)
    boxes = np.concatenate([random_boxes(rng, 40, 96, 6, 30), random_boxes(rng, 20, 96, 30, 95)])
    labels = rng.integers(3, size=len(boxes))
    raw = rng.normal(size=(len(oracles.slot_list(128, 96)), 8)).astype(np.float32)
    box, objectness, classes, collisions = oracles.yolo_terms(
        raw, boxes, labels, loss, 128, 96, 0.4
    )

    objective = Objective(YOLOV3_ANCHORS, box_terms.box_term(usable_loss(loss)), 5.0, 0.5, 2.0, 0.4)
    truths = truths_of(list(zip(boxes, labels, strict=True)), room=64)
    terms, _ = yolo_loss(objective, raw[None], truths, canvas=(128, 96))
    wanted = 5 * box + 0.5 * objectness + 2 * classes, box, objectness, classes
    assert_allclose(np.ravel(terms[:4]), wanted, rtol=1e-5)
    assert terms.diagnostics.collisions == collisions > 0


@each_loss
def test_gradient_on_raw_outputs_is_the_true_one(loss):
    raw, index = blank(), SLOTS.index(ITS_SLOT)
    point = raw[0, index, :4] = np.array([0.3, -0.6, 0.2, -0.4], np.float32)
    alpha = oracles.measure("alpha", oracles.decode(point, ITS_SLOT), BOX_116_BY_90)

    def reference(t):
        if loss == "mse":
            return oracles.coordinate_loss(t, ITS_SLOT, BOX_116_BY_90, *CANVAS)
        return -oracles.measure(loss, oracles.decode(t, ITS_SLOT), BOX_116_BY_90, alpha)

    _, gradient = evaluate(raw, truths_of([(BOX_116_BY_90, 0)]), loss)
    assert_allclose(
        gradient[0, index, :4], oracles.finite_differences(reference, point), 1e-4, 1e-6
    )
    assert np.count_nonzero(gradient[..., :4].any(axis=-1)) == 1


def test_mse_has_darknets_gradient():
    raw, index = blank(), SLOTS.index(ITS_SLOT)
    raw[0, index, :4] = 0, 0, 0.2, -0.4
    _, gradient = evaluate(raw, truths_of([(BOX_116_BY_90, 0)]), "mse")
    deltas = np.array([0.5 - (158 / 32 - 4), 0.5 - (145 / 32 - 4), 0.2, -0.4])
    assert_allclose(gradient[0, index, :4], (2 - 116 * 90 / 416**2) * deltas, rtol=1e-5)


@each_loss
def test_a_perfect_prediction_has_no_box_loss(loss):
    raw = blank()
    aim(raw, ITS_SLOT, BOX_116_BY_90)
    terms, _ = evaluate(raw, truths_of([(BOX_116_BY_90, 0)]), loss)
    assert_allclose([terms.box, terms.diagnostics.overlap], [[0], [1]], atol=1e-6)


@each_loss
@pytest.mark.parametrize("size_logit", [40, 90, -90])
def test_extreme_size_outputs_stay_finite(loss, size_logit):
    raw = blank()
    raw[..., 2:4] = size_logit
    terms, gradient = evaluate(raw, truths_of([((20, 40, 393, 366), 0)]), loss)
    assert np.isfinite(terms.total)
    assert np.isfinite(gradient).all()


def unguarded_loss(pred, target):
    """0/0 at equal centres, at a perfect match and on an empty target."""
    offset = pred[..., :2] + pred[..., 2:] - target[..., :2] - target[..., 2:]
    sine = offset[..., 0] / jnp.linalg.norm(offset, axis=-1)
    pred_size, target_size = pred[..., 2:] - pred[..., :2], target[..., 2:] - target[..., :2]
    return sine**2 + jnp.sqrt((jnp.log(pred_size / target_size) ** 2).sum(axis=-1))


@pytest.mark.parametrize("padding", [0.0, np.nan])
def test_padding_changes_nothing_even_for_an_unguarded_loss(padding):
    term, objects = unguarded_loss, [((3, 4, 6, 8), 1)]
    raw = np.random.default_rng(0).normal(size=blank().shape).astype(np.float32)
    alone, alone_gradient = evaluate(raw, truths_of(objects, room=1), term)
    padded, padded_gradient = evaluate(raw, truths_of(objects, padding=padding), term)
    assert_allclose(flat(padded), flat(alone), rtol=1e-6, equal_nan=False)
    assert_allclose(padded_gradient, alone_gradient, rtol=1e-5, atol=1e-7, equal_nan=False)


@pytest.mark.parametrize("name", ["mpdiou", "wiou_v3", "inner_ciou"])
def test_a_later_loss_gets_the_canvas_and_its_updated_mean(name):
    rng, term = np.random.default_rng(0), box_terms.box_term(usable_loss(name))
    raw, box = (
        rng.normal(size=(1, len(oracles.slot_list(128, 96)), 7)).astype("f"),
        (30, 20, 62, 80),
    )
    slot = (16, 3, 2, 3)
    predicted = oracles.decode(raw[0, oracles.slot_list(128, 96).index(slot)].tolist(), slot)
    loss_of = partial(yolo_loss, Objective(YOLOV3_ANCHORS, term), raw, canvas=(128, 96))
    terms, _ = loss_of(truths_of([(box, 0)]), 0.8)
    mean = 0.99 * 0.8 + 0.01 * (1 - oracles.measure("iou", predicted, box))
    assert_allclose(
        terms.box, loss_oracles.loss(name, predicted, box, predicted, (128, 96), mean), 1e-5
    )
    assert loss_of(truths_of([]), 0.8)[1] == pytest.approx(0.8)


def test_the_diagnostics_count_each_positive_where_it_lies():
    raw, small, thin = blank(), (8, 37, 37, 0), (1, 1, 3, 60)
    aim(raw, ITS_SLOT, (100, 100, 216, 167.5))  # An IoU of 0.75.
    aim(raw, small, (296.5, 296.5, 297.5, 297.5))
    objects = [(BOX_116_BY_90, 0), ((298, 297, 308, 310), 0), (thin, 1)]
    terms, gradient = evaluate(raw, truths_of(objects, room=5), "giou")
    found, lengths = (
        jax.tree.map(lambda x: x[0], terms.diagnostics),
        np.linalg.norm(gradient[0, :, :4], axis=1),
    )
    assert (found.truths, found.recalled, found.disjoint) == (3, 2, 1)
    assert (found.positives_by_iou[7], found.positives_by_iou[:2].sum()) == (1, 2)
    assert_allclose(found.gradient_by_iou[7], lengths[SLOTS.index(ITS_SLOT)], rtol=1e-5)
    assert_allclose(
        [found.gradient_by_iou.sum(), found.squared_gradient],
        [lengths.sum(), lengths @ lengths],
        rtol=1e-5,
    )


def test_a_good_prediction_is_ignored_only_in_its_own_image_and_a_positive_never():
    raw, rival = blank(2), (16, 9, 9, 3)  # Its anchor, 30 x 61, overlaps the truth by only 0.18.
    aim(raw, rival, (100, 104.5, 216, 185.5))
    aim(raw, ITS_SLOT, BOX_116_BY_90)
    terms, gradient = evaluate(raw, truths_of([(BOX_116_BY_90, 0)], []))
    assert gradient[:, SLOTS.index(rival), 4].tolist() == [0, 0.5]
    assert gradient[:, SLOTS.index(ITS_SLOT), 4].tolist() == [-0.5, 0.5]
    assert terms.box[1] == terms.classes[1] == 0


def test_an_empty_batch_trains_objectness_alone():
    terms, gradient = evaluate(blank(2), truths_of([], []))
    assert_allclose(terms.total, 10647 * np.log(2), rtol=1e-5)
    assert_array_equal(gradient, np.broadcast_to([0, 0, 0, 0, 0.5, 0, 0], gradient.shape))


def test_a_collision_is_counted_and_settled_alike_in_either_order():
    objects = [((85, 70, 115, 130), 0), ((86, 72, 118, 130), 1)]
    raw, slot = blank(), (16, 6, 6, 3)
    aim(raw, slot, objects[0][0])
    terms, gradient = evaluate(raw, truths_of(objects))
    swapped, swapped_gradient = evaluate(raw, truths_of(objects[::-1]))
    assert_array_equal(flat(terms), flat(swapped))
    assert_array_equal(gradient, swapped_gradient)
    assert (terms.diagnostics.positives_by_iou.sum(), terms.diagnostics.collisions) == (1, 1)
    assert_allclose(
        terms.diagnostics.overlap, 1, atol=1e-6
    )  # The box that fits the anchor better has won.


def test_equal_fits_are_settled_alike_in_either_order():
    objects = [((85, 70, 115, 130), 0), ((87, 71, 117, 131), 0)]
    assert_array_equal(*(evaluate(blank(), truths_of(o))[1] for o in (objects, objects[::-1])))


def test_one_box_under_two_classes_is_one_object_with_both_labels():
    terms, gradient = evaluate(blank(), truths_of([(BOX_116_BY_90, 0), (BOX_116_BY_90, 1)]))
    assert (terms.diagnostics.positives_by_iou.sum(), terms.diagnostics.collisions) == (1, 0)
    assert gradient[0, SLOTS.index(ITS_SLOT), 5:].tolist() == [-0.5, -0.5]


def test_each_of_hundreds_of_objects_is_a_positive_or_a_counted_collision():
    boxes = random_boxes(np.random.default_rng(0), 700, 416, 8, 60)
    terms, _ = evaluate(blank(), truths_of([(box, 0) for box in boxes], room=700))
    assert terms.diagnostics.positives_by_iou.sum() + terms.diagnostics.collisions == 700
    assert terms.diagnostics.positives_by_iou.sum() > 600


def test_a_centre_on_the_border_goes_to_the_last_cell():
    truths = jax.tree.map(lambda x: x[0], truths_of([((411, 410, 421, 422), 0)], room=1))
    matches = match(truths, jnp.asarray(YOLOV3_ANCHORS), CANVAS, 1)
    assert SLOTS[matches.slot[0]] == (8, 51, 51, 0)


def test_running_state_is_updated_from_all_devices_before_it_is_used():
    def widths(positives):
        return positives.target[..., 2] - positives.target[..., 0]

    term = box_terms.BoxTerm(
        loss=Partial(lambda positives, state: widths(positives) / state),
        update=Partial(lambda positives, state, mean: state + mean(widths(positives))),
    )
    truths = truths_of([((0, 0, 10, 10), 0), ((50, 50, 70, 70), 0)], [((0, 0, 60, 60), 0)], [])
    terms, state = jax.pmap(
        lambda raw, truths: yolo_loss(
            Objective(YOLOV3_ANCHORS, term), raw, truths, 10.0, canvas=CANVAS, axis_name="batch"
        ),
        "batch",
    )(*jax.tree.map(lambda x: np.asarray(x)[:, None], (blank(3), truths)))
    assert_allclose(state, 40)
    assert_allclose(np.ravel(terms.box), [30 / 40, 60 / 40, 0])


def test_any_scales_give_each_truth_a_slot_that_can_reach_it():
    scales = Scale(8, 1, reach=1.2), Scale(32, 3), Scale(16, 2)
    anchors, canvas = jnp.asarray(YOLOV3_ANCHORS[:6]), (128, 96)
    boxes = jnp.asarray(random_boxes(np.random.default_rng(0), 200, side=96, largest=90))
    slot = match(
        Truths(boxes, jnp.zeros(200, int), jnp.ones(200, bool)), anchors, canvas, 1, scales
    ).slot
    own = jax.tree.map(lambda column: column[slot], all_slots(anchors, canvas, scales))
    stride_of = {10: 8, 16: 16, 33: 16, 30: 32, 62: 32, 59: 32}  # By the anchor's width.
    assert (
        set(zip(own.anchor[:, 0].tolist(), own.stride[:, 0].tolist(), strict=True))
        == stride_of.items()
    )
    offset, log_scale = encode(boxes, own)
    raw = jnp.hstack([jax.scipy.special.logit(offset), log_scale])
    assert_allclose(decode(raw, own), boxes, atol=1e-3)
