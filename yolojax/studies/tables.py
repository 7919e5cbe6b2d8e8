"""A sweep's variants as means with their spread."""

import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from yolojax.config import Config
from yolojax.data.sources import HELD_OUT
from yolojax.metrics.scoring import HEADLINE_SCORES
from yolojax.studies.sweep_folder import Run, Tuning
from yolojax.training.kinship import weights_key


class Summary(NamedTuple):
    """A table of plain text, for any format to escape and lay out."""

    header: list[str]
    rows: list[list[str]]
    notes: list[str]


class Columns(NamedTuple):
    """Ours, each followed by the published one if that has any cell."""

    pairs: list[tuple[str, bool]]

    @property
    def header(self) -> list[str]:
        return [f"Published {name}" if is_theirs else name for name, is_theirs in self.pairs]

    def row(self, ours: Mapping[str, str], published: Mapping[str, str]) -> list[str]:
        return [published.get(n, "") if theirs else ours.get(n, "-") for n, theirs in self.pairs]


def side_by_side(names: Sequence[str], published: Iterable[Mapping[str, float]]) -> Columns:
    known = {name for row in published for name in row}
    return Columns(
        [(n, theirs) for n in names for theirs in (False, True) if n in known or not theirs]
    )


def by_variant(runs: Sequence[Run]) -> dict[str, list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(run.variant, []).append(run)
    return groups


def summarise(runs: Sequence[Run], caption: str, tuning: Tuning | None = None) -> Summary:
    header, notes = ["Variant", "Seeds", *HEADLINE_SCORES], _notes(runs, caption)
    variants = by_variant(runs)
    rows = [
        [
            variant,
            seed_count(own),
            *(mean_and_spread([run.score(name) for run in own]) for name in HEADLINE_SCORES),
        ]
        for variant, own in variants.items()
    ]
    if tuning:
        header.append("Box weight")
        rows = [[*row, box_weight(variants[row[0]], tuning)] for row in rows]
        grid = ", ".join(f"{each:g}" for each in tuning.weights)
        notes[0] += (
            f" Each weight is the best of {grid} on images held out of the training split. "
            "At the grid's edge, a better one may lie beyond."
        )
        if tuning.undecided:
            notes[0] += " Undecided means that all scored the same."
    return Summary(header, rows, notes)


def box_weight(runs: Sequence[Run], tuning: Tuning | None) -> str:
    for weight in (run.folder.config().objective.box_weight for run in runs if run.result):
        if tuning is None:
            return f"{weight:g}"
        if runs[0].variant in tuning.undecided:
            return f"{weight:g} (undecided)"
        return f"{weight:g}{' (edge)' * (weight in (tuning.weights[0], tuning.weights[-1]))}"
    return "-"


def has_darknets_decoding(config: Config) -> bool:
    return config.objective.gradient == "darknet" and config.loss != "mse"  # That decodes no box.


def seed_count(runs: Sequence[Run]) -> str:
    trouble = Counter(run.status for run in runs if run.status != "finished")
    detail = ", ".join(f"{count} {status}" for status, count in trouble.items())
    return f"{len(runs)} ({detail})" if detail else str(len(runs))


def mean_of_all(values: Sequence[float | None]) -> float | None:
    """None if any is. A mean of the survivors alone would flatter the variant."""
    known = [value for value in values if value is not None]
    return statistics.mean(known) if len(known) == len(values) else None


def mean_and_spread(values: Sequence[float | None]) -> str:
    if (mean := mean_of_all(values)) is None:
        return "-"
    spread = f" ± {np.std(np.array(values), ddof=1):.3f}" if len(values) > 1 else ""
    return f"{mean:.3f}{spread}"


def those_that_apply(notes: Mapping[str, object]) -> str:
    return " ".join(note for note, applies in notes.items() if applies)


def reduced_note(table: str | None) -> str:
    original = f"a reproduction of {table}" if table else "the experiment as it is written"
    return f"Reduced scale: this is not {original}."


def _rescorings(runs: Sequence[Run]) -> list[str]:
    alike: dict[str, list[str]] = {}
    for run in (run for run in runs if run.result):
        folder = run.folder
        key = weights_key(folder.config(), folder.fingerprint(), folder.record()["files"])
        alike.setdefault(key, []).append(run.variant)
    groups = (names for names in alike.values() if len(names) > 1)
    return [f"These differ only in scoring: {'; '.join(names)}." for names in groups]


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
        run.variant for run in runs if run.result and has_darknets_decoding(run.folder.config())
    )
    whose = "every row" if len(darknets) == len(by_variant(runs)) else "; ".join(darknets)
    notes = {
        f"{rules} on {splits}, at the last step.": ended,
        "That split was held out of the training images.": any(HELD_OUT in n for n in data_notes),
        f"Boxes were decoded with Darknet's gradient, not the true one, in {whose}.": darknets,
        **dict.fromkeys(_rescorings(runs), True),
        "Mean ± sample standard deviation over seeds.": max(map(len, seeds)) > 1,
        "One seed shows no spread, so differences may be noise.": min(map(len, seeds)) == 1,
        "The variants do not all have the same seeds.": len(seeds) > 1,
        "The runs did not all use the same yolojax source and JAX version.": len(software) > 1,
        "A diverged run counts as 0.": any(run.status == "diverged" for run in runs),
        "A variant has no mean until all its runs have ended.": len(ended) < len(runs),
        f"In {truncated} of the runs, some images reached nms.max_detections.": truncated,
    }
    method = those_that_apply(notes)
    return [method, caption] if caption else [method]
