"""Sweeps on a stand-in for Slurm, whose jobs run when a test says so."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from samples import TINY_FLAGS, read_results, write_voc
from submitit.core.submission import process_job

from yolojax.cli import main
from yolojax.metrics.scoring import PRECISIONS
from yolojax.models.architecture import Architecture
from yolojax.studies import sweep
from yolojax.studies.hardware import Machine
from yolojax.studies.slurm import task
from yolojax.studies.slurm.resources import WARNING_SECONDS
from yolojax.studies.workers import Ended
from yolojax.training.run_folder import Result, RunFolder

# `queue` has a file for each job that has not ended, which holds its state.
STAND_INS = {
    "srun": "",
    "sbatch": """
        grep -q partition=none "$1" && echo "invalid partition" >&2 && exit 1
        id=$(($(ls "$CLUSTER/scripts" | wc -l) + 1))
        cp "$1" "$CLUSTER/scripts/$id"
        echo "$JAX_PLATFORMS" >> "$CLUSTER/platforms"
        last=$(sed -n 's/.*--array=0-\\([0-9]*\\).*/\\1/p' "$1")
        for job in $([ -n "$last" ] && seq -f "${id}_%g" 0 "$last" || echo "$id"); do
            echo PENDING > "$CLUSTER/queue/$job"
        done
        echo "Submitted batch job $id"
    """,
    "squeue": """
        [ -n "$SQUEUE_PARTITION" ] && exit
        for job in $(ls "$CLUSTER/queue"); do
            case "$*" in
                *PreemptTime*) echo "$job ${PREEMPTED:-N/A}" ;;
                *) echo "$job $(cat "$CLUSTER/queue/$job")" ;;
            esac
        done
    """,
    "scontrol": """
        [ "$1" = show ] && echo "MaxArraySize    = 4" || echo PENDING > "$CLUSTER/queue/$2"
    """,
}


class Cluster:
    def __init__(self, path, monkeypatch):
        self.path, self.monkeypatch, self.trained = path, monkeypatch, []
        for folder in ("bin", "queue", "scripts"):
            (path / folder).mkdir(parents=True)
        for name, script in STAND_INS.items():
            (path / "bin" / name).write_text(f"#!/bin/sh\n{script}")
            (path / "bin" / name).chmod(0o755)
        monkeypatch.setenv("CLUSTER", str(path))
        monkeypatch.setenv("PATH", str(path / "bin"), prepend=os.pathsep)

    def queue(self):
        return {file.name: file.read_text().strip() for file in (self.path / "queue").iterdir()}

    def script(self, job):
        return self.path / "scripts" / job.partition("_")[0]

    def set(self, job, state):
        (self.path / "queue" / job).write_text(state)

    def remove(self, job):
        (self.path / "queue" / job).unlink()

    def run(self, job, folder="out", train=None):
        """In this process, with `train` for each run. Returns the job's last words, if any."""

        def run_all(runs, out, shares):
            for run in runs:
                self.trained.append(run.folder)
                yield Ended(run, (train or finish)(run, RunFolder(out / run.folder)))

        self.set(job, "RUNNING")
        with self.monkeypatch.context() as patch:
            patch.setattr(sweep, "run_all", run_all)
            patch.setattr(task, "this_machine", lambda: Machine("cpu", 1, [0], 10**10))
            for name, value in {"SUBMITIT_EXECUTOR": "slurm", "SLURM_JOB_ID": job}.items():
                patch.setenv(name, value)
            patch.setenv("SUBMITIT_FOLDER", "")
            try:
                process_job(Path(folder, "_slurm"))
            except SystemExit as ending:
                return ending.code
            finally:
                if self.queue()[job] != "PENDING":
                    self.remove(job)


def finish(run, folder):
    """The heavier box weight scores better."""
    launch = {"source_sha256": "a", "libraries": {"jax": "1"}}
    folder.begin(run.config, run.dataset, run.digests, Architecture(3), [], launch)
    scores = dict.fromkeys(PRECISIONS, run.config.objective.box_weight / 100)
    folder.finish(Result("finished", 6, "coco", "iou", scores, None, 0, 0, 1))


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SLURM_ARRAY_JOB_ID", raising=False)
    monkeypatch.setattr("yolojax.figures.save", lambda figure, file: None)
    monkeypatch.setattr("yolojax.studies.curves.draw_curves", lambda logs: None)
    monkeypatch.setattr("yolojax.studies.diagnostics.draw_diagnostics", lambda logs: None)
    write_voc(tmp_path / "data", train=10)
    numbers = signal.SIGTERM, signal.SIGCONT, signal.SIGUSR2, signal.SIGALRM
    handlers = {number: signal.getsignal(number) for number in numbers}
    yield Cluster(tmp_path / "cluster", monkeypatch)
    for number, handler in handlers.items():
        signal.signal(number, handler)


