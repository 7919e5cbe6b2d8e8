"""`yolojax status` on local runs, and the probe of their locks."""

import fcntl
import threading

import pytest
from samples import TINY, launch, pretend_to_run, write_voc

from yolojax import storage
from yolojax.config import override
from yolojax.studies import Experiment


@pytest.fixture
def local(tmp_path):
    """A sweep whose runs are done, diverged, begun and begun."""
    base = override(TINY, {"data": str(write_voc(tmp_path / "data"))})
    outcomes = [0.5, "diverged", "failed", "failed"]
    folder = pretend_to_run(Experiment(base=base, seeds=4), tmp_path, outcomes)
    for each in folder.runs()[2:]:
        each.folder.error_file.unlink()
        each.folder.metrics_file.write_text('{"step": 2}\n{"step": 4}\n{"st')
    return folder


def test_a_local_run_is_running_only_while_its_lock_is_held(local, status):
    third = local.runs()[2].folder.path
    with storage.exclusive(local.path), storage.exclusive(third):
        assert status(local.path)[1][-1] == "Runs: 1 done, 1 diverged, 1 running, 1 waiting"
        assert status(third) == (3, ["running ciou, seed 2 step 4 of 6", "Runs: 1 running"])
    code, lines = status(local.path)
    assert (code, lines[-1]) == (1, "Runs: 1 done, 1 diverged, 2 stopped")
    assert (status(local.runs()[0].folder.path)[0], status(third / "nothing")[0]) == (0, 2)


def test_a_run_that_starts_during_a_probe_waits_for_it(tmp_path, monkeypatch):
    def start():
        with storage.exclusive(tmp_path):
            started.append(True)

    def flock(file, operation, real=fcntl.flock):
        try:
            real(file, operation)
        except BlockingIOError:
            refused.set()
            raise
        if operation & fcntl.LOCK_SH:
            starter.start()
            refused.wait()

    started, refused, starter = [], threading.Event(), threading.Thread(target=start)
    (tmp_path / ".lock").touch()
    monkeypatch.setattr(fcntl, "flock", flock)
    assert not storage.is_held(tmp_path)
    starter.join()
    assert started


def test_status_imports_neither_jax_nor_submitit_and_writes_nothing(local):
    def stamps():
        return {path: path.stat().st_mtime_ns for path in local.path.rglob("*")}

    before, done = stamps(), launch("status", local.path, python_options=["-X", "importtime"])
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, imported & {"tyro", "jax", "submitit"}) == (1, {"tyro"})
    assert stamps() == before
