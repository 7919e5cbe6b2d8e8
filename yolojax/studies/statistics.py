"""Whether a difference between two variants is more than noise."""

import functools
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import special

LEVEL, POWER = 0.95, 0.8
MOST_SEEDS = 1000

_ROUND_OFF = 1e-12


class Interval(NamedTuple):
    low: float
    high: float


class Difference(NamedTuple):
    """A variant's score less the baseline's, under the same seeds. One seed gives only the mean."""

    seeds: int
    mean: float
    interval: Interval | None = None
    detectable: float | None = None
    """The smallest true gap that so many seeds would resolve, four times in five."""
    seeds_needed: int | None = None
    """To resolve a true gap equal to `mean` as often; None for more than `MOST_SEEDS`."""

    @property
    def verdict(self) -> Literal["better", "worse", "unresolved"]:
        low, high = self.interval or (0, 0)
        return "better" if low > 0 else "worse" if high < 0 else "unresolved"


def _quantile(comparisons: int) -> float:
    """Bonferroni's correction: all the intervals hold at once, however they are related."""
    return 1 - (1 - LEVEL) / (2 * comparisons)


@functools.cache
def _multiples(comparisons: int, most_seeds: int) -> Float[np.ndarray, "2 counts"]:
    """For 2, 3 and more seeds: the interval's margin and the detectable gap, in deviations."""
    counts = np.arange(2, most_seeds + 1)
    critical = special.stdtrit(counts - 1, _quantile(comparisons))
    # The shift at which the t statistic passes its critical value with the wanted power.
    shift = special.nctdtrinc(counts - 1, 1 - POWER, critical)
    return np.array([critical, shift]) / np.sqrt(counts)


def paired_difference(differences: Float[np.ndarray, " seeds"], comparisons: int) -> Difference:
    """Student's interval, as one of so many `comparisons`."""
    seeds, mean = len(differences), float(differences.mean())
    if seeds < 2 or np.ptp(differences) < _ROUND_OFF:  # They show nothing of the noise.
        return Difference(seeds, mean)
    margins, detectable = differences.std(ddof=1) * _multiples(comparisons, max(seeds, MOST_SEEDS))
    margin, enough = float(margins[seeds - 2]), 2 + np.flatnonzero(detectable < abs(mean))
    return Difference(
        seeds,
        mean,
        Interval(mean - margin, mean + margin),
        float(detectable[seeds - 2]),
        int(enough[0]) if len(enough) else None,
    )


def image_samples(images: int, samples: int) -> Int[np.ndarray, "samples images"]:
    """How often each image comes up in each bootstrap sample. Every call gives the same."""
    return (
        np.random.default_rng(0)
        .multinomial(images, [1 / images] * images, samples)
        .astype(np.int32)
    )


def bootstrap_interval(
    mean: float, resampled: Float[np.ndarray, " samples"], comparisons: int
) -> Interval:
    """From the samples' spread, since few of them would reach a corrected percentile."""
    margin = float(special.ndtri(_quantile(comparisons)) * np.nanstd(resampled, ddof=1))
    return Interval(mean - margin, mean + margin)
