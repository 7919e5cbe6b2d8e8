import numpy as np
import oracles
from numpy.testing import assert_allclose, assert_array_equal

from yolojax.detection.anchors import fit_anchors, mean_best_iou


def test_planted_clusters_are_found_in_order_of_area_whatever_the_input_order():
    rng = np.random.default_rng(0)
    planted = np.array(oracles.ANCHORS, float)
    shapes = np.repeat(planted, 50, axis=0) * rng.uniform(0.95, 1.05, (450, 2))
    anchors = fit_anchors(shapes)
    assert_allclose(anchors, planted, rtol=0.02)
    assert_array_equal(fit_anchors(rng.permutation(shapes)), anchors)


def test_small_shapes_get_their_own_anchors_as_euclidean_distance_would_not_give():
    large = np.random.default_rng(0).uniform(280, 320, (100, 2))
    shapes = np.concatenate([np.full((50, 2), 4.0), np.full((50, 2), 10.0), large])
    assert_allclose(fit_anchors(shapes, 3), [(4, 4), (10, 10), (300, 300)], rtol=0.02)


def test_fewer_distinct_shapes_than_anchors():
    shapes = np.array([(10.0, 20.0), (30.0, 5.0)])
    anchors = fit_anchors(shapes)
    assert anchors.shape == (9, 2)
    assert mean_best_iou(shapes, anchors) == 1
