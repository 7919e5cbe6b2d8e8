"""Named variants, published columns and reduced scale, on runs that only pretend to train."""

from dataclasses import replace

import numpy as np
import pytest
from samples import TINY, pretend_stage, pretend_to_run, tables_in, write_voc

from yolojax.cli import main
from yolojax.config import override
from yolojax.errors import InputError
from yolojax.metrics.scored import Scored, write_scored
from yolojax.metrics.tables import Detections, GroundTruth
from yolojax.recipes import DARKNET, SMALL
from yolojax.studies import Experiment, Paper, Rescored, reduced
from yolojax.studies.experiment_files import load_experiment, shipped_experiments
from yolojax.studies.plan import plan
from yolojax.studies.stages import stages
from yolojax.studies.sweep_folder import SweepFolder
from yolojax.studies.table_formats import as_latex

PAPER = Paper(
    table="table 9",
    data="pets",
    classes=2,
    images=(8, 5),
    columns=["AP", "AP75"],
    scores={"a": {"AP": 0.4}, "b": {"AP": 0.4658}},
    has_gains=True,
)


@pytest.fixture
def experiment(tmp_path):
    data = str(write_voc(tmp_path / "data"))
    return Experiment(
        base=override(TINY, {"data": data, "objective.gradient": "darknet"}),
        variants={
            "a": {"loss": "iou_ddarknet", "objective.box_weight": 1.25},
            "b": {"loss": "giou"},
        },
        rescored={"b again": Rescored("b", {"nms.method": "diou"})},
        seeds=1,
        paper=PAPER,
    )


def test_published_figures_stand_beside_ours_and_an_unconfirmed_cell_is_blank(experiment, tmp_path):
    tables = tables_in(pretend_to_run(experiment, tmp_path, [0.2, 0.25, 0.19]))
    header, rows, notes = tables["paper"]
    assert header[2:] == ["Gradient", "Box weight", "AP", "Published AP", "AP75"]
    assert rows == [
        ["a", "1", "Darknet's", "1.25", "0.200", "0.400", "0.200"],
        ["b", "1", "Darknet's decoding only", "5", "0.250", "0.4658", "0.250"],
        ["b again", "1", "Darknet's decoding only", "5", "0.190", "", "0.190"],
    ]
    assert notes[0] == "This follows the protocol of table 9."
    assert "These differ only in scoring: b; b again." in notes[1]
    assert tables["gains"].rows == [
        ["b", "+25.00%", "+16.45%", "+25.00%"],
        ["b again", "-5.00%", "", "-5.00%"],
    ]
    assert r"$+25.00$\%" in as_latex(tables["gains"])


def test_giou_columns_match_the_stored_detections_by_giou(experiment, tmp_path):
    paper = replace(PAPER, columns=["AP", "AP GIoU"])
    folder = pretend_to_run(replace(experiment, paper=paper), tmp_path, [0.1, "diverged", "failed"])
    zero, no = np.zeros(1, int), np.zeros(1, bool)
    truths = GroundTruth(zero, np.float32([[0, 0, 100, 100]]), zero, no, no, np.float32([1e4]))
    # IoU is 7744 / 12256 = 0.632, and GIoU 0.023 less: three of the ten thresholds.
    found = Detections(zero, np.float32([[12, 12, 112, 112]]), zero, np.ones(1))
    write_scored(folder.runs()[0].folder.scored_file, Scored(found, truths, 5))
    assert [row[-1] for row in tables_in(folder)["paper"].rows] == ["0.300", "0.000", "-"]
    # IoU is 0.566 here and GIoU 0.536: one threshold, where IoU passes two.
    found = found._replace(boxes=np.float32([[15, 15, 115, 115]]))
    write_scored(folder.runs()[0].folder.scored_file, Scored(found, truths, 5))
    assert tables_in(folder)["paper"].rows[0][-1] == "0.100"


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"steps": 7, "seed": 4}, "steps"),
        ({"objective.gradient": "true"}, "objective.gradient"),
        ({"train_split": "val", "eval_split": "train"}, "data, train_split, eval_split"),
    ],
)
def test_every_table_of_a_changed_protocol_says_what_differs(experiment, changes, named, tmp_path):
    tables = tables_in(pretend_to_run(experiment.overridden(changes), tmp_path, [0.2] * 3))
    assert {table.notes[0] for table in tables.values()} == {
        f"Not a reproduction of table 9, since these differ from it: {named}."
    }


def test_another_loss_joins_a_papers_table_on_its_terms(experiment, tmp_path):
    pretend_to_run(experiment, tmp_path, [0.2] * 3)
    folder = pretend_to_run(experiment.with_losses(["a", "siou"]), tmp_path, [0.2, 0.3])
    _, rows, notes = tables_in(folder)["paper"]
    assert [row[0] for row in rows] == ["a", "b", "b again", "siou"]
    assert rows[-1][2:6] == ["Darknet's decoding only", "5", "0.300", ""]
    assert notes[0].endswith("protocol of table 9. These rows are not the paper's: siou.")
    with pytest.raises(InputError, match="steps"):
        pretend_to_run(experiment.with_losses(["eiou"]).overridden({"steps": 7}), tmp_path, [0.1])


