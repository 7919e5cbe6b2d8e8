import json
import resource
import shutil
import signal
from dataclasses import replace
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from orbax.checkpoint import v1 as ocp
from samples import TINY, network, read, untimed_log, voc_object, voc_xml, write_voc
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from yolojax import interruptions, storage
from yolojax.config import override
from yolojax.detection.box_terms import box_term
from yolojax.errors import InputError
from yolojax.losses.loading import load_loss
from yolojax.models.initial_weights import initial_variables
from yolojax.studies.hardware import Machine, share_out
from yolojax.training import checkpoints
from yolojax.training.accelerators import require_determinism
from yolojax.training.loop import train
from yolojax.training.prediction import predict
from yolojax.training.run_folder import RunFolder
from yolojax.training.state import initial_state
from yolojax.training.trained import read_run

ONE_DEVICE = jax.devices()[:1]


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    data = write_voc(tmp_path_factory.mktemp("data"))
    changes = {"data": str(data), "steps": 10, "size": 64, "model.width": 1 / 8}
    return override(TINY, changes)


def run(config, out, **options):
    return train(config, out, devices=ONE_DEVICE, **options)


def saved_state(folder):
    config = folder.config()
    initial = initial_state(config, network(2, config.model), box_term(load_loss(config.loss)))
    return checkpoints.restore(folder.checkpoints, initial)


@pytest.fixture(scope="module")
def learnt(config, tmp_path_factory):
    config = override(
        config,
        {"steps": 400, "runtime.log_every": 100, "runtime.evaluations": 2, "augment.flip": 0},
    )
    folder = RunFolder(tmp_path_factory.mktemp("run"))
    run(config, folder.path)
    return folder


def test_a_detector_learns(learnt):
    assert learnt.result().status == "finished"
    assert learnt.result().scores["AP50"] > 0.7


def test_the_run_records_what_it_was(learnt, config):
    record = learnt.record()
    assert record["data"]["fingerprint"] == read(config.data, "train", "val").fingerprint
    assert (record["data"]["classes"], record["batch_norm_images"]) == (["cat", "dog"], 4)
    assert np.shape(record["anchors"]) == (9, 2)
    assert record["launches"][0]["libraries"]["jax"] == jax.__version__
    assert saved_state(learnt)[0] == 400


def test_json_lines_and_tensorboard_tell_the_same(learnt):
    lines = learnt.metrics()
    assert [(line["step"], "AP" in line) for line in lines] == [
        (100, False),
        (200, True),
        (300, False),
        (400, True),
    ]
    events = EventAccumulator(str(learnt.tensorboard)).Reload().Tensors("loss")
    assert [event.step for event in events] == [100, 200, 300, 400]
    losses = [event.tensor_proto.float_val[0] for event in events]
    assert losses == pytest.approx([line["loss"] for line in lines])


def test_the_diagnostics_show_the_positives_moving_to_higher_ious(learnt):
    first, *_, last = learnt.metrics()
    for line in (first, last):
        centres = np.arange(0.05, 1, 0.1)
        assert centres @ line["positives_by_iou"] == pytest.approx(line["positive_iou"], abs=0.02)
        assert sum(line["box_gradient_by_iou"]) == pytest.approx(1)
        assert (line["no_overlap"] <= line["positives_by_iou"][0], line["anchor_recall"] > 0.9) == (
            True,
            True,
        )
    assert sum(last["positives_by_iou"][7:]) > sum(first["positives_by_iou"][7:]) + 0.1


def test_each_image_is_scored_once_on_any_devices_and_batch(learnt):
    config, state = learnt.config(), saved_state(learnt).state
    examples = read(config.data, "val").splits["val"]
    pictures = [example.picture for example in examples * 5][:21]

    def detections(devices, batch_size):
        return predict(
            network(2, config.model),
            state.averaged,
            np.float32(learnt.record()["anchors"]),
            pictures,
            override(config, {"nms.score_threshold": 0.1}),
            tuple(jax.devices()[:devices]),
            batch_size // devices,
        ).detections

    alone, shared = detections(1, 1), detections(2, 8)
    assert set(alone.image) == set(range(21))
    for mine, theirs in zip(alone, shared, strict=True):
        np.testing.assert_allclose(mine, theirs, atol=1e-3)


@pytest.fixture(scope="module")
def whole(config, tmp_path_factory):
    """An undisturbed run at two scales, logged and saved at steps 2, 4, 5, 6, 8 and 10."""
    changes = {
        "augment.sizes": (32, 64),
        "augment.resize_every": 1,
        "runtime.evaluations": 2,
        "runtime.checkpoint_seconds": 0,
    }
    folder = RunFolder(tmp_path_factory.mktemp("whole"))
    run(override(config, changes), folder.path)
    return folder


