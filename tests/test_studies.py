import csv
import io
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt
from samples import TINY, pretend_to_run, write_voc

from yolojax.config import Config, override
from yolojax.errors import InputError
from yolojax.studies import Experiment, workers
from yolojax.studies.curves import draw_curves
from yolojax.studies.diagnostics import draw_diagnostics
from yolojax.studies.experiment_files import load_experiment
from yolojax.studies.hardware import Machine, Share, share_out
from yolojax.studies.plan import plan
from yolojax.studies.results import as_records
from yolojax.studies.table_formats import as_csv, as_markdown
from yolojax.studies.tables import summarise


@pytest.fixture
def experiment(tmp_path):
    base = override(TINY, {"data": str(write_voc(tmp_path / "data"))})
    return Experiment(base=base, axes={"loss": ["iou", "giou"]}, seeds=3)


def test_the_plan_is_every_combination_under_every_seed(experiment):
    axes = {"loss": ["iou", "mse"], "objective.box_weight": [1, 2.5]}
    reordered = plan(replace(experiment, axes=dict(reversed(axes.items()))))
    planned = plan(replace(experiment, axes=axes, seeds=2).overridden({"seed": 7}))
    assert [(r.config.seed, r.config.loss, r.config.objective.box_weight) for r in planned] == [
        (seed, loss, weight) for seed in (7, 8) for loss in ("iou", "mse") for weight in (1, 2.5)
    ]
    assert {run.variant for run in planned} == {run.variant for run in reordered}
    assert planned[1].variant == "iou, objective.box_weight=2.5"
    assert planned[1].folder == "iou,objective.box_weight=2.5/seed-7"


def test_overriding_a_swept_setting_narrows_its_axis(experiment):
    assert {run.config.loss for run in plan(experiment.overridden({"loss": "mse"}))} == {"mse"}


def test_variants_that_look_alike_get_their_own_folders(experiment, tmp_path):
    paths = [str(write_voc(tmp_path / name)) for name in ("a b", "a_b")]
    folders = [run.folder for run in plan(replace(experiment, axes={"data": paths}, seeds=1))]
    assert len(set(folders)) == 2
    assert [folder.count("/") for folder in folders] == [1, 1]


@pytest.mark.parametrize(
    ("axes", "complaint"),
    [
        ({"loss": "iou"}, "list of values"),
        ({"loss": []}, "list of values"),
        ({"seed": [0, 1]}, "seed cannot be an axis"),
        ({"los": ["iou"]}, "Did you mean 'loss'"),
        ({"objective.box_weight": [1, 1.0]}, "comes up twice"),
    ],
)
def test_a_bad_axis_is_refused(experiment, axes, complaint):
    with pytest.raises(InputError, match=complaint):
        plan(replace(experiment, axes=axes))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("from yolojax.config import Config\nConfig(size=100)", "line 2: Setting size is 100"),
        ("from yolojax.config import Config\nConfig(stepz=1)", "line 2: .*Did you mean 'steps'"),
        ("\n\nundefined", "line 3: NameError"),
        ("\n(", "SyntaxError.*line 2"),
        ("x = 1", "must set `experiment"),
    ],
)
def test_a_broken_experiment_file_is_refused_by_line(tmp_path, text, complaint):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(InputError, match=f"mine.py.*{complaint}"):
        load_experiment(str(tmp_path / "mine.py"))


def test_the_table_has_mean_and_sample_deviation_and_keeps_diverged_runs(experiment, tmp_path):
    runs = pretend_to_run(experiment, tmp_path, [0.4, 0.6, 0.5, "diverged", 0.6, 0.6]).runs()
    _, rows, notes = summarise(runs, "")
    assert [row[:3] for row in rows] == [
        ["iou", "3", "0.500 ± 0.100"],
        ["giou", "3 (1 diverged)", "0.400 ± 0.346"],
    ]
    assert "counts as 0" in notes[0]
    row = list(csv.DictReader(io.StringIO(as_csv(as_records(runs)))))[4]
    assert [row[k] for k in ("variant", "seed", "status", "AP")] == ["giou", "1", "diverged", "0.0"]


def test_a_failed_run_withholds_the_mean_and_one_seed_shows_no_spread(experiment, tmp_path):
    runs = pretend_to_run(replace(experiment, seeds=1), tmp_path, [0.4, "failed"]).runs()
    _, rows, notes = summarise(runs, "")
    assert [row[1:3] for row in rows] == [["1", "0.400"], ["1 (1 failed)", "-"]]
    assert "One seed" in notes[0]


def test_more_variants_join_a_sweep_but_other_settings_do_not(experiment, tmp_path):
    experiment = replace(experiment, seeds=1)
    pretend_to_run(experiment, tmp_path, [0.1, 0.2])
    more = replace(experiment, axes={"loss": ["mse"]})
    with pytest.raises(InputError, match="steps was 6 and is now 7"):
        pretend_to_run(more.overridden({"steps": 7}), tmp_path, [0.3])
    runs = pretend_to_run(more, tmp_path, [0.3]).runs()
    assert {r.variant: r.result.scores["AP"] for r in runs} == {"iou": 0.1, "giou": 0.2, "mse": 0.3}


