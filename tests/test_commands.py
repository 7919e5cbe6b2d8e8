import json

import pytest
from samples import TINY_FLAGS, launch, read_results, voc_object, voc_xml, write_voc

from yolojax.cli import main


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_voc(tmp_path_factory.mktemp("data"))


def test_a_sweep_trains_each_loss_under_each_seed_and_is_not_run_twice(data, tmp_path):
    command = "run", "box_losses", "--data", data, "--out", tmp_path, "--seeds", 2, *TINY_FLAGS
    first = launch(*command)
    assert first.returncode == 0, first.stderr
    rows = read_results(tmp_path)
    assert [(row["variant"], row["seed"], row["status"]) for row in rows] == [
        (loss, seed, "finished") for loss in ("mse", "iou", "giou", "diou", "ciou") for seed in "01"
    ]
    assert "ranks nothing" in first.stdout
    assert "| ciou | 2 |" in (tmp_path / "table.md").read_text(encoding="utf-8")
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    first_lines = {file.read_text().split('"objectness"')[0] for file in tmp_path.rglob("*.jsonl")}
    assert len(first_lines) == len(rows)  # Each run really had its own loss and seed.

    again = launch(*command)
    assert "0 to go" in again.stderr
    assert (again.stdout, read_results(tmp_path)) == (first.stdout, rows)


def test_train_prints_one_json_object_and_says_what_it_chose(data, tmp_path):
    done = launch("train", "--data", data, "--out", tmp_path, "--json", "--seed", 3, *TINY_FLAGS)
    assert done.returncode == 0, done.stderr
    result, stored = json.loads(done.stdout), json.loads((tmp_path / "result.json").read_text())
    assert [result[name] for name in ("AP", "AP50", "AP75")] == list(stored["scores"].values())[:3]
    assert "the quick recipe" in done.stderr
    assert "seed=3, steps=6" in done.stderr
    assert "stem=True" in done.stderr
    assert (tmp_path / "diagnostics.png").read_bytes().startswith(b"\x89PNG")


def test_fitted_anchors_can_be_passed_back_as_flags(data, tmp_path, capsys):
    assert main(["anchors", "--data", str(data), "--size", "64"]) == 0
    flags = capsys.readouterr().out.split()
    assert main(["anchors", "--data", str(data), "--size", "64", "--json"]) == 0
    fitted = json.loads(capsys.readouterr().out)
    assert fitted["mean_iou"] > 0.9
    sides = [side for anchor in fitted["anchors"] for side in anchor]
    assert list(map(float, flags[3:])) == pytest.approx(sides, rel=1e-3)
    assert 14 <= min(sides) < max(sides) < 32
    assert main(["run", "quickstart", "--dry-run", "--out", str(tmp_path), *flags]) == 0


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("train --data nowhere", "no folder 'nowhere'"),
        ("train --data {broken}", "train0.xml, object 1: <xmin> is 'x'"),
        ("train --stpes 5", "--steps"),
        ("train --loss cioo", "cioo"),
        ("train --loss gone.py:loss", "no file 'gone.py'"),
        ("run quickstart --losses iou nwd(k=2)", "no option 'k'"),
        ("train --size 100", "multiple of 32"),
        ("run quickstart --data nowhere", "no folder 'nowhere'"),
        ("run quickstart --losses iou cioo", "cioo"),
        ("run quickstart --size 100", "multiple of 32"),
        ("run quickstart --seeds 0", "seeds is 0"),
        ("run quikstart", "Did you mean 'quickstart'"),
    ],
)
def test_bad_input_gets_one_message_before_any_compilation(
    arguments, complaint, tmp_path, monkeypatch
):
    broken = write_voc(tmp_path / "broken")
    (broken / "Annotations/train0.xml").write_text(voc_xml(voc_object(box=("x", 1, 2, 3))))
    monkeypatch.setenv("JAX_LOG_COMPILES", "1")
    monkeypatch.setenv("COLUMNS", "200")
    done = launch(*[a.format(broken=broken) for a in arguments.split()], "--out", tmp_path / "out")
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr
    assert "Traceback" not in done.stderr
    assert "Compiling" not in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "arguments", ["--help", "run box_losses --dry-run", "run diou_voc --dry-run"]
)
def test_help_and_dry_runs_do_not_import_jax(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = launch(*arguments.split(), python_options=["-X", "importtime"])
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "tyro" in imported, "jax" in imported) == (0, True, False)
    assert not list(tmp_path.iterdir())
