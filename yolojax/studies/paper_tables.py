"""A sweep laid out as the published table that it reproduces."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from yolojax.loss_names import DARKNETS
from yolojax.metrics.scored import read_scored
from yolojax.metrics.scoring import Scores, evaluate
from yolojax.process import usable_cores
from yolojax.studies.paper import BY_GIOU, Paper
from yolojax.studies.sweep_folder import Run, Tuning
from yolojax.studies.tables import (
    Summary,
    box_weight,
    by_variant,
    has_darknets_decoding,
    mean_and_spread,
    mean_of_all,
    seed_count,
    side_by_side,
    those_that_apply,
)


def standing(paper: Paper, runs: Sequence[Run]) -> tuple[bool, str]:
    """Whether it is a reproduction, judged by what the runs recorded; and that in words."""
    own = [r for r in runs if r.variant in paper.protocols and r.folder.record_file.exists()]
    departures = dict.fromkeys(
        name
        for run in own
        for name in paper.departures(run.variant, run.folder.config(), run.folder.record()["data"])
    )
    if departures:
        changed = ", ".join(departures)
        return False, f"Not a reproduction of {paper.table}, since these differ from it: {changed}."
    if not own:
        return False, f"Not a reproduction of {paper.table}: none of its rows has been run."
    added = dict.fromkeys(run.variant for run in runs if run.variant not in paper.protocols)
    others = f" These rows are not the paper's: {'; '.join(added)}." if added else ""
    return True, f"This follows the protocol of {paper.table}.{others}"


def paper_tables(
    paper: Paper, runs: Sequence[Run], baseline: str, tuning: Tuning | None, method: Sequence[str]
) -> dict[str, Summary]:
    """`method` is the notes of the plain table of scores, which hold for these too."""
    variants = by_variant(runs)
    ours = {variant: _by_column(own, paper.columns) for variant, own in variants.items()}
    columns = side_by_side(paper.columns, paper.scores.values())
    rows = [
        [
            *(variant, seed_count(own), _gradient(own), box_weight(own, tuning)),
            *columns.row(
                {column: mean_and_spread(values) for column, values in ours[variant].items()},
                {column: _as_published(v) for column, v in paper.scores.get(variant, {}).items()},
            ),
        ]
        for variant, own in variants.items()
    ]
    notes = {
        "A column marked GIoU matches detections by GIoU.": BY_GIOU in "".join(paper.columns),
        "A published cell is blank where no source confirms it.": paper.scores,
    }
    first = ["Variant", "Seeds", "Gradient", "Box weight"]
    tables = {
        "paper": Summary(
            [*first, *columns.header], rows, [*method, *filter(None, [those_that_apply(notes)])]
        )
    }

    means = {variant: _means(own) for variant, own in ours.items()}
    gains = [
        [name, *columns.row(*(_gains(s, name, baseline) for s in (means, paper.scores)))]
        for name in variants
        if name != baseline
    ]
    if paper.has_gains and gains:
        note = f"Gains over {baseline}, relative to its score. They show nothing of the noise."
        if paper.scores:
            note += " The published ones are worked out from the published scores."
        tables["gains"] = Summary(["Variant", *columns.header], gains, [note])
    return tables


def _by_column(runs: Sequence[Run], columns: Sequence[str]) -> dict[str, list[float | None]]:
    def scores(run: Run) -> Scores:
        if run.result is None:
            return {}
        by_giou = run.result.scores if run.status == "diverged" else {}
        if run.has_detections and BY_GIOU in "".join(columns):
            detections, truths, _ = read_scored(run.folder.scored_file)
            classes, rules = run.folder.record()["data"]["classes"], run.result.rules
            by_giou = evaluate(detections, truths, classes, replace(rules, measure="giou")).overall
        return run.result.scores | {name + BY_GIOU: score for name, score in by_giou.items()}

    with ThreadPoolExecutor(len(usable_cores())) as pool:
        found = list(pool.map(scores, runs))
    return {column: [each.get(column) for each in found] for column in columns}


def _means(by_column: Mapping[str, Sequence[float | None]]) -> dict[str, float]:
    means = {column: mean_of_all(values) for column, values in by_column.items()}
    return {column: mean for column, mean in means.items() if mean is not None}


def _gains(scores: Mapping[str, Mapping[str, float]], name: str, baseline: str) -> dict[str, str]:
    own, base = scores.get(name, {}), scores.get(baseline, {})
    return {column: f"{own[column] / base[column] - 1:+.2%}" for column in own if base.get(column)}


def _as_published(score: float) -> str:
    """With its own digits, and three at least."""
    return f"{score:.4f}".removesuffix("0")


def _gradient(runs: Sequence[Run]) -> str:
    for config in (run.folder.config() for run in runs if run.result):
        if config.loss == "mse":
            return "true, as Darknet's"
        has_darknets_terms = config.loss in DARKNETS
        if has_darknets_decoding(config):
            return "Darknet's" if has_darknets_terms else "Darknet's decoding only"
        return "Darknet's loss only" if has_darknets_terms else "true"
    return "-"
