"""What each run's stored detections say beyond its score: by threshold and class, and by image."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from yolojax.metrics.scored import read_scored
from yolojax.metrics.scoring import Evaluation, evaluate, resampled_scores
from yolojax.process import usable_cores
from yolojax.studies.comparison import Comparison
from yolojax.studies.statistics import Interval, bootstrap_interval, image_samples
from yolojax.studies.sweep_folder import Run

SAMPLES = 400


class Breakdown(NamedTuple):
    evaluation: Evaluation
    resampled: Float[np.ndarray, " samples"]
    """The compared score, under bootstrap samples that all runs on one split share."""


Breakdowns = dict[tuple[str, int], Breakdown]
"""By variant and seed. A diverged run has none, nor has one from before detections were stored."""


def break_down(runs: Sequence[Run], score: str, on_progress: Callable[[int], None]) -> Breakdowns:
    def of(run: Run) -> Breakdown | None:
        if not (run.result and run.has_detections):
            return None
        detections, truths, images = read_scored(run.folder.scored_file)
        classes, rules = run.folder.record()["data"]["classes"], run.result.rules
        copies = image_samples(images, SAMPLES)
        return Breakdown(
            evaluate(detections, truths, classes, rules),
            resampled_scores(detections, truths, len(classes), rules, copies, score),
        )

    found: Breakdowns = {}
    with ThreadPoolExecutor(len(usable_cores())) as pool:
        for done, (run, breakdown) in enumerate(zip(runs, pool.map(of, runs), strict=True), 1):
            if breakdown:
                found[run.variant, run.seed] = breakdown
            on_progress(done)
    return found


def intervals_over_images(comparison: Comparison, breakdowns: Breakdowns) -> dict[str, Interval]:
    """For the variants whose every pair of runs has stored detections."""
    intervals = {}
    for name, difference in comparison.differences.items():
        runs = [run for pair in comparison.pairs[name] for run in pair]
        own = [breakdowns.get((run.variant, run.seed)) for run in runs]
        if all(own):
            scores = np.array([each.resampled for each in own if each])
            gaps = (scores[::2] - scores[1::2]).mean(axis=0)
            intervals[name] = bootstrap_interval(difference.mean, gaps, len(comparison.pairs))
    return intervals


def variant_means(
    runs: Sequence[Run],
    breakdowns: Breakdowns,
    pick: Callable[[Evaluation], dict[str, float | None]],
) -> dict[str, float]:
    """Over one variant's runs, with 0 for a diverged one. Empty if any other has no breakdown."""
    own = [breakdowns.get((run.variant, run.seed)) for run in runs if run.status != "diverged"]
    if not (own and all(own)):
        return {}
    picked = [pick(each.evaluation) for each in own if each]
    known = (key for key, value in picked[0].items() if value is not None)
    return {key: sum(each[key] or 0 for each in picked) / len(runs) for key in known}
