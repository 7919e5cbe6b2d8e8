"""Each variant's box weight is chosen from one grid, and never on the reported split."""

import re
from dataclasses import replace

import pytest
from samples import TINY, TINY_FLAGS, launch, pretend_stage, tables_in, write_voc

from yolojax.config import override
from yolojax.errors import InputError
from yolojax.studies import Experiment, load_results
from yolojax.studies.stages import stages
from yolojax.studies.sweep_folder import SweepFolder


@pytest.fixture
def experiment(tmp_path):
    base = override(TINY, {"data": str(write_voc(tmp_path / "data", train=25))})
    return Experiment(
        base=base, axes={"loss": ["iou", "giou"]}, seeds=2, weights=[1, 5, 25], tuning_seeds=2
    )


def tuned(experiment, folder, trials, finals):
    to_come = stages(experiment, folder)
    pretend_stage(next(to_come), trials)
    return [(pretend_stage(stage, finals), stage.planned)[1] for stage in to_come]


def test_each_variant_gets_its_best_mean_and_the_table_marks_an_edge(experiment, tmp_path):
    folder = SweepFolder(tmp_path / "sweep")
    trials = [0.1, 0.3, 0.5, 0.2, 0.1, 0.4, 0.1, 0.3, "diverged", 0.2, 0.1, 0.1]
    assert tuned(experiment, folder, [*trials[:-1], "failed"], None) == []
    (planned,) = tuned(experiment, folder, trials, [0.5] * 4)
    assert [run.config.objective.box_weight for run in planned] == [5, 25, 5, 25]
    assert [row[-1] for row in tables_in(folder)["scores"].rows] == ["5", "25 (edge)"]

    later = replace(experiment, axes={"loss": ["mse"]})
    assert {
        run.config.seed for run in next(stages(later.overridden({"seed": 7}), folder)).planned
    } == {0, 1}
    tuned(later, folder, [0.2] * 6, [0.5] * 2)
    assert [row[-1] for row in tables_in(folder)["scores"].rows] == [
        "5",
        "25 (edge)",
        "1 (undecided)",
    ]
    for other in (
        replace(later, weights=[1, 5]),
        replace(later, tuning_seeds=1),
        later.overridden({"objective.box_weight": 1}),
    ):
        with pytest.raises(InputError, match="Every row must have the same"):
            next(stages(other, folder))


@pytest.mark.parametrize("has_val", [True, False])
def test_trials_never_see_the_reported_images(experiment, tmp_path, has_val):
    if not has_val:
        (tmp_path / "data/ImageSets/Main/val.txt").unlink()
    folder = SweepFolder(tmp_path / "sweep")
    trial = next(stages(experiment, folder)).planned[0].dataset
    final = tuned(experiment, folder, [0.1] * 12, [0.1] * 4)[0][0].dataset
    (fitted, tuning), (train, reported) = (
        [{each.name for each in split} for split in dataset.splits.values()]
        for dataset in (trial, final)
    )
    assert (fitted | tuning, fitted & tuning, train & reported) == (train, set(), set())
    assert (len(tuning), len(reported)) == (5 if has_val else 4, 5)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"weights": [5, 1]}, "rising order"),
        ({"weights": [5]}, "two or more"),
        ({"axes": {"objective.box_weight": [1, 2]}}, "can be an axis"),
        ({"base": override(TINY, {"eval_split": "tuning-holdout"})}, "cannot be the reported one"),
    ],
)
def test_a_grid_that_could_not_be_fair_is_refused(experiment, changes, complaint):
    with pytest.raises(InputError, match=complaint):
        replace(experiment, **changes)


@pytest.mark.slow
def test_run_tunes_and_then_trains(experiment, tmp_path):
    flags = "--data", experiment.base.data, "--out", tmp_path / "out", "--losses", "iou", "giou"
    command = "run", "quickstart", *flags, "--weights", 2, 8, "--workers", 1, *TINY_FLAGS
    assert launch(*command, "--dry-run").stdout.count("to train") == 4
    assert not (tmp_path / "out").exists()
    done = launch(*command)
    assert done.returncode == 0, done.stderr
    assert len(re.findall(r"[28] \((edge|undecided)\)", done.stdout)) == 2
    assert [len(load_results(tmp_path / "out" / part)) for part in ("", "_tuning")] == [2, 4]
    assert launch(*command, "--dry-run").stdout.count("done") == 6
