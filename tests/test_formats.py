"""What a released version stored must open, and continue, in every later one."""

import shutil
from pathlib import Path

import jax
import pytest

from yolojax import storage
from yolojax.cli import main
from yolojax.errors import InputError
from yolojax.inference import load
from yolojax.studies.sweep import write_report
from yolojax.studies.sweep_folder import SweepFolder
from yolojax.training.loop import train

FORMATS = Path(__file__).parent / "formats"

# The finished run's AP50, and the loss that the version which stored the other went on to reach.
STORED = {
    1: (1 / 42, 22.5425),
    2: (0.03485577, 16.5975),
    3: (5 / 48, 16.9072),
    4: (5 / 48, 16.97615),
    5: (0.03625, 100.4495),
}


@pytest.mark.parametrize("version", range(1, storage.FORMAT_VERSION + 1))
def test_a_stored_sweep_opens_and_its_interrupted_run_continues(version, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMATS / str(version), tmp_path / "copy"))
    (score, loss), sweep = STORED[version], SweepFolder(Path("sweep"))
    finished, interrupted = sweep.runs()
    assert (finished.status, interrupted.status) == ("finished", "unfinished")
    assert finished.result.scores["AP50"] == pytest.approx(score)
    assert load(finished.folder.path).detect("data/JPEGImages/val0.png", min_score=0).detections

    folder = interrupted.folder
    train(folder.config(), folder.path, devices=jax.devices()[:1])
    assert [launch["from_step"] for launch in folder.record()["launches"]] == [0, 2]
    assert folder.metrics()[-1]["loss"] == pytest.approx(loss, rel=1e-3)
    write_report(sweep)
    assert sweep.csv_file.read_text().count(",finished,") == 2
    assert main(["report", "sweep"]) == 0
    page = Path("sweep/report/report.html").read_text(encoding="utf-8")
    assert ("No breakdown for iou:" in page) == (version < 3)
    assert ("follows the protocol of an example table" in page) == (version >= 3)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "sweep.json").write_text('{"format": 999}')
    with pytest.raises(InputError, match="Upgrade yolojax"):
        SweepFolder(tmp_path).runs()
