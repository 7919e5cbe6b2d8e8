"""`report`, and the comparison that `run` prints."""

import csv
import html
import json
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from samples import TINY, pretend_to_run, tables_in, write_voc, write_yolo

from yolojax.cli import main
from yolojax.config import override
from yolojax.errors import InputError
from yolojax.metrics.scored import Scored, write_scored
from yolojax.metrics.scoring import Rules, evaluate
from yolojax.metrics.tables import Detections, ground_truth
from yolojax.reports.report import make_report
from yolojax.studies import Experiment, load_results
from yolojax.studies.comparison import compare, summarise_comparison
from yolojax.studies.results import open_results
from yolojax.studies.table_formats import as_latex
from yolojax.studies.tables import Summary

NASTY = r"[<script>alert(1)</script> $\frac$ 5% a_b & {c} #~^|--"


@pytest.fixture
def experiment(tmp_path, pets):
    root = write_yolo(tmp_path / "data", pets)
    (root / "data.yaml").write_text(
        f"train: images/train\nval: images/val\nnames: ['{NASTY}', dog]"
    )
    axes = {"loss": ["iou", "giou", "ciou"]}
    return Experiment(base=override(TINY, {"data": str(root)}), axes=axes, seeds=3, caption=NASTY)


@pytest.fixture
def sweep(experiment, tmp_path, pets):
    """giou's boxes are nearly exact; the other two's are off by pixels."""
    rng, truths, found = np.random.default_rng(0), ground_truth(pets.splits["val"]), []
    for error in (2, 0.2, 2) * 3:
        boxes = truths.boxes + np.tile(rng.normal(0, error, (10, 2)), 2)
        found.append(Detections(truths.image, boxes, truths.labels, rng.uniform(0.4, 1, 10)))
    scores = [evaluate(each, truths, "ab", Rules()).overall["AP"] for each in found]
    folder = pretend_to_run(experiment, tmp_path, scores)
    for run, each in zip(sorted(folder.runs(), key=lambda run: run.seed), found, strict=True):
        write_scored(run.folder.scored_file, Scored(each, truths, 5))
    return folder


def test_runs_are_paired_by_seed_and_a_diverged_one_counts(experiment, tmp_path):
    outcomes = [0.40, 0.41, 0.41, 0.50, 0.511, "diverged", 0.60, 0.609, 0.61]
    folder = pretend_to_run(experiment, tmp_path, outcomes)
    _, rows, notes = tables_in(folder)["intervals"]
    assert rows[0][:4] == ["giou", "+0.010", "+0.006 to +0.014", "better"]
    assert (rows[1][1], rows[1][3], "diverged" in notes[0]) == ("-0.160", "unresolved", True)
    assert summarise_comparison(compare(folder.runs(), "giou")).rows[0][3] == "worse"

    later = replace(experiment, axes={"loss": ["mse", "diou"]}, seeds=1, baseline="giou")
    pretend_to_run(later.overridden({"seed": 1}), tmp_path, [0.9, "failed"])
    assert [row[1:4] for row in tables_in(folder)["intervals"].rows[2:]] == [
        ["+0.389", "-", "-"],
        ["-"] * 3,
    ]
    with pytest.raises(InputError, match="'goiu' is no variant"):
        pretend_to_run(replace(later, baseline="goiu"), tmp_path, [])


def test_only_like_is_compared_with_like_and_small_gaps_keep_their_digits(experiment, tmp_path):
    other = str(write_voc(tmp_path / "other", val=3))
    axes = {"data": [experiment.base.data, other], "protocol": ["coco", "voc07"], "size": [32, 64]}
    outcomes = [score for gap in (3e-4, 3.2e-4, 2.8e-4) for score in (0.5, 0.5 + gap, *[0.9] * 6)]
    _, rows, notes = tables_in(pretend_to_run(replace(experiment, axes=axes), tmp_path, outcomes))[
        "intervals"
    ]
    assert [row[1:4] for row in rows] == [["+0.0003", "+0.0002 to +0.0004", "better"]] + [
        ["-"] * 3
    ] * 6
    assert "other images or rules" in notes[0]


