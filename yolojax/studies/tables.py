"""A sweep's variants as means with their spread."""

import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from yolojax.config import Config
from yolojax.data.sources import HELD_OUT
from yolojax.metrics.scoring import HEADLINE_SCORES
from yolojax.studies.sweep_folder import Run, Tuning


class Summary(NamedTuple):
    """A table of plain text, for any format to escape and lay out."""

    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def by_variant(runs: Sequence[Run]) -> dict[str, list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(run.variant, []).append(run)
    return groups


def summarise(runs: Sequence[Run], caption: str, tuning: Tuning | None = None) -> Summary:
    header, notes = ["Variant", "Seeds", *HEADLINE_SCORES], _notes(runs, caption)
    variants = by_variant(runs)
    rows = [
        [variant, _count(own), *(_mean_and_spread(own, name) for name in HEADLINE_SCORES)]
        for variant, own in variants.items()
    ]
    if tuning:
        header.append("Box weight")
        rows = [[*row, _chosen(variants[row[0]], tuning)] for row in rows]
        grid = ", ".join(f"{each:g}" for each in tuning.weights)
        notes[0] += (
            f" Each weight is the best of {grid} on images held out of the training split. "
            "At the grid's edge, a better one may lie beyond."
        )
        if tuning.undecided:
            notes[0] += " Undecided means that all scored the same."
    return Summary(header, rows, notes)


def _chosen(runs: Sequence[Run], tuning: Tuning) -> str:
    for weight in (run.folder.config().objective.box_weight for run in runs if run.result):
        if runs[0].variant in tuning.undecided:
            return f"{weight:g} (undecided)"
        return f"{weight:g}{' (edge)' * (weight in (tuning.weights[0], tuning.weights[-1]))}"
    return "-"


def _has_darknets_decoding(config: Config) -> bool:
    return config.objective.gradient == "darknet" and config.loss != "mse"  # That decodes no box.


def _count(runs: Sequence[Run]) -> str:
    trouble = Counter(run.status for run in runs if run.status != "finished")
    detail = ", ".join(f"{count} {status}" for status, count in trouble.items())
    return f"{len(runs)} ({detail})" if detail else str(len(runs))


def _mean_and_spread(runs: Sequence[Run], name: str) -> str:
    values = [score for run in runs if (score := run.score(name)) is not None]
    if len(values) < len(runs):
        return "-"  # A mean of the survivors alone would flatter the variant.
    spread = f" ± {statistics.stdev(values):.3f}" if len(values) > 1 else ""
    return f"{statistics.mean(values):.3f}{spread}"


def _notes(runs: Sequence[Run], caption: str) -> list[str]:
    ended = [(run.folder.config(), run.result) for run in runs if run.result]
    splits = ", ".join(sorted({config.eval_split for config, _ in ended}))
    rules = " or ".join(sorted({str(result.rules) for _, result in ended}))
    records = [run.folder.record() for run in runs if run.result]
    data_notes = (note for record in records for note in record["data"]["notes"])
    seeds = {tuple(run.seed for run in own) for own in by_variant(runs).values()}
    truncated = sum(result.truncated_images > 0 for _, result in ended)
    launches = [launch for record in records for launch in record["launches"]]
    software = {(each["source_sha256"], each["libraries"]["jax"]) for each in launches}
    darknets = dict.fromkeys(
        run.variant for run in runs if run.result and _has_darknets_decoding(run.folder.config())
    )
    whose = "every row" if len(darknets) == len(by_variant(runs)) else "; ".join(darknets)
    notes = {
        f"{rules} on {splits}, at the last step.": ended,
        "That split was held out of the training images.": any(HELD_OUT in n for n in data_notes),
        f"Boxes were decoded with Darknet's gradient, not the true one, in {whose}.": darknets,
        "Mean ± sample standard deviation over seeds.": max(map(len, seeds)) > 1,
        "One seed shows no spread, so differences may be noise.": min(map(len, seeds)) == 1,
        "The variants do not all have the same seeds.": len(seeds) > 1,
        "The runs did not all use the same yolojax source and JAX version.": len(software) > 1,
        "A diverged run counts as 0.": any(run.status == "diverged" for run in runs),
        "A variant has no mean until all its runs have ended.": len(ended) < len(runs),
        f"In {truncated} of the runs, some images reached nms.max_detections.": truncated,
    }
    method = " ".join(note for note, applies in notes.items() if applies)
    return [method, caption] if caption else [method]
