"""Opening someone else's runs or weights never executes their code."""

import json
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from yolojax.cli import main
from yolojax.config import override
from yolojax.errors import InputError
from yolojax.losses.loading import load_loss
from yolojax.studies import load_results
from yolojax.training.run_folder import RunFolder
from yolojax.training.starting_point import starting_point

TESTS = Path(__file__).parent
RUN, IMAGE = "sweep/iou/seed-0", "data/JPEGImages/val0.png"
THEIR_HEAD = "--model.head tiny --model.width 0.0078125 --model.neck-depth 1"
MARKER = Path("marker")
THEIR_CODE = f"""open({MARKER.name!r}, "w").close()
def loss(pred, target):
    return abs(pred - target).sum(-1)
"""


class LeavesMarker:
    def __reduce__(self):
        return Path.touch, (MARKER,)


@pytest.fixture(autouse=True)
def _in_their_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(TESTS / "formats/3", tmp_path / "theirs"))
    Path("theirs.py").write_text(THEIR_CODE)
    for file in Path("sweep").rglob("run.json"):
        record = json.loads(file.read_text())
        record["config"]["loss"] = "theirs.py:loss"
        file.write_text(json.dumps(record))


def test_the_loss_that_a_run_names_is_not_imported():
    for line in (
        "report sweep",
        f"eval {RUN}",
        f"detect {RUN} {IMAGE}",
        f"export {RUN} --out exported.weights",
        f"run quickstart --dry-run --model.pretrained {RUN} {THEIR_HEAD}",
    ):
        assert (main(line.split()), MARKER.exists()) == (0, False), line
    assert [row["variant"] for row in load_results(RUN)] == ["theirs.py:loss"]
    assert len(load_results("sweep")) == 2
    assert not MARKER.exists()

    load_loss(RunFolder(Path(RUN)).config().loss)
    assert MARKER.exists()


def test_pickled_detections_are_not_unpickled(capsys):
    file = Path(RUN, "scored.npz")
    with np.load(file) as stored:
        columns = dict(stored) | {"detections.boxes": np.array([LeavesMarker()])}
    np.savez(file, **columns)
    assert (main(["report", "sweep"]), MARKER.exists()) == (2, False)
    assert "scored.npz is damaged" in capsys.readouterr().err

    with np.load(file, allow_pickle=True) as stored:
        stored["detections.boxes"]
    assert MARKER.exists()


@pytest.mark.parametrize("is_zipped", [True, False], ids=["torch.save", "its older format"])
@pytest.mark.parametrize("name", ["a.pt", "a.weights", "a.safetensors"])
def test_a_pytorch_pickle_is_refused_under_any_name(name, is_zipped, capsys):
    content = pickle.dumps({"conv1.weight": LeavesMarker()}, protocol=2)
    Path(name).write_bytes(content)
    if is_zipped:
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("archive/data.pkl", content)
    shutil.copy(TESTS / "references/every_section.cfg", "a.cfg")
    Path("a.names").write_text("cat\ndog")
    assert main(["detect", name, IMAGE, "--size", "64"]) == 2
    assert f"{name} is not a Darknet .weights file" in capsys.readouterr().err
    config = override(RunFolder(Path(RUN)).config(), {"model.pretrained": name})
    with pytest.raises(InputError, match=f"{name} (is a PyTorch|is not a Darknet|cannot be read)"):
        starting_point(config.model, ["cat"])
    assert not MARKER.exists()

    pickle.loads(content)
    assert MARKER.exists()
