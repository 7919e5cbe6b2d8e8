"""How `eval` and `score` show an evaluation."""

from typing import Any

from yolojax.cli import console
from yolojax.metrics.scoring import HEADLINE_SCORES, Evaluation


def as_record(evaluation: Evaluation) -> dict[str, Any]:
    return {
        **evaluation.overall,
        "protocol": evaluation.rules.protocol,
        "measure": evaluation.rules.measure,
        "by_threshold": evaluation.by_threshold,
        "by_class": evaluation.by_class,
    }


def show(evaluation: Evaluation, split: str, images: int) -> None:
    names = [name for name in HEADLINE_SCORES if evaluation.overall[name] is not None]
    rows = [
        [label, *(f"{scores[name]:.3f}" for name in names)]
        for label, scores in evaluation.by_class.items()
        if scores["AP"] is not None
    ]
    console.show_table(["Class", *names], rows)
    print(console.format_scores(evaluation.overall))
    print(f"{evaluation.rules} on {split}, {images:,} images")