def test_no_step_waits_for_its_size_to_compile(whole, tmp_path, caplog):
    def note(step, line):
        counts.append(sum("XLA compilation" in each for each in caplog.messages))

    counts, changes = [], {"model.width": 1 / 64, "runtime.evaluations": 1}
    with jax.log_compiles():
        run(override(whole.config(), changes), tmp_path, on_progress=note)
    *training, scoring = counts
    assert training[0] == training[-1] < scoring


def require_same_end(whole, broken, resumed_at):
    run(whole.config(), broken.path)
    assert [launch["from_step"] for launch in broken.record()["launches"]] == [0, *resumed_at]
    states = saved_state(whole).state, saved_state(broken).state
    assert jax.tree.all(jax.tree.map(np.array_equal, *states))
    assert untimed_log(whole) == untimed_log(broken)
    assert replace(whole.result(), seconds=0) == replace(broken.result(), seconds=0)
    events = EventAccumulator(str(broken.tensorboard)).Reload().Tensors("loss")
    assert [event.step for event in events] == [2, 4, 5, 6, 8, 10]


def crashed_at_8(whole, path):
    def crash(step, line):
        if line and step == 8:  # Logged, but not yet saved.
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        run(whole.config(), path, on_progress=crash)
    return RunFolder(path)


def test_a_run_that_crashed_ends_exactly_like_an_undisturbed_one(whole, tmp_path):
    broken = crashed_at_8(whole, tmp_path)
    with broken.metrics_file.open("a") as log:
        log.write('{"step": 10, "lo')
    require_same_end(whole, broken, [6])


def test_a_signal_saves_the_very_step_and_loses_nothing_of_the_log(whole, tmp_path):
    # Between two lines, and then in the middle evaluation and in the last.
    for last, number in ((3, signal.SIGINT), (5, signal.SIGTERM), (10, signal.SIGINT)):

        def send(step, line, last=last, number=number):
            if step == last - 1 and not line:
                signal.raise_signal(number)

        with pytest.raises(KeyboardInterrupt) as raised, interruptions.unwinding_on_sigterm():
            run(whole.config(), tmp_path, on_progress=send)
        assert getattr(raised.value, "signal", signal.SIGINT) == number
        assert len(saved_state(RunFolder(tmp_path)).unlogged) == (2 if last == 10 else 1)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    require_same_end(whole, RunFolder(tmp_path), [3, 5, 10])


def test_a_second_ctrl_c_does_not_wait_but_a_second_sigterm_does():
    def twice(number):
        with interruptions.unwinding_on_sigterm(), interruptions.postponed() as arrived:
            for _ in range(2):
                signal.raise_signal(number)
                seen.append(arrived())

    seen = []
    for number in (signal.SIGINT, signal.SIGTERM):
        with pytest.raises(KeyboardInterrupt):
            twice(number)
    assert seen == [signal.SIGINT, signal.SIGTERM, signal.SIGTERM]


def change_a_weight(checkpoint):
    """Orbax's own record of it stays sound, as when a byte changes in an array."""
    stored = ocp.load_checkpointables(checkpoint)
    jax.tree.leaves(stored["state"]["averaged"])[0][0] += 1
    ocp.save_checkpointables(checkpoint, stored, overwrite=True)


@pytest.mark.parametrize("damage", [change_a_weight, lambda path: shutil.rmtree(path / "notes")])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(whole, tmp_path, caplog, damage):
    broken = crashed_at_8(whole, tmp_path)
    damage(broken.checkpoints / "6")
    with pytest.raises(InputError, match="6 cannot be read"):
        read_run(broken.path)
    require_same_end(whole, broken, [5])
    assert "Continuing from step 5" in caplog.text
    assert (broken.checkpoints / "damaged-6").is_dir()


@pytest.mark.parametrize(("room", "place"), [(100, r"metrics\.jsonl"), (20_000, "checkpoints/8")])
def test_a_full_disk_is_named_and_leaves_the_last_checkpoint(whole, tmp_path, room, place):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(step, line):
        if step == 7:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))

    try:
        with pytest.raises(InputError, match=f"{place}: File too large. If the disk is full"):
            run(whole.config(), tmp_path, on_progress=fill)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    require_same_end(whole, RunFolder(tmp_path), [6])


def test_running_out_of_memory_names_the_setting(config, tmp_path):
    def allocate(step, line):
        jax.jit(lambda one: jax.numpy.full(2**45, one))(np.int8(1)).block_until_ready()

    with pytest.raises(InputError, match=r"4 images of 64 px .* Raise micro_batches, which is 1"):
        run(config, tmp_path, on_progress=allocate)


