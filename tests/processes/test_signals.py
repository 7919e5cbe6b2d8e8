import os
import resource
import signal
import time

import psutil
import pytest
from samples import TINY, TINY_FLAGS, network, read_results, wait_for_step, write_darknet, write_voc

from yolojax.training.run_folder import RunFolder

pytestmark = pytest.mark.slow


def worker_of(sweep):
    return max(sweep.children(), key=lambda child: child.memory_info().rss)


def ctrl_c_and_then_sigterm(sweep, worker):
    os.killpg(sweep.pid, signal.SIGINT)
    time.sleep(0.02)
    sweep.terminate()


def sigterm_once_the_pipe_is_full(sweep, worker):
    sweep.suspend()
    while worker.cpu_percent(0.5):
        pass
    sweep.terminate()
    sweep.resume()


def test_a_signalled_sweep_saves_its_whole_team_and_leaves_no_worker(start, tmp_path):
    write_darknet(tmp_path / "start.weights", network(2, TINY.model))
    flags = (
        *("run", "quickstart", "--data", write_voc(tmp_path / "data"), "--out", tmp_path / "out"),
        *(*TINY_FLAGS, "--steps", 10**5, "--runtime.log-every", 50, "--workers", 1),
        *("--losses", "iou", "giou", "--runtime.checkpoint-seconds", 10**6),
        *("--model.pretrained", tmp_path / "start.weights", "--model.frozen-stages", 5),
    )
    runs = [RunFolder(tmp_path / "out" / name / "seed-0") for name in ("iou", "giou")]
    ways = [
        (signal.SIGINT, ctrl_c_and_then_sigterm),
        (signal.SIGTERM, sigterm_once_the_pipe_is_full),
        (signal.SIGTERM, lambda sweep, worker: worker.terminate()),
    ]
    saved = 0
    for number, send in ways:
        sweep = start(*flags)
        reached = wait_for_step(sweep, runs[1], saved + 50)
        children = sweep.children(recursive=True)
        worker = worker_of(sweep)
        send(sweep, worker)
        assert sweep.wait(120) == 128 + number, sweep.said()
        assert not worker.is_running()
        assert "Traceback" not in sweep.said()
        for run in runs:
            assert not run.error_file.exists()
            saved = max(int(each.name) for each in run.checkpoints.iterdir())
            assert saved >= reached
        alive = psutil.wait_procs(children, timeout=10)[1]
        assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)

    sweep = start(*flags)
    wait_for_step(sweep, runs[1], saved + 50)
    worker = worker_of(sweep)
    worker.rlimit(resource.RLIMIT_FSIZE, (0, 0))
    sweep.terminate()
    assert sweep.wait(120) == 128 + signal.SIGTERM
    assert sweep.said().count("seed 0: Cannot write") == 2, sweep.said()


def test_a_killed_worker_fails_one_run_which_the_next_launch_completes(start, tmp_path):
    out, data = tmp_path / "out", write_voc(tmp_path / "data")
    flags = "run", "quickstart", "--data", data, "--out", out, "--workers", 1, *TINY_FLAGS
    sweep = start(*flags, "--losses", "iou", "giou")
    while not (out / "iou/seed-0/run.json").exists():
        with pytest.raises(psutil.TimeoutExpired):
            sweep.wait(0.02)
    worker_of(sweep).kill()
    assert sweep.wait(300) == 1
    assert [row["status"] for row in read_results(out)] == ["failed", "finished"]
    assert start(*flags, "--losses", "iou", "giou").wait(300) == 0
    assert [row["status"] for row in read_results(out)] == ["finished", "finished"]
