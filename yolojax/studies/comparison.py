"""Each variant against a baseline, seed by seed."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from yolojax.studies.statistics import LEVEL, MOST_SEEDS, Difference, Interval, paired_difference
from yolojax.studies.sweep_folder import Run, choose_baseline
from yolojax.studies.tables import Summary, by_variant, those_that_apply

Pairs = list[tuple[Run, Run]]
"""A variant's runs, each with the baseline's of the same seed."""


class Comparison(NamedTuple):
    baseline: str
    score: str
    pairs: dict[str, Pairs]
    """Of every other variant; none while a run on either side has not ended, or for `unlike`."""
    differences: dict[str, Difference]
    unlike: list[str]
    """The variants that were scored on other images or by other rules than the baseline."""


def gaps(pairs: Pairs, score: str) -> Float[np.ndarray, " seeds"]:
    scores = np.array([[run.score(score) for run in pair] for pair in pairs])
    return scores[:, 0] - scores[:, 1]


def compare(runs: Sequence[Run], baseline: str | None, score: str = "AP") -> Comparison:
    variants = by_variant(runs)
    baseline = choose_baseline(baseline, list(variants))
    base = {run.seed: run for run in variants.pop(baseline)}
    comparison = Comparison(baseline, score, {name: [] for name in variants}, {}, [])
    for name, own in variants.items():
        pairs = [(run, base[run.seed]) for run in own if run.seed in base]
        if not pairs or any(run.score(score) is None for run in (*own, *base.values())):
            continue
        if all(run.folder.has_same_test_as(other.folder) for run, other in pairs):
            comparison.pairs[name] = pairs
            comparison.differences[name] = paired_difference(gaps(pairs, score), len(variants))
        else:
            comparison.unlike.append(name)
    return comparison


def summarise_comparison(
    comparison: Comparison, over_images: Mapping[str, Interval] | None = None
) -> Summary:
    """`over_images` adds a column of bootstrap intervals."""
    baseline, score, pairs, differences, unlike = comparison
    header = [
        "Variant",
        f"{score} gap",
        f"{LEVEL:.0%} over seeds",
        "Verdict",
        "Detectable",
        "Seeds needed",
    ]
    rows = [[name, *_cells(differences.get(name))] for name in pairs]
    if over_images is not None:
        header.append(f"{LEVEL:.0%} over images")
        rows = [[*row, _interval(over_images.get(row[0]))] for row in rows]

    has_interval = any(each.interval is not None for each in differences.values())
    lacks_interval = any(each.interval is None for each in differences.values())
    is_corrected = has_interval and len(pairs) > 1
    has_diverged = any(run.status == "diverged" for own in pairs.values() for p in own for run in p)
    notes = {
        f"Each gap is the mean difference from {baseline}, over the seeds that both have.": True,
        f"The intervals are corrected for {len(pairs)} comparisons.": is_corrected,
        "Detectable is the smallest true gap that these seeds would resolve four times in five, "
        "and Seeds needed is how many it would take for the gap shown.": has_interval,
        "One seed, or seeds that all agree exactly, give no interval "
        "and no verdict.": lacks_interval,
        f"Not compared, since they had other images or rules: {'; '.join(unlike)}.": unlike,
        "A diverged run makes its interval rough.": has_diverged,
        "The interval over images is a bootstrap with the trained networks held fixed. It leaves "
        "out seed noise, and decides no verdict.": over_images,
    }
    return Summary(header, rows, [those_that_apply(notes)])


def _cells(difference: Difference | None) -> list[str]:
    if difference is None or difference.interval is None:
        return ["-" if difference is None else f"{difference.mean:+.3f}", *["-"] * 4]
    digits = _digits(difference.interval)
    return [
        f"{difference.mean:+.{digits}f}",
        _interval(difference.interval),
        difference.verdict,
        f"{difference.detectable:.{digits}f}",
        str(difference.seeds_needed or f"over {MOST_SEEDS:,}"),
    ]


def _interval(interval: Interval | None) -> str:
    return " to ".join(f"{end:+.{_digits(interval)}f}" for end in interval) if interval else "-"


def _digits(interval: Interval) -> int:
    """Three decimals, or as many as it takes to show its width and the sign of each end."""
    low, high = interval
    smallest = min(high - low, abs(low), abs(high))
    return next((digits for digits in range(3, 7) if smallest >= 10**-digits or not smallest), 7)
