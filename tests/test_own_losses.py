"""A user's loss: its name, its fingerprint, and its way through training and sweeps."""

import csv
import io
import pickle
import sys
import threading
from functools import partial
from types import ModuleType

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from samples import TINY, pretend_to_run, write_voc

from yolojax.boxes import giou_loss, iou_loss, mpdiou_loss
from yolojax.config import from_dict, override, to_dict
from yolojax.detection.box_terms import box_term
from yolojax.errors import InputError
from yolojax.inference import load
from yolojax.loss_names import parse_loss
from yolojax.losses.own import usable_loss
from yolojax.studies import Experiment, run_experiment
from yolojax.studies.parcels import pack
from yolojax.studies.plan import plan
from yolojax.studies.results import load_results
from yolojax.studies.sweep import run_sweep
from yolojax.studies.sweep_folder import SweepFolder
from yolojax.studies.table_formats import as_csv
from yolojax.training.loop import train
from yolojax.training.run_folder import RunFolder

LOSS = """
from helper import bend
from yolojax.boxes import iou_loss

def loss(pred, target, power=2):
    return bend(iou_loss(pred, target)) ** power
"""
HELPER = """
import jax
import numpy as np

TABLE = np.linspace(0, 1, 5000, dtype="f")

@jax.custom_jvp
def double(x):
    return 2 * x

double.defjvp(lambda x, t: (double(*x), 2 * t[0] * slope(*x)))

SLOPES = np.ones(5000, "f")
slope = jax.jit(lambda x: jax.numpy.asarray(SLOPES)[(x * 100).astype(int)])

@jax.jit
def bend(x):
    return double(x) + x * jax.numpy.asarray(TABLE)[(x * 100).astype(int)]
"""


def write_loss(folder, loss=LOSS, helper=HELPER):
    folder.mkdir(exist_ok=True)
    (folder / "mine.py").write_text(loss)
    (folder / "helper.py").write_text(helper)
    return f"{folder}/mine.py:loss"


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return override(TINY, {"data": str(write_voc(tmp_path_factory.mktemp("data")))})


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("def loss", "# A comment.\nOTHER = 1\ndef loss", True),
        ("bend", "curve", True),
        ("power=2", "power=3", False),
        ("return 2 * x", "return 2.0000002 * x", False),
        ("2 * t[0]", "3 * t[0]", False),
        ("@jax.custom_jvp", "TABLE[2500] = 0\n@jax.custom_jvp", False),
        ("slope = ", "SLOPES[2500] = 0\nslope = ", False),
        ("double(x) + x", "double(x) + jax.lax.stop_gradient(x)", False),
    ],
)
def test_the_fingerprint_follows_what_is_computed_and_nothing_else(tmp_path, old, new, is_same):
    before = usable_loss(write_loss(tmp_path / "a")).fingerprint
    edited = [text.replace(old, new) for text in (LOSS, HELPER)]
    assert edited != [LOSS, HELPER]
    after = {usable_loss(write_loss(tmp_path / name, *edited)).fingerprint for name in "ab"}
    assert (len(after), before in after, "helper" in sys.modules) == (1, is_same, False)


def test_the_helper_beside_the_file_wins_over_one_that_was_imported(tmp_path, monkeypatch):
    wanted = usable_loss(name := write_loss(tmp_path)).fingerprint
    other = ModuleType("helper")
    other.__file__, other.bend = "/elsewhere/helper.py", abs
    monkeypatch.setitem(sys.modules, "helper", other)
    assert (usable_loss(name).fingerprint, sys.modules["helper"]) == (wanted, other)


def test_what_yolojax_supplies_never_overrides_the_users_choice_silently():
    def wise(pred, target, mean_iou_loss, update_rate=0.5):
        return iou_loss(pred, target) + update_rate

    for loss, rate in ((wise, 0.5), (partial(wise, update_rate=np.float64(0.25)), 0.25)):
        loaded, box = usable_loss(loss), jnp.array([0.0, 0, 1, 1])
        assert (loaded.update_rate, loaded.call(box, box, None, 1)) == (rate, rate)
    with pytest.raises(InputError, match="binds image_size"):
        usable_loss(partial(mpdiou_loss, image_size=(20, 20)))


def test_a_custom_gradient_reaches_a_worker_and_what_cannot_is_refused_at_once():
    loss = jax.custom_vjp(lambda pred, target: ((pred - target) ** 2).sum(-1))
    loss.defvjp(lambda *pair: (loss(*pair), pair), lambda pair, g: (pair[0] * g[..., None], None))
    sent = pickle.loads(pack(override(TINY, {"loss": loss}))).loss
    assert usable_loss(sent).fingerprint == usable_loss(loss).fingerprint
    lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be sent to a worker"):
        pack(override(TINY, {"loss": lambda pred, target: lock}))


@pytest.mark.parametrize("wrap", [jax.jit, jax.checkpoint])
def test_a_function_is_traced_again_after_its_helper_is_redefined(wrap):
    helpers = [iou_loss]
    loss = wrap(lambda pred, target: helpers[0](pred, target))
    before = usable_loss(loss)
    assert jax.tree.structure(box_term(usable_loss(loss))) == jax.tree.structure(box_term(before))
    helpers[0] = giou_loss
    after = usable_loss(loss)
    assert after.fingerprint != before.fingerprint
    assert jax.tree.structure(box_term(after)) != jax.tree.structure(box_term(before))


def ciou(pred, target, weight=1):
    return weight * giou_loss(pred, target)


