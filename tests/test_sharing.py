"""Runs that share a frozen backbone's maps, or trained weights, end as they would alone."""

import shutil
from contextlib import closing

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import TINY, network, read, untimed_log, write_darknet, write_voc

from yolojax.config import override, settings
from yolojax.errors import InputError
from yolojax.losses.own import usable_loss
from yolojax.metrics.scored import read_scored
from yolojax.models.initial_weights import initial_variables
from yolojax.studies import Experiment, Rescored
from yolojax.studies.cost import cost_of
from yolojax.studies.plan import plan
from yolojax.studies.teams import MOST_TOGETHER, form_teams
from yolojax.training import feed
from yolojax.training.inputs import features_of, forward
from yolojax.training.kinship import input_key, training_key
from yolojax.training.loop import train, turns
from yolojax.training.run import Job
from yolojax.training.run_folder import RunFolder
from yolojax.training.together import take_turns

ONE_DEVICE = jax.devices()[:1]
DIVERGES = {"objective.box_weight": 1e38}


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen")
    write_darknet(folder / "start.weights", network(2, TINY.model))
    return override(
        TINY,
        {
            "data": str(write_voc(folder / "data")),
            "model.pretrained": str(folder / "start.weights"),
            "model.frozen_stages": 5,
            "nms.score_threshold": 0,
            "runtime.evaluations": 2,
            "runtime.checkpoint_seconds": 0,
        },
    )


def together(configs, out, weights_of=None):
    """Each run's error, or None."""
    dataset = read(next(iter(configs.values())).data, "train", "val")
    jobs = {
        name: Job(c, RunFolder(out / name), dataset, usable_loss(c.loss), print, weights_of)
        for name, c in configs.items()
    }
    with closing(feed.Feeds()) as feeds:
        return dict(take_turns({k: turns(job, feeds, None, ONE_DEVICE) for k, job in jobs.items()}))


def outcome(path):
    folder = RunFolder(path)
    lines = untimed_log(folder)
    found = read_scored(folder.scored_file).detections if folder.scored_file.exists() else ()
    return lines, folder.result().scores, folder.result().status, [a.tobytes() for a in found]


@pytest.fixture(scope="module")
def alone(frozen, tmp_path_factory):
    out = tmp_path_factory.mktemp("alone")
    configs = {
        "ciou": frozen,
        "mse": override(frozen, {"loss": "mse", "optimizer.learning_rate": 0.01}),
        "diverges": override(frozen, DIVERGES),
        "other_seed": override(frozen, {"seed": 1}),
    }
    for name, config in configs.items():
        train(config, out / name, devices=ONE_DEVICE)
    return configs, out


def test_a_team_ends_bit_for_bit_as_its_runs_do_alone_and_makes_each_batch_once(
    alone, tmp_path, monkeypatch
):
    configs, out = alone
    made, make = [], feed.TrainingBatches.__call__
    monkeypatch.setattr(
        feed.TrainingBatches,
        "__call__",
        lambda self, step, rows: made.append(step) or make(self, step, rows),
    )
    assert together(configs, tmp_path) == dict.fromkeys(configs)
    assert sorted(made) == sorted([*range(6)] * 2)  # Once for each seed.
    assert [outcome(tmp_path / name) for name in configs] == [outcome(out / n) for n in configs]
    assert len({str(outcome(out / name)) for name in configs}) == 4
    assert RunFolder(out / "diverges").result().status == "diverged"


def test_a_run_rejoins_its_team_from_a_checkpoint_and_a_failure_stops_no_other(alone, tmp_path):
    configs, out = alone
    shutil.copytree(out / "ciou", tmp_path / "ciou")
    (tmp_path / "ciou/result.json").unlink()
    shutil.rmtree(tmp_path / "ciou/checkpoints/6")
    shutil.copytree(out / "mse", tmp_path / "other_seed")
    errors = together(configs, tmp_path)
    assert [name for name, error in errors.items() if error] == ["other_seed"]
    assert RunFolder(tmp_path / "ciou").record()["launches"][-1]["from_step"] == 4
    for name in ("ciou", "mse"):
        assert outcome(tmp_path / name) == outcome(out / name)


def test_a_frozen_backbones_maps_give_what_the_whole_network_does(frozen):
    model = network(2, frozen.model)
    images = np.random.default_rng(0).integers(256, size=(4, 64, 64, 3)).astype(np.uint8)

    @jax.jit
    def both(variables):
        maps = features_of(model, variables, images)
        options = {"train": True, "mutable": "batch_stats"}
        return jax.vmap(
            lambda _: [forward(model, variables, x, **options) for x in (images, maps)],
            axis_name="batch",
        )(np.zeros(1))

    whole, split = both(initial_variables(model, 0))
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-5), whole, split)