def test_the_threshold_figure_shows_the_tables_gap_when_seeds_differ(sweep, experiment):
    for run in sweep.runs()[4:6]:
        shutil.rmtree(run.folder.path)
    sweep.enrol(replace(experiment, baseline="ciou"), [])
    sweep.enrol(experiment, [])
    report = make_report(open_results(sweep.path), None, "AP", None)
    gap, line = report.comparison.differences["giou"], report.plots["thresholds"].axes[1].lines[1]
    assert (report.comparison.baseline, gap.seeds) == ("ciou", 1)
    assert np.mean(line.get_ydata()) == pytest.approx(gap.mean)


def test_the_report_has_every_format_and_names_stay_text(sweep, capsys):
    assert main(["report", str(sweep.path)]) == 0
    out = sweep.path / "report"
    with (out / "comparison.csv").open(newline="") as file:
        giou, ciou = csv.DictReader(file)
    assert (giou["verdict"], ciou["verdict"]) == ("better", "unresolved")
    assert 0 < float(giou["images_low"]) < float(giou["gap"]) < float(giou["images_high"])
    assert [file.read_bytes()[:4] for file in out.glob("*.pdf")] == [b"%PDF"] * 6

    page = (out / "report.html").read_text(encoding="utf-8")
    assert ("<script" in page, html.unescape(page).count(NASTY)) == (False, 2)
    assert set(re.findall(r'(?:src|href)="(.{11})', page)) == {"data:image/"}
    assert page.count("image/jpeg") == 4 * 3
    by_class = re.findall(r"<td>(\d\.\d+)</td>", page.partition("AP by class")[2])
    scores = np.reshape([each["AP"] for each in load_results(sweep.path)], (3, 3))
    assert np.reshape(by_class, (2, 3)).astype(float).mean(axis=0) == pytest.approx(
        scores.mean(axis=1), abs=1e-3
    )


def test_a_report_needs_no_data_and_replaces_only_its_own_files(sweep, tmp_path, capsys):
    (tmp_path / "data").rename(tmp_path / "moved")
    assert main(["report", str(sweep.path), "--baseline", "ciou", "--score", "AP75"]) == 0
    assert "No detections are drawn" in capsys.readouterr().err
    stored = json.loads((sweep.path / "report/report.json").read_text())["comparison"]
    assert [(each["variant"], each["score"]) for each in stored] == [
        ("iou", "AP75"),
        ("giou", "AP75"),
    ]

    run, moved = sweep.runs()[0].folder, ["--data", str(tmp_path / "moved")]
    assert main(["report", str(run.path), *moved, "--out", str(sweep.path / "report")]) == 0
    assert not (sweep.path / "report/intervals.pdf").exists()
    (tmp_path / "tables.tex").write_text("mine")
    assert main(["report", str(sweep.path), "--out", str(tmp_path)]) == 2
    run.scored_file.write_bytes(run.scored_file.read_bytes()[:-40])
    assert main(["report", str(run.path)]) == 2
    assert "scored.npz is damaged" in capsys.readouterr().err


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs TeX"
)
def test_the_latex_compiles_and_names_stay_text(tmp_path):
    name = r"[*]\input{x} 5% $a$ & #<b>|--"
    rows = [[name, "0.5 ± 0.1", "-0.010 to +0.020"], ["*café 猫 ~^_`\"'", "-", "+0.100"]]
    table = as_latex(Summary(["Variant", "AP", "95%"], rows, [name]))
    variant, gaps = "inner_ciou(ratio=0.7), objective.box_weight=2.5", "-0.010 to +0.020"
    header = [
        "Variant",
        "AP gap",
        "95% over seeds",
        "Verdict",
        "Detectable",
        "Seeds needed",
        "95% over images",
    ]
    for first in ("ciou", variant):
        row = [first, "+0.005", gaps, "unresolved", "0.020", "over 1,000", gaps]
        table += as_latex(Summary(header, [row] * 30, ["A note. " * 50]))
    table += as_latex(
        Summary(["Class", *[variant] * 3], [[f"class{n}x", *["0.500"] * 3] for n in range(80)], [])
    )
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + table
    document += r"\end{document}"
    (tmp_path / "paper.tex").write_text(document, encoding="ascii")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True)
    text = subprocess.check_output(["pdftotext", "-raw", "paper.pdf", "-"], cwd=tmp_path, text=True)
    assert not re.search("Overfull|too large", (tmp_path / "paper.log").read_text(errors="replace"))
    assert len(set(re.findall(r"class\d+x", text))) == 80
    assert ("".join(text.split()).count("".join(name.split())), "U+732B" in text) == (2, True)
