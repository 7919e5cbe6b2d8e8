"""Each variant against a baseline, seed by seed."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from yolojax.studies.statistics import LEVEL, MOST_SEEDS, Difference, Interval, paired_difference
from yolojax.studies.sweep_folder import Run, choose_baseline
from yolojax.studies.tables import Summary, by_variant

Pairs = list[tuple[Run, Run]]
"""A variant's runs, each with the baseline's of the same seed."""


class Comparison(NamedTuple):
    baseline: str
    score: str
    pairs: dict[str, Pairs]
    """Of every other variant; none while either side has a run that has not ended."""
    differences: dict[str, Difference]


def compare(runs: Sequence[Run], baseline: str | None, score: str = "AP") -> Comparison:
    variants = by_variant(runs)
    baseline = choose_baseline(baseline, list(variants))
    base = {run.seed: run for run in variants.pop(baseline)}
    pairs: dict[str, Pairs] = {}
    differences = {}
    for name, own in variants.items():
        has_ended = all(run.score(score) is not None for run in (*own, *base.values()))
        pairs[name] = [(run, base[run.seed]) for run in own if has_ended and run.seed in base]
        if pairs[name]:
            scores = np.array([[run.score(score) for run in pair] for pair in pairs[name]])
            differences[name] = paired_difference(scores[:, 0] - scores[:, 1], len(variants))
    return Comparison(baseline, score, pairs, differences)


def summarise_comparison(
    comparison: Comparison, over_images: Mapping[str, Interval] | None = None
) -> Summary:
    """`over_images` adds a column of bootstrap intervals."""
    baseline, score, pairs, differences = comparison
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

    counts = {each.seeds for each in differences.values()}
    has_diverged = any(run.status == "diverged" for own in pairs.values() for p in own for run in p)
    notes = {
        f"Each gap is the mean difference from {baseline}, over the seeds that both have.": True,
        f"The intervals are corrected for {len(pairs)} comparisons.": len(pairs) > 1,
        "Detectable is the smallest true gap that these seeds would resolve four times in five, "
        "and Seeds needed is how many it would take for the gap shown.": max(counts, default=0) > 1,
        "One seed gives no interval, and so no verdict.": 1 in counts,
        "A diverged run makes its interval rough.": has_diverged,
        "The interval over images is a bootstrap with the trained networks held fixed. It leaves "
        "out seed noise, and decides no verdict.": over_images,
    }
    return Summary(header, rows, [" ".join(note for note, applies in notes.items() if applies)])


def _cells(difference: Difference | None) -> list[str]:
    if difference is None or difference.interval is None:
        return ["-" if difference is None else f"{difference.mean:+.3f}", *["-"] * 4]
    return [
        f"{difference.mean:+.3f}",
        _interval(difference.interval),
        difference.verdict,
        f"{difference.detectable:.3f}",
        str(difference.seeds_needed or f"over {MOST_SEEDS:,}"),
    ]


def _interval(interval: Interval | None) -> str:
    return f"{interval.low:+.3f} to {interval.high:+.3f}" if interval else "-"