@pytest.mark.parametrize(
    ("loss", "title"),
    [
        ("./losses/mine.py:f(b='x, y', a=2)", "losses/mine.py:f(a=2, b='x, y')"),
        ("/home/someone/mine.py:f", "mine.py:f"),
        (giou_loss, "giou_loss"),
        (ciou, "python:ciou"),
        (partial(ciou, weight=0.5), "python:ciou(weight=0.5)"),
    ],
)
def test_a_loss_keeps_its_title_when_stored_and_never_passes_for_a_shipped_one(loss, title):
    config = override(override(TINY, {"loss": loss}), {"seed": 1})
    assert callable(config.loss) == callable(loss)
    assert (
        parse_loss(config.loss).title == parse_loss(from_dict(to_dict(config)).loss).title == title
    )


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("def loss(pred): pass", r"must take \(pred, target\)"),
        ("\nimport nothing_of_the_kind", "mine.py, line 2: ModuleNotFoundError"),
        ("def loss(*boxes, **options): pass", "needs functools.wraps"),
        ("import jax\njax.config.update('jax_enable_x64', True)", "sets jax_enable_x64"),
        ("def loss(pred, target): import helper", "Import it at the top"),
        ("raise SystemExit(0)", "line 1: SystemExit"),
        ("def loss(pred, target, power): pass", "missing 1 required .* 'power'"),
        ("def loss(pred, target): return ((pred - target) ** 2).mean()", "wrong shape"),
    ],
)
def test_an_unusable_loss_is_refused_before_any_training(config, tmp_path, text, complaint):
    with pytest.raises(InputError, match=complaint):
        train(override(config, {"loss": write_loss(tmp_path, text)}), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_run_is_never_continued_under_an_edited_loss_and_opens_without_it(config, tmp_path):
    config, run = override(config, {"loss": write_loss(tmp_path / "a")}), tmp_path / "run"
    result = train(config, run, devices=jax.devices()[:1])
    assert result.status == "finished"
    assert train(override(config, {"loss": write_loss(tmp_path / "moved")}), run) == result
    write_loss(tmp_path / "a", helper=HELPER.replace("2 *", "3 *"))
    with pytest.raises(InputError, match=r"the loss .*mine\.py:loss has changed"):
        train(config, run)
    (tmp_path / "a/mine.py").write_text("raise RuntimeError")
    assert load(run).classes == ("cat", "dog")


@pytest.mark.parametrize(
    ("options", "weight"), [("", 1), ("", 2), ("(power=3)", 1)], ids=["same", "weight", "option"]
)
def test_an_edited_loss_joins_no_sweep_of_its_old_self(config, tmp_path, options, weight):
    def sweep(name, weight):
        axes = {"loss": [name], "objective.box_weight": [weight]}
        return pretend_to_run(Experiment(base=config, axes=axes, seeds=1), tmp_path, [0.1])

    name = write_loss(tmp_path)
    sweep(name, 1)
    write_loss(tmp_path, helper=HELPER.replace("2 *", "3 *"))
    with pytest.raises(InputError, match="has changed since"):
        sweep(name + options, weight)
    write_loss(tmp_path)
    assert len(sweep(name + options, weight).runs()) == 1 + (bool(options) or weight == 2)


def test_a_files_name_is_no_formula_in_a_spreadsheet(config, tmp_path):
    write_loss(tmp_path)
    name = f"{(tmp_path / 'mine.py').rename(tmp_path / '=1+1.py')}:loss"
    experiment = Experiment(base=override(config, {"loss": name}), seeds=1)
    (row,) = csv.DictReader(
        io.StringIO(as_csv(load_results(pretend_to_run(experiment, tmp_path, [0.1]).path)))
    )
    assert row["variant"] == "'=1+1.py:loss"


@pytest.mark.slow
def test_a_function_from_a_notebook_trains_in_a_sweep_like_the_loss_that_it_wraps(config, tmp_path):
    def wrapped(pred, target, *, image_size):
        return giou_loss(pred, target) * image_size[0] / 32

    experiment = Experiment(base=config, axes={"loss": ["giou", wrapped]}, seeds=1)
    _, own = run_experiment(experiment, tmp_path, workers=2)
    assert (own["variant"], own["status"]) == ("wrapped", "finished")
    first = [run.folder.metrics()[0]["box"] for run in SweepFolder(tmp_path).runs()]
    assert first[0] == pytest.approx(first[1], rel=1e-3)


def test_an_edit_during_a_sweep_fails_the_runs_that_remain(config, tmp_path):
    experiment = Experiment(base=override(config, {"loss": write_loss(tmp_path)}), seeds=1)
    planned, folder, news = plan(experiment), SweepFolder(tmp_path / "sweep"), []
    write_loss(tmp_path, LOSS.replace("=2", "=3"))
    run_sweep(experiment, planned, folder, 1, news.append)
    assert (folder.runs()[0].status, "since the sweep began" in news[-1].error) == ("failed", True)


def test_the_running_mean_is_checkpointed_and_alike_on_any_devices(config, tmp_path):
    def seen_mean(pred, target, *, mean_iou_loss):
        return iou_loss(pred, target) + 1000 * jnp.asarray(mean_iou_loss)

    changes = {"runtime.checkpoint_seconds": 0, "runtime.log_every": 1, "steps": 3}
    changes |= {"loss": partial(seen_mean, update_rate=0.25), "optimizer.learning_rate": 1e-9}
    config, folder = override(config, changes), RunFolder(tmp_path)

    def interrupt(step, line):
        if line and step == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(config, tmp_path, devices=jax.devices()[:4], on_progress=interrupt)
    train(config, tmp_path, devices=jax.devices()[:1])
    assert [launch["from_step"] for launch in folder.record()["launches"]] == [0, 1]
    mean = 1.0
    for line in folder.metrics():
        mean += 0.25 * (1 - line["positive_iou"] - mean)
        each = line["box"] * config.batch_size / line["positives"]
        assert np.isclose(each, 1 - line["positive_iou"] + 1000 * mean, rtol=1e-5)