def test_a_gpu_is_not_taken_for_deterministic_without_the_flag(config, monkeypatch):
    config, gpu = override(config, {"runtime.deterministic": True}), SimpleNamespace(platform="gpu")
    with pytest.raises(InputError, match="XLA_FLAGS="):
        require_determinism(config, (gpu,))
    (share,) = share_out(Machine("gpu", 1, [0], 10**12), [config], None)
    monkeypatch.setenv("XLA_FLAGS", share.environment["XLA_FLAGS"])
    require_determinism(config, (gpu,))


def test_a_run_that_continues_on_other_cores_says_so(whole, tmp_path, caplog, monkeypatch):
    crashed_at_8(whole, tmp_path)
    monkeypatch.setattr("yolojax.training.run.usable_cores", lambda: range(999))
    run(whole.config(), tmp_path)
    assert "continues with other cores, so" in caplog.text


def test_a_run_stopped_after_its_last_checkpoint_still_gets_its_result(learnt, tmp_path):
    copy = RunFolder(shutil.copytree(learnt.path, tmp_path / "copy"))
    copy.result_file.unlink()
    assert run(learnt.config(), copy.path) == learnt.result()


def test_another_config_or_dataset_never_enters_a_used_folder(learnt, tmp_path):
    config, before = learnt.config(), learnt.record_file.read_bytes()
    with pytest.raises(InputError, match="loss was 'ciou' and is now 'iou'"):
        run(override(config, {"loss": "iou"}), learnt.path)

    moved = shutil.copytree(config.data, tmp_path / "moved")
    config = override(config, {"data": str(moved), "runtime.log_every": 7})
    assert run(config, learnt.path) == learnt.result()
    (moved / "Annotations/val0.xml").write_text(voc_xml(voc_object()))
    with pytest.raises(InputError, match="images or labels differ"):
        run(config, learnt.path)
    assert learnt.record_file.read_bytes() == before


def test_a_checkpoint_without_its_log_is_neither_taken_over_nor_continued(learnt, tmp_path):
    copy = RunFolder(shutil.copytree(learnt.path, tmp_path / "copy"))
    copy.result_file.unlink()
    copy.metrics_file.unlink()
    with pytest.raises(InputError, match="seed was 0 and is now 5"):
        run(override(learnt.config(), {"seed": 5}), copy.path)
    with pytest.raises(InputError, match="stops before the checkpoint at step 400"):
        run(learnt.config(), copy.path)


def test_checkpoints_that_are_all_damaged_are_left_as_they_are(whole, tmp_path):
    copy = RunFolder(shutil.copytree(whole.path, tmp_path / "copy"))
    for checkpoint in copy.checkpoints.iterdir():
        shutil.rmtree(checkpoint / "state")
    with pytest.raises(InputError, match="10 cannot be read"):
        saved_state(copy)
    assert {each.name for each in copy.checkpoints.iterdir()} == {"8", "10"}


def test_other_peoples_files_and_busy_folders_are_left_alone(config, tmp_path):
    with storage.exclusive(tmp_path), pytest.raises(InputError, match="Another yolojax process"):
        run(config, tmp_path)
    (tmp_path / "tensorboard").mkdir()
    with pytest.raises(InputError, match="already holds tensorboard"):
        run(config, tmp_path)


def test_a_checkpoint_of_another_network_is_refused(learnt):
    config = override(learnt.config(), {"model.width": 1 / 16})
    initial = initial_state(config, network(2, config.model), box_term(load_loss("iou")))
    with pytest.raises(InputError, match="another network"):
        checkpoints.restore(learnt.checkpoints, initial)


def test_divergence_is_recorded_with_its_step_and_scores_zero(config, tmp_path):
    changes, taken = {"optimizer.learning_rate": 1e30, "runtime.log_every": 100}, []
    result = run(override(config, changes), tmp_path, on_progress=lambda *news: taken.append(news))
    assert len(taken) == 2
    assert (result.status, result.step, result.scores["AP"]) == ("diverged", 2, 0)
    assert json.loads((tmp_path / "result.json").read_text())["non_finite"] == "box"


def test_non_finite_predictions_are_noticed(config):
    model = network(2, config.model)
    variables = initial_variables(model, 0)
    variables["batch_stats"]["backbone"]["stem"]["norm"]["var"][0] = np.nan
    pictures = [read(config.data, "val").splits["val"][0].picture]
    anchors = np.ones((9, 2), np.float32)
    assert not predict(model, variables, anchors, pictures, config, tuple(ONE_DEVICE), 1).is_finite
