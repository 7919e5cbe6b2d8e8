import numpy as np
import oracles
import pytest
from numpy.testing import assert_array_equal
from samples import random_boxes

from yolojax.boxes import nms


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("room", [20, 400])
def test_equals_greedy_suppression_class_by_class(seed, room):
    rng = np.random.default_rng(seed)
    boxes = random_boxes(rng, 120, smallest=20)
    scores = (rng.integers(0, 16, (120, 3)) / 16).astype(np.float32)  # Many ties.
    wanted = oracles.greedy_nms(boxes, scores, 0.45, 0.25)
    indices, labels = np.array(wanted[:room]).T

    kept = nms(boxes, scores, score_threshold=0.25, max_detections=room)
    assert_array_equal(kept.boxes[kept.mask], boxes[indices])
    assert_array_equal(kept.labels[kept.mask], labels)
    assert_array_equal(kept.scores[kept.mask], scores[indices, labels])
    assert kept.truncated == (len(wanted) > room)


def test_half_precision_boxes_of_a_late_class_are_suppressed():
    scores = np.zeros((2, 80), np.float16)
    scores[:, 79] = 0.9, 0.8
    kept = nms(np.array([(0, 0, 300, 300)] * 2, np.float16), scores)
    assert kept.labels[kept.mask].tolist() == [79]


def test_an_overlap_on_the_threshold_survives():
    boxes, scores = np.array([(1, 1, 2, 3), (0, 0, 2, 2)]), np.array([[0.9], [0.8]])
    assert nms(boxes, scores, iou_threshold=0.2).mask.sum() == 2
    assert nms(boxes, scores, iou_threshold=0.199).mask.sum() == 1


def test_the_weakest_of_10647_live_boxes_is_still_considered():
    boxes = np.tile(np.array([0, 0, 50, 50], np.float32), (10647, 1))
    boxes[-1] += 100
    kept = nms(boxes, np.linspace(0.9, 0.002, 10647)[:, None], score_threshold=0.001)
    assert_array_equal(kept.boxes[kept.mask], boxes[[0, -1]])
    assert not kept.truncated


def test_an_empty_box_is_kept_once_and_no_boxes_give_none():
    assert nms(np.zeros((1, 4)), np.ones((1, 1))).mask.sum() == 1
    assert nms(np.zeros((0, 4)), np.ones((0, 2))).mask.sum() == 0


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("method", "exponent"), [("diou", 1.0), ("diou", 0.6), ("soft", 1.0), ("soft_linear", 1.0)]
)
def test_the_other_methods_equal_their_formulas(seed, method, exponent):
    rng = np.random.default_rng(seed)
    boxes, scores = random_boxes(rng, 80, smallest=25), rng.random((80, 2), np.float32)
    kept = nms(
        boxes,
        scores,
        method=method,
        iou_threshold=0.3,
        diou_exponent=exponent,
        soft_sigma=0.4,
        score_threshold=0.05,
    )
    assert kept.mask.sum() > nms(boxes, scores, iou_threshold=0.3, score_threshold=0.05).mask.sum()
    for label in range(2):
        wanted = oracles.rescoring_nms(boxes, scores[:, label], method, 0.3, 0.05, exponent, 0.4)
        indices, final_scores = zip(*wanted, strict=True)
        own = kept.mask & (kept.labels == label)
        assert_array_equal(kept.boxes[own], boxes[list(indices)])
        assert kept.scores[own].tolist() == pytest.approx(final_scores, rel=1e-4)


def test_soft_nms_drops_an_exact_copy_under_the_linear_decay():
    kept = nms(np.array([(0, 0, 9, 9)] * 3), np.array([[0.9], [0.8], [0.0]]), method="soft_linear")
    assert (kept.scores[:3].tolist(), kept.truncated) == (pytest.approx([0.9, 0, 0]), False)