def test_tuning_replaces_published_weights_and_a_rescored_row_follows_its_source(
    experiment, tmp_path
):
    tuned = replace(experiment, weights=[1, 2])
    with pytest.raises(InputError, match="'a' sets objective"):
        next(stages(replace(tuned, paper=None), SweepFolder(tmp_path / "sweep")))
    to_come = stages(tuned, SweepFolder(tmp_path / "sweep"))
    pretend_stage(next(to_come), [0.3, 0.1, 0.1, 0.3])
    reported = next(to_come)
    rows = tables_in(pretend_stage(reported, [0.2] * 3))["paper"].rows
    assert [row[3] for row in rows] == ["1 (edge)", "2 (edge)", "2 (edge)"]
    assert [(r.config.objective.box_weight, r.weights_of) for r in reported.planned] == [
        (1, None),
        (2, None),
        (2, "b/seed-0"),
    ]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda e: e.overridden({"objective.box_weight": 2}), "'a' sets objective.box_weight"),
        (lambda e: e.overridden({"nms.method": "soft"}), "'b again' sets nms.method"),
        (lambda e: replace(e, axes={"loss": ["iou"]}), "which the sweep varies"),
        (lambda e: replace(e, rescored={"c": Rescored("z", {})}).rows(), "'z', which is no"),
        (lambda e: replace(e, rescored={"a": Rescored("b", {})}).rows(), "comes up twice"),
        (lambda e: replace(e, paper=replace(PAPER, scores={"z": {}})), "row 'z' is no variant"),
        (lambda e: replace(PAPER, scores={"a": {"AP": 46.57}}), "must be fractions"),
        (lambda e: replace(PAPER, columns=["AP", "mAP"]), "no column 'mAP'"),
        (lambda e: plan(load_experiment("giou_voc")), "needs a VOCdevkit"),
    ],
)
def test_what_would_mislabel_a_row_is_refused(experiment, change, complaint):
    with pytest.raises(InputError, match=complaint):
        change(experiment)


def test_a_reduced_table_says_so_and_shows_no_published_figure(experiment, tmp_path):
    small = reduced(experiment).overridden({"data": experiment.base.data})
    tables = tables_in(pretend_to_run(small, tmp_path, [0.2] * 3))
    assert {table.notes[0] for table in tables.values()} == {
        "Reduced scale: this is not a reproduction of table 9."
    }
    assert "Published" not in str(tables)
    assert "not tuned" in tables["paper"].notes[1]


def test_reducing_never_enlarges_the_quick_network():
    experiment = load_experiment("box_losses")
    assert reduced(experiment).base == experiment.base


def test_reducing_keeps_what_the_rows_compare_and_shrinks_pixels_alike():
    rows = reduced(load_experiment("diou_voc")).rows()
    assert [(c.objective.box_weight, c.nms.method) for _, c, _ in rows[-2:]] == [
        (0.5, "greedy"),
        (0.5, "diou"),
    ]
    kept = {(c.objective.gradient, c.protocol, c.augment.geometry, c.model) for _, c, _ in rows}
    assert kept == {("darknet", "voc12", "crop", SMALL.model)}
    assert rows[0].config.anchors[-1] == pytest.approx(np.array([373, 326]) * 160 / 416, abs=0.05)
    sizes = plan(replace(reduced(load_experiment("yolov3_coco")), seeds=1))
    assert [(run.config.size, run.weights_of) for run in sizes] == [
        (128, None),
        (160, "mse,size=128/seed-0"),
        (224, "mse,size=128/seed-0"),
    ]


def test_a_dry_run_states_the_papers_cost_without_its_data(capsys, tmp_path):
    assert main(["run", "diou_voc", "--dry-run", "--seeds", "1", "--out", str(tmp_path)]) == 0
    *runs, total = capsys.readouterr().out.splitlines()
    assert runs[-1].endswith("seed 0: the weights of ciou_ddarknet, to score")
    # Darknet counts 65.43 billion for VOC's network at 416 px; training takes three passes.
    areas = np.arange(320, 609, 32) ** 2 / 416**2
    operations = 4 * 64 * 3 * 65.43e9 * (49_800 * areas.mean() + 200 * areas.max())
    assert total == f"Training: 12,800,000 images and about {operations:.2g} FLOPs"


def test_a_row_cannot_borrow_what_another_rows_name_stands_for(experiment, tmp_path):
    alone = experiment.with_losses(["siou"])
    pretend_to_run(alone.overridden({"nms.method": "soft"}), tmp_path, [0.3])
    with pytest.raises(InputError, match=r"nms.method was soft"):
        pretend_to_run(experiment, tmp_path, [0.2] * 3)

    pretend_to_run(alone.overridden({"objective.box_weight": 3}), tmp_path / "other", [0.3])
    folder = pretend_to_run(experiment.with_losses(["a"]), tmp_path / "other", [0.2])
    assert [row[3] for row in tables_in(folder)["paper"].rows] == ["3", "1.25"]


def test_an_edited_copy_of_a_papers_file_is_held_to_the_papers_protocol(tmp_path):
    text = shipped_experiments()["diou_voc"].read_text(encoding="utf-8")
    (tmp_path / "copy.py").write_text(text.replace('"size": 608', '"size": 416'), encoding="utf-8")
    copy = load_experiment(str(tmp_path / "copy.py"))
    name, config, _ = copy.rows()[0]
    data = {"images": {"07+12": 16_551, "2007/test": 4_952}, "classes": range(20)}
    assert copy.paper.departures(name, config, data) == ["size"]


def test_reducing_renames_a_row_whose_size_or_length_it_changes():
    full = Experiment(
        base=DARKNET,
        variants={"plain": {}, "long": {"steps": 100_000}},
        rescored={"at 320": Rescored("long", {"size": 320})},
        baseline="long",
    )
    small = reduced(full)
    assert [(name, config.steps, config.size) for name, config, _ in small.rows()] == [
        ("plain", 1200, 160),
        (small.baseline, 2400, 160),
        ("at 320, reduced to size=128", 2400, 128),
    ]
    assert small.baseline == "long, reduced to steps=2400"