def run(*flags, losses=("iou", "giou")):
    common = "--data", "data", "--out", "out", *TINY_FLAGS, "--losses", *losses
    return main(["run", "quickstart", *common, *map(str, flags)])


def test_a_repeat_submits_only_what_is_neither_done_nor_in_slurm(cluster, status, monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "another")
    assert run("--slurm", "--seeds", 2) == 0
    cluster.run("1_0")
    assert "failed" in cluster.run("1_1", train=lambda run, folder: "Traceback\nValueError: no\n")
    cluster.remove("1_2")
    assert status() == (
        3,
        [
            "done iou, seed 0 " + " ".join(f"{name} 0.050" for name in PRECISIONS),
            "stopped iou, seed 1 job 1_2",
            "failed giou, seed 0 ValueError: no",
            "waiting giou, seed 1 job 1_3",
            "Runs: 1 done, 1 waiting, 1 failed, 1 stopped",
        ],
    )
    assert (run("--slurm", "--seeds", 2), run("--slurm", "--seeds", 2)) == (0, 0)
    assert sorted(cluster.queue()) == ["1_3", "2_0", "2_1"]
    for job in ("1_2", "2_1", "1_3"):  # The first has come back, but lost its run to the second.
        cluster.run(job)
    assert not Path("out/results.csv").exists()
    cluster.run("2_0")
    assert cluster.trained[2:] == ["iou/seed-1", "giou/seed-1", "giou/seed-0"]
    assert [row["status"] for row in read_results(Path("out"))] == ["finished"] * 4
    assert (status()[0], run("--slurm", "--seeds", 2), cluster.queue()) == (0, 0, {})


def test_queued_runs_keep_out_other_settings_and_local_workers(cluster, capsys):
    run("--slurm")
    assert (run("--slurm", "--steps", 7), run("--slurm", losses=["iou"]), run()) == (2, 2, 2)
    assert capsys.readouterr().err.count("scancel --name yolojax-") == 4
    cluster.remove("1_0")
    cluster.remove("1_1")
    assert run("--slurm", "--steps", 7) == 0
    cluster.run("1_0")
    assert cluster.trained == []


def test_the_last_trial_submits_the_runs_at_the_best_weights(cluster, status, monkeypatch):
    monkeypatch.delenv("JAX_PLATFORMS")
    flags = "--slurm", "--weights", 2, 8
    run(*flags, losses=["iou"])
    run(*flags, "--seeds", 2, losses=["iou"])  # The later command counts.
    cluster.run("1_1", "out/_tuning")
    cluster.run("1_0", "out/_tuning")
    assert (status()[0], status()[1][-1]) == (3, "Runs: 2 waiting")
    cluster.run("2_0")
    cluster.run("2_1")
    assert [row["AP"] for row in read_results(Path("out"))] == ["0.08", "0.08"]
    assert (status()[0], (cluster.path / "platforms").read_text()) == (0, "\n\n")


def test_a_cancelled_trial_is_not_submitted_again_by_the_others(cluster, status):
    run("--slurm", "--weights", 2, 8, losses=["iou"])
    cluster.remove("1_1")
    cluster.run("1_0", "out/_tuning")
    code, lines = status()
    assert (cluster.queue(), code, lines[2]) == ({}, 1, "Trials: 1 done, 1 stopped")


@pytest.mark.parametrize(
    ("state", "checkpoint", "preempted", "outcome"),
    [
        ("RUNNING", "2", "", "waiting"),
        ("RUNNING", "2.unfinished", "2027-01-04T16:00:00", "waiting"),
        ("RUNNING", "2.unfinished", "", "failed"),
        ("COMPLETING", "2", "", "stopped"),
    ],
    ids=["time limit", "grace time", "no progress", "scancel"],
)
def test_what_follows_sigterm(cluster, status, monkeypatch, state, checkpoint, preempted, outcome):
    def interrupted(run, folder):
        (folder.checkpoints / checkpoint).mkdir(parents=True)
        cluster.set("1", state)
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setenv("PREEMPTED", preempted)
    run("--slurm", losses=["iou"])
    cluster.run("1", train=interrupted)
    assert status()[1][-1] == f"Runs: 1 {outcome}"