def test_a_rescored_run_ends_as_if_it_had_trained_itself(alone, frozen, tmp_path):
    _, out = alone
    config = override(frozen, {"nms.iou_threshold": 0.1, "protocol": "voc07"})
    assert together({"a": config}, tmp_path, RunFolder(out / "ciou")) == {"a": None}
    train(config, tmp_path / "b", devices=ONE_DEVICE)
    (lines, *rescored), (own_lines, *own) = outcome(tmp_path / "a"), outcome(tmp_path / "b")
    assert (lines[-1], rescored) == (own_lines[-1], own)
    assert rescored[-1] != outcome(out / "ciou")[-1]
    assert [line["step"] for line in lines if "AP" in line] == [6]


def test_a_rescored_run_shares_a_divergence_and_never_takes_other_weights(alone, frozen, tmp_path):
    (_, out), config = alone, override(frozen, {"protocol": "voc07"})
    together({"a": override(config, DIVERGES)}, tmp_path, RunFolder(out / "diverges"))
    assert RunFolder(tmp_path / "a").result().status == "diverged"
    assert "seed" in str(together({"b": config}, tmp_path, RunFolder(out / "other_seed"))["b"])
    assert "no result" in str(together({"c": config}, tmp_path, RunFolder(tmp_path / "x"))["c"])
    shutil.copytree(out / "ciou", tmp_path / "cut")
    shutil.rmtree(tmp_path / "cut/checkpoints/6")
    assert "last checkpoint" in str(together({"d": config}, tmp_path, RunFolder(tmp_path / "cut")))


@pytest.mark.parametrize(
    ("changes", "same_inputs", "same_weights"),
    [
        ({"runtime.log_every": 7}, True, True),
        ({"nms.method": "diou", "measure": "giou"}, True, True),
        ({"loss": "iou"}, True, False),
        ({"model.head": "one_scale"}, True, False),
        ({"seed": 1}, False, False),
        ({"size": 64}, False, False),
        ({"augment.flip": 0}, False, False),
        ({"model.dtype": "bfloat16"}, False, False),
        ({"model.batch_norm_group": 2}, False, False),
    ],
)
def test_which_settings_keep_runs_apart(changes, same_inputs, same_weights):
    other = override(TINY, changes)
    assert settings(other) != settings(TINY)
    assert (input_key(other) == input_key(TINY)) == same_inputs
    assert (training_key(other) == training_key(TINY)) == same_weights


def test_a_test_size_is_only_rescored_where_it_has_no_part_in_training():
    def larger(changes):
        rescored = {"large": Rescored("ciou", {"size": 64})}
        return Experiment(base=override(TINY, changes), rescored=rescored).rows()

    assert len(larger({"augment.sizes": (32, 64), "anchors": "yolov3"})) == 2
    for changes in ({"anchors": "yolov3"}, {"augment.sizes": (32, 64), "anchors": "fit"}):
        with pytest.raises(InputError, match="changes the training"):
            larger(changes)


@pytest.mark.parametrize(("seeds", "weights", "workers"), [(1, 1, 2), (1, 9, 2), (3, 2, 16)])
def test_teams_hold_each_run_once_and_keep_the_workers_busy(frozen, seeds, weights, workers):
    axes = {"loss": ["iou", "ciou"], "objective.box_weight": range(1, weights + 1)}
    axes["nms.method"] = ["greedy", "diou"]
    runs = plan(Experiment(base=frozen, axes=axes, seeds=seeds))
    teams = form_teams(runs, workers)
    assert sorted(run.name for team in teams for run in team) == sorted(run.name for run in runs)
    assert len(teams) >= min(workers, len(runs) // 2)
    for team in teams:
        trained = {run.folder for run in team if not run.weights_of}
        assert trained == {run.weights_of for run in team} - {None}
        assert (len({run.config.seed for run in team}), len(trained) <= MOST_TOGETHER) == (1, True)


def test_a_shared_backbone_and_a_rescoring_add_no_cost(frozen):
    def cost(losses, **axes):
        return cost_of(plan(Experiment(base=frozen, axes={"loss": losses, **axes}, seeds=1)))

    one, two, three = (cost(["iou", "giou", "ciou"][:count]) for count in (1, 2, 3))
    assert (one.images, three.images) == (6 * 4, 3 * 6 * 4)
    head = two.operations - one.operations
    assert three.operations - two.operations == pytest.approx(head)
    assert head < one.operations
    assert cost(["iou"], protocol=["coco", "voc07"]) == one


def test_an_image_that_goes_missing_is_named_by_every_run_of_a_team(frozen, tmp_path):
    config = override(frozen, {"data": str(write_voc(tmp_path / "data"))})
    dataset = read(config.data, "train", "val")
    shutil.rmtree(tmp_path / "data/JPEGImages")
    job = Job(config, None, dataset, usable_loss(config.loss), print)
    jobs = (job._replace(folder=RunFolder(tmp_path / name)) for name in "ab")
    with closing(feed.Feeds()) as feeds:
        errors = dict(take_turns({j.folder: turns(j, feeds, None, ONE_DEVICE) for j in jobs}))
    assert ["JPEGImages/train" in str(error) for error in errors.values()] == [True, True]
