"""Real processes on loopback, each with one device, stand for hosts."""

import os
import shutil
import signal
import socket

import numpy as np
import pytest
from samples import TINY_FLAGS, untimed_log, wait_for_step, write_voc

from yolojax.training.run_folder import RunFolder

pytestmark = pytest.mark.slow

STEPS = 150
# Batch norm and the loss's running mean span the hosts, and each takes part of both micro-batches.
FLAGS = (
    *TINY_FLAGS,
    *f"--steps {STEPS} --loss wiou_v3 --batch-size 8 --micro-batches 2".split(),
    *("--runtime.log-every", 10, "--runtime.checkpoint-seconds", 0, "--nms.score-threshold", 0),
)


@pytest.fixture
def hosts(start, tmp_path):
    data = write_voc(tmp_path / "data")

    def begin(*for_the_second):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        common = "train", "--data", data, *FLAGS, "--coordinator", address, "--processes", 2
        environment = os.environ | {"JAX_COORDINATOR_BIND_ADDRESS": address}
        return [
            start(*common, "--process-id", n, "--out", tmp_path / f"{n}", *own, env=environment)
            for n, own in enumerate([(), for_the_second])
        ]

    return begin


def test_two_hosts_equal_one_whatever_befalls_them(hosts, start, tmp_path):
    shared, alone = RunFolder(tmp_path / "0"), RunFolder(tmp_path / "alone")

    first, second = hosts()
    wait_for_step(first, shared, 10)
    second.terminate()
    assert [first.wait(120), second.wait(120)] == [128 + signal.SIGTERM] * 2, first.said()

    moved = RunFolder(shutil.copytree(shared.path, tmp_path / "moved"))
    on_one_device = start("train", "--data", tmp_path / "data", *FLAGS, "--out", moved.path)
    assert on_one_device.wait(300) == 0
    assert "continues with other devices" in on_one_device.said()

    for lost in (1, 0):
        processes = hosts()
        wait_for_step(processes[0], shared, shared.metrics()[-1]["step"] + 30)
        processes[lost].kill()
        assert processes[1 - lost].wait(120) != 0
        assert shared.result() is None

    first, second = hosts()
    assert [first.wait(300), second.wait(120)] == [0, 0], first.said()
    assert "AP50" in first.said()
    assert "AP50" not in second.said()
    assert not (tmp_path / "1").exists()
    resumed_at = [launch["from_step"] for launch in shared.record()["launches"]]
    assert resumed_at == sorted(set(resumed_at))
    assert len(resumed_at) == 4

    two_devices = os.environ | {"JAX_NUM_CPU_DEVICES": "2"}
    one = start("train", "--data", tmp_path / "data", *FLAGS, "--out", alone.path, env=two_devices)
    assert one.wait(300) == 0
    assert untimed_log(shared) == untimed_log(alone)
    resumed = moved.record()["launches"][-1]["from_step"]
    losses = (next(e["loss"] for e in f.metrics() if e["step"] > resumed) for f in (moved, alone))
    assert next(losses) == pytest.approx(next(losses), rel=1e-2)
    with np.load(shared.scored_file) as two, np.load(alone.scored_file) as one:
        assert all(np.array_equal(two[name], one[name]) for name in one)
        assert set(two["detections.image"]) == set(range(5))


def test_hosts_that_differ_are_refused_and_all_hear_of_a_refusal(hosts, tmp_path):
    first, second = hosts("--seed", 1)
    assert first.wait(120) == 2
    assert second.wait(120) != 0
    assert "Process 1 differs from process 0 in seed." in first.said()
    assert not (tmp_path / "0").exists()

    (tmp_path / "0/checkpoints").mkdir(parents=True)
    first, second = hosts()
    assert [first.wait(120), second.wait(120)] == [2, 2]
    assert "already holds checkpoints" in second.said()