def test_a_job_whose_worker_is_slow_to_save_is_requeued_in_time(cluster):
    def slow(run, folder):
        (folder.checkpoints / "2").mkdir(parents=True)
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            assert 0 < signal.getitimer(signal.ITIMER_REAL)[0] < WARNING_SECONDS
            signal.raise_signal(signal.SIGALRM)

    run("--slurm", losses=["iou"])
    assert (cluster.run("1", train=slow), signal.alarm(0)) == ("Requeued.", 0)


@pytest.mark.slow
def test_a_real_job_saves_at_its_time_limit_and_is_requeued(cluster, status, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    Path("out").symlink_to(Path("it's $(touch ran) #1").absolute())
    Path("out").resolve().mkdir()
    run("--slurm", "--steps", 100_000, losses=["iou"])
    cluster.set("1", "RUNNING")
    folder = RunFolder(Path("out/iou/seed-0"))
    with psutil.Popen(["bash", cluster.script("1")], stdout=subprocess.DEVNULL) as job:
        while not folder.metrics():
            with pytest.raises(psutil.TimeoutExpired):
                job.wait(0.05)
        during = status()
        job.terminate()
    assert (during[0], during[1][-1], cluster.queue()) == (3, "Runs: 1 running", {"1": "PENDING"})
    assert " of 100,000, job 1" in during[1][0]
    assert (folder.has_work(), folder.error_file.exists()) == (True, False)


def test_a_job_refuses_changed_data_and_an_unseen_gpu(cluster, status):
    run("--slurm", "--slurm.gpus", 1)
    cluster.run("1_0")
    shutil.copy("data/JPEGImages/val0.png", "data/JPEGImages/train0.png")
    cluster.run("1_1")
    code, lines = status()
    assert (code, cluster.trained) == (1, [])
    assert "JAX does not see" in lines[0]
    assert "changed after the job was queued" in lines[1]


def test_a_sweep_beyond_the_largest_array_shares_its_jobs(cluster):
    options = "account=a b; $(touch ran)", "exclusive"
    run("--seeds", 3, "--slurm", "--slurm.jobs", 2, "--slurm.options", *options)
    lines = set(cluster.script("1").read_text().replace("#SBATCH ", "").splitlines())
    assert {"--array=0-3%2", "--account='a b; $(touch ran)'", "--exclusive"} <= lines
    for job in cluster.queue():
        cluster.run(job)
    assert len(set(cluster.trained)) == len(cluster.trained) == 6


def test_a_rescored_run_trains_if_another_job_has_its_weights(cluster):
    def experiment(*methods):
        Path("nms.py").write_text(
            "from yolojax.recipes import SMALL\nfrom yolojax.studies import Experiment\n"
            f"experiment = Experiment(base=SMALL, axes={{'nms.iou_threshold': {methods}}}, seeds=1)"
        )
        return main(["run", "nms.py", "--data", "data", "--out", "out", "--slurm"])

    assert (experiment(0.4, 0.5), experiment(0.4, 0.5, 0.6, 0.7)) == (0, 0)
    sources = []
    for job in ("2", "1"):
        cluster.run(job, train=lambda run, folder: sources.append(run.weights_of))
    assert sources == [None, cluster.trained[0], None, cluster.trained[2]]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--slurm", "--slurm.partition", "a\ntouch ran"], "on one line"),
        (["--slurm", "--slurm.options", "$(touch ran)=1"], "NAME=VALUE"),
        (["--slurm", "--slurm.options", "array=1-9"], "cannot take sbatch's --array"),
        (["--slurm", "--slurm.minutes", 1], "3 or more"),
        (["--slurm", "--slurm.partition", "none"], "invalid partition"),
        (["--slurm", "--out", "100%j"], "plainer --out"),
        (["--slurm", "--workers", 2], "--slurm.jobs"),
        (["--slurm.gpus", 1], "need --slurm"),
    ],
)
def test_bad_options_queue_nothing(cluster, capsys, flags, complaint):
    assert (run(*flags), cluster.queue()) == (2, {})
    assert complaint in capsys.readouterr().err