def test_other_data_does_not_join_a_sweep_whose_axis_is_a_split(experiment, tmp_path):
    experiment = replace(experiment, axes={"loss": ["iou"], "train_split": ["train"]}, seeds=1)
    pretend_to_run(experiment, tmp_path, [0.1])
    other = {"loss": "giou", "data": str(write_voc(tmp_path / "other", val=7))}
    with pytest.raises(InputError, match="images or labels differ"):
        pretend_to_run(experiment.overridden(other), tmp_path, [0.2])


def test_the_table_says_when_the_code_changed_between_runs(experiment, tmp_path):
    experiment = replace(experiment, seeds=1)
    before = summarise(pretend_to_run(experiment, tmp_path, [0.1, 0.2]).runs(), "")
    edited = pretend_to_run(experiment.overridden({"loss": "mse"}), tmp_path, [0.3], source="b")
    assert "same yolojax source" not in before.notes[0]
    assert "same yolojax source" in summarise(edited.runs(), "").notes[0]


def test_users_text_stays_text_in_markdown_and_plots(experiment, tmp_path):
    nasty = r"<b>a|b</b> *c* [d](e) $\frac$"
    runs = pretend_to_run(replace(experiment, seeds=1), tmp_path, [0.1, 0.2]).runs()
    runs = [runs[0]._replace(variant=nasty)]
    page = MarkdownIt().enable("table").render(as_markdown(summarise(runs, nasty)))
    assert page.count(nasty.replace("<", "&lt;").replace(">", "&gt;")) == 2
    for draw in (draw_curves, draw_diagnostics):
        figure = draw({nasty: [[]]})
        figure.savefig(io.BytesIO())  # Read as mathematics, the name would raise here.
        assert [text.get_text() for text in figure.legends[0].get_texts()] == [nasty]


def test_cpu_workers_get_their_own_cores_as_far_as_memory_and_work_go():
    def cores(configs, most=None):
        machine = Machine("cpu", 1, [2, 3, 4, 5], 24 * 10**9)
        return [share.cores for share in share_out(machine, configs, most)]

    assert cores([TINY] * 9) == [[2], [3], [4], [5]]
    assert cores([TINY] * 2) == cores([TINY] * 9, most=2) == [[2, 3], [4, 5]]
    assert cores([Config()] * 9) == [[2, 3, 4, 5]]
    assert cores([TINY] * 3) == [[2], [3], [4]]


def test_an_interrupted_sweeps_runs_get_as_many_cores_as_before(tmp_path):
    experiment = Experiment(base=TINY, axes={"loss": ("iou", "giou")}, seeds=1)
    sweep = pretend_to_run(experiment, tmp_path, [0.1, 0.2])
    assert sweep.cores_when_interrupted() is None
    sweep.runs()[1].folder.result_file.unlink()
    assert sweep.cores_when_interrupted() == 3

    def cores(count, free_bytes):
        machine = Machine("cpu", 1, list(range(count)), free_bytes)
        return [share.cores for share in share_out(machine, [TINY] * 9, None, 3)]

    assert cores(8, 10**12) == [[0, 1, 2], [3, 4, 5]]
    assert cores(8, 10**9) == [[0, 1, 2]]
    assert cores(2, 10**12) == [[0, 1]]


def test_a_worker_that_dies_as_it_starts_fails_only_its_own_run(tmp_path, monkeypatch):
    spawn = workers._Worker._spawn

    def spawn_and_kill(self):
        spawn(self)
        self.process.kill()

    monkeypatch.setattr(workers._Worker, "_spawn", spawn_and_kill)
    planned = plan(Experiment(base=TINY, axes={"loss": ("iou", "giou")}, seeds=1))
    news = list(workers.run_all(planned, tmp_path, [Share([0], 1, {})]))
    assert ["exit code -9" in each.error for each in news] == [True, True]


def test_small_runs_share_a_gpu_as_far_as_its_mode_its_memory_and_the_cores_go(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    roomy = Machine("gpu", 2, list(range(12)), 10**12, 60 * 10**9)

    def gpus(configs, most=None, **changes):
        shares = share_out(roomy._replace(**changes), configs, most)
        return "".join(share.environment["CUDA_VISIBLE_DEVICES"] for share in shares)

    assert (gpus([TINY] * 9), gpus([TINY] * 3), gpus([TINY] * 9, 2)) == ("010101", "010", "01")
    assert gpus([TINY] * 9, shareable_bytes=5 * 10**9) == "0101"
    assert gpus([TINY] * 9, shareable_bytes=0) == gpus([TINY] * 9, free_bytes=10**9) == "01"
    assert gpus([TINY] * 8 + [Config()]) == "01"
    shares = share_out(roomy, [TINY] * 9, None)
    assert [core for share in shares for core in share.cores] == roomy.cores
    assert {share.environment["XLA_PYTHON_CLIENT_PREALLOCATE"] for share in shares} == {"false"}


def test_gpu_workers_get_their_own_visible_devices_and_a_tpu_has_one_worker(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")

    def shares(platform, runs):
        return share_out(Machine(platform, 4, [0, 1], 10**12), [TINY] * runs, None)

    def visible(runs):
        return [share.environment["CUDA_VISIBLE_DEVICES"] for share in shares("gpu", runs)]

    assert (visible(9), visible(2), visible(1)) == (list("4567"), ["4,5", "6,7"], ["4,5,6,7"])
    assert [share.devices for share in shares("tpu", 9)] == [4]
