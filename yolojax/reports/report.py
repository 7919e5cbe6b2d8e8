"""Gather a folder's tables and figures, and write them in every format."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from yolojax import figures, storage
from yolojax.errors import InputError
from yolojax.metrics.scoring import Evaluation
from yolojax.reports import plots
from yolojax.reports.breakdown import Breakdowns, break_down, intervals_over_images, variant_means
from yolojax.reports.gallery import Strip, draw_gallery
from yolojax.reports.page import render_page
from yolojax.studies.all_tables import tables_of
from yolojax.studies.comparison import Comparison, compare
from yolojax.studies.curves import draw_curves, logs_of
from yolojax.studies.diagnostics import draw_diagnostics
from yolojax.studies.paper_tables import standing
from yolojax.studies.results import Results, as_records
from yolojax.studies.statistics import Interval
from yolojax.studies.sweep_folder import Run
from yolojax.studies.table_formats import as_csv, as_latex, as_markdown
from yolojax.studies.tables import Summary, by_variant

_PLOTS = ("intervals", "curves", "thresholds", "sizes", "classes", "diagnostics")
_TEXTS = ("report.html", "tables.md", "tables.tex", "results.csv", "comparison.csv")
_SIZES = {"APs": "small", "APm": "medium", "APl": "large"}


class Report(NamedTuple):
    results: Results
    comparison: Comparison
    over_images: dict[str, Interval]
    tables: dict[str, Summary]
    plots: dict[str, Figure]
    gallery: list[Strip]
    omissions: list[str]

    @property
    def main_tables(self) -> list[Summary]:
        return [table for name, table in self.tables.items() if name != "classes"]


def make_report(
    results: Results,
    baseline: str | None,
    score: str,
    data: str | None,
    on_progress: Callable[[int], None] = lambda runs: None,
) -> Report:
    runs = results.runs
    comparison = compare(runs, baseline or results.baseline, score)
    breakdowns = break_down(runs, score, on_progress)
    over_images = intervals_over_images(comparison, breakdowns)
    logs, omissions = logs_of(runs), []
    by_class: dict[str, Summary] = {}
    drawn = {"curves": draw_curves(logs), "diagnostics": draw_diagnostics(logs)}
    if comparison.pairs:
        drawn["intervals"] = plots.draw_intervals(comparison, over_images)

    thresholds, sizes, classes = (_means(runs, breakdowns, pick) for pick in _BREAKDOWNS)
    if lacking := [name for name, own in thresholds.items() if not own]:
        omissions.append(
            f"No breakdown for {'; '.join(lacking)}: all its runs diverged, or some have not "
            "ended or stored no detections."
        )
    if len(lacking) < len(thresholds):
        # A figure has no caption to say that the protocols differ.
        paper = results.paper
        drawn["thresholds"] = plots.draw_thresholds(
            thresholds,
            _paired_gaps(comparison, breakdowns),
            paper.by_threshold if paper and standing(paper, runs)[0] else {},
        )
        drawn["classes"], by_class["classes"] = plots.draw_groups(classes), _by_class(classes)
    if any(sizes.values()):
        drawn["sizes"] = plots.draw_groups(sizes)
    try:
        gallery = draw_gallery(runs, data)
    except InputError as error:
        if data:
            raise
        gallery = []
        omissions.append(f"No detections are drawn. {error} If the data has moved, give --data.")
    tables = tables_of(results, comparison, over_images, by_class)
    return Report(results, comparison, over_images, tables, drawn, gallery, omissions)


_Pick = Callable[[Evaluation], dict[str, float | None]]
_BREAKDOWNS: tuple[_Pick, ...] = (
    lambda each: each.by_threshold,
    lambda each: {size: each.overall.get(name) for name, size in _SIZES.items()},
    lambda each: {name: scores["AP"] for name, scores in each.by_class.items()},
)


def _means(runs: Sequence[Run], breakdowns: Breakdowns, pick: _Pick) -> plots.ByVariant:
    return {name: variant_means(own, breakdowns, pick) for name, own in by_variant(runs).items()}


def _paired_gaps(comparison: Comparison, breakdowns: Breakdowns) -> plots.ByVariant:
    """By threshold, from the same pairs of runs as the table's gaps."""
    found = {}
    for name in comparison.differences:
        sides = zip(*comparison.pairs[name], strict=True)
        own, base = (variant_means(side, breakdowns, _BREAKDOWNS[0]) for side in sides)
        found[name] = {key: own[key] - base[key] for key in own if key in base}
    return found


def _by_class(means: plots.ByVariant) -> Summary:
    classes = dict.fromkeys(name for own in means.values() for name in own)
    rows = [
        [name, *(f"{own[name]:.3f}" if name in own else "-" for own in means.values())]
        for name in classes
    ]
    return Summary(["Class", *means], rows, ["Each class's AP, as the mean over seeds."])


class ReportFolder:
    """A later report replaces an earlier one."""

    def __init__(self, path: Path) -> None:
        self.path, self.record_file = path, path / "report.json"
        self._files = [path / name for name in (*_TEXTS, *(f"{each}.pdf" for each in _PLOTS))]
        storage.require_replaceable(self.record_file, self._files)

    def write(self, report: Report) -> None:
        results, comparison, tables = report.results, report.comparison, report.tables
        gaps = comparison_records(comparison, report.over_images)
        texts = [
            render_page(results.name, tables, report.plots, report.gallery, report.omissions),
            "\n".join(map(as_markdown, tables.values())),
            "\n".join(map(as_latex, tables.values())),
            as_csv(as_records(results.runs)),
            as_csv(gaps) if gaps else None,
        ]
        with storage.exclusive(self.path):
            storage.write_record(self.record_file, {"comparison": gaps})
            for earlier in self._files:
                earlier.unlink(missing_ok=True)
            for name, text in zip(_TEXTS, texts, strict=True):
                if text:
                    storage.write_text(self.path / name, text)
            for name, figure in report.plots.items():
                figures.save(figure, self.path / f"{name}.pdf")


def comparison_records(
    comparison: Comparison, over_images: Mapping[str, Interval]
) -> list[dict[str, Any]]:
    unknown = None, None
    return [
        {
            "variant": name,
            "baseline": comparison.baseline,
            "score": comparison.score,
            "seeds": each.seeds,
            "gap": each.mean,
            **dict(zip(("seeds_low", "seeds_high"), each.interval or unknown, strict=True)),
            "verdict": each.verdict,
            "detectable": each.detectable,
            "seeds_needed": each.seeds_needed,
            **dict(zip(("images_low", "images_high"), over_images.get(name, unknown), strict=True)),
        }
        for name, each in comparison.differences.items()
    ]
