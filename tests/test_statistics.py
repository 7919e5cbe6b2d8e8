"""The intervals and verdicts, against SciPy and against simulations whose truth is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import random_split
from scipy import stats

from yolojax.data.records import box_areas
from yolojax.metrics.scoring import HEADLINE_SCORES, Rules, evaluate, resampled_scores
from yolojax.metrics.tables import Detections, GroundTruth
from yolojax.studies.statistics import bootstrap_interval, image_samples, paired_difference


def test_the_interval_is_the_paired_t_tests_at_a_corrected_level():
    own, base = np.random.default_rng(0).normal(0.5, 0.01, (2, 6))
    wanted = stats.ttest_rel(own, base).confidence_interval(1 - 0.05 / 4)
    assert_allclose(paired_difference(own - base, 4).interval, wanted)


def test_four_reported_runs_of_one_config_have_no_winner_and_one_seed_no_interval():
    for first, second in (((80.86, 80.09), (79.74, 79.85)), ((80.86, 79.85), (80.09, 79.74))):
        assert paired_difference(np.subtract(first, second), 1).verdict == "unresolved"
    alone = paired_difference(np.array([0.3]), 1)
    assert (alone.interval, alone.verdict, alone.seeds_needed) == (None, "unresolved", None)
    assert paired_difference(np.zeros(3), 1).verdict == "unresolved"


@pytest.mark.parametrize(("seeds", "variants"), [(2, 1), (3, 4), (10, 5)])
def test_all_intervals_hold_at_once_in_95_sweeps_of_100(seeds, variants):
    """With no true gap, an interval that misses is a false verdict."""
    rng, sweeps = np.random.default_rng(0), 1500
    scores = rng.normal(size=(sweeps, 1, seeds)) + rng.normal(size=(sweeps, variants + 1, seeds))
    false = [
        any(paired_difference(own - base, variants).verdict != "unresolved" for own in others)
        for base, *others in scores
    ]
    assert 0.025 < np.mean(false) < 0.062


@pytest.mark.parametrize("seeds", [2, 3, 8])
def test_the_detectable_gap_and_the_seeds_needed_are_resolved_four_times_in_five(seeds):
    rng = np.random.default_rng(0)
    noise = stats.zscore(rng.normal(size=seeds), ddof=1)

    def power(gap, count):
        tests = stats.ttest_1samp(rng.normal(gap, 1, (20_000, count)), 0, axis=1)
        return np.mean(tests.pvalue < 0.05 / 3)

    found = paired_difference(noise + 0.9, 3)
    assert power(found.detectable, seeds) == pytest.approx(0.8, abs=0.01)
    assert power(0.9, found.seeds_needed - 1) < 0.805
    assert power(0.9, found.seeds_needed) > 0.795
    assert paired_difference(noise + 0.01, 3).seeds_needed is None


@pytest.mark.parametrize("protocol", ["coco", "voc07", "voc12"])
def test_a_bootstrap_sample_scores_like_a_split_with_its_images_copied(protocol):
    detections, truths = random_split(0, 12, 40, 150, 1)
    detections = detections._replace(scores=np.random.default_rng(0).random(150))
    rules, copies = Rules(protocol), image_samples(14, 60)

    def copied(table, counts):
        rows = [np.flatnonzero(table.image == image) for image in np.repeat(range(14), counts)]
        image = np.repeat(range(len(rows)), list(map(len, rows)))
        return table.take(np.concatenate(rows))._replace(image=image)

    wanted = [evaluate(copied(detections, n), copied(truths, n), "abcd", rules) for n in copies]
    for name in HEADLINE_SCORES:
        found = resampled_scores(detections, truths, 4, rules, copies, name)
        assert_allclose(found, [each.overall[name] for each in wanted], atol=1e-12)


def test_the_interval_over_images_covers_the_gap_of_all_images():
    rng, rules = np.random.default_rng(0), Rules("voc12")

    def split(images):
        """Three objects in each image, whose difficulty both detectors feel."""
        image = np.repeat(range(images), 3)
        boxes = np.tile(np.arange(3)[:, None] * 100.0 + (0, 0, 40, 40), (images, 1))
        labels, flags = np.zeros(len(image), int), np.zeros(len(image), bool)
        hardness = rng.uniform(0, 2, images)[image, None]
        shifts = (rng.normal(0, error, (len(image), 2)) * hardness for error in (6, 7))
        found = [
            Detections(image, boxes + np.tile(s, 2), labels, rng.random(len(s))) for s in shifts
        ]
        return found, GroundTruth(image, boxes, labels, flags, flags, box_areas(boxes))

    def gap(found, truths, copies):
        return np.subtract(*(resampled_scores(d, truths, 1, rules, copies, "AP50") for d in found))

    (true,), copies, covered = (
        gap(*split(100_000), np.ones((1, 100_000), int)),
        image_samples(80, 100),
        [],
    )
    for _ in range(400):
        sample = split(80)
        low, high = bootstrap_interval(
            gap(*sample, np.ones((1, 80), int))[0], gap(*sample, copies), 1
        )
        covered.append(low < true < high)
    assert 0.92 < np.mean(covered) < 0.98
