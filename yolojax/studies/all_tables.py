"""The tables of a folder's results, as both `run` and `report` show them."""

from collections.abc import Mapping

from yolojax.studies.comparison import Comparison, compare, summarise_comparison
from yolojax.studies.paper_tables import paper_tables, standing
from yolojax.studies.results import Results
from yolojax.studies.statistics import Interval
from yolojax.studies.tables import Summary, reduced_note, summarise


def tables_of(
    results: Results,
    comparison: Comparison | None = None,
    over_images: Mapping[str, Interval] | None = None,
    further: Mapping[str, Summary] | None = None,
) -> dict[str, Summary]:
    """The scores, any paper's layout of them, the comparison if there is one, and any `further`."""
    runs, paper = results.runs, results.paper
    comparison = comparison or compare(runs, results.baseline)
    tables = {"scores": summarise(runs, results.caption, results.tuning)}
    if paper:
        tables |= paper_tables(
            paper, runs, comparison.baseline, results.tuning, tables["scores"].notes
        )
    if comparison.pairs:
        tables["intervals"] = summarise_comparison(comparison, over_images)
    tables |= further or {}
    # Any one table may be copied into a paper by itself.
    if results.is_reduced:
        scale = [reduced_note(paper.table if paper else None)]
        scale += [] if results.tuning else ["The box weights were not tuned at this scale."]
    else:
        scale = [standing(paper, runs)[1]] if paper else []
    return {name: table._replace(notes=[*scale, *table.notes]) for name, table in tables.items()}
