import re
import shlex
from pathlib import Path

import pytest
from samples import TINY_FLAGS, launch, write_voc

from yolojax.loss_names import SHIPPED
from yolojax.losses.loading import load_loss
from yolojax.studies.experiment_files import load_experiment
from yolojax.studies.plan import plan

ROOT = Path(__file__).parents[1]


def first_example(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.search(r"```python\n(.*?)```", text, re.DOTALL)[1]


def test_the_boxes_example_runs():
    names = {}
    exec(first_example("python.md"), names)
    assert names["losses"][0] == pytest.approx(1 - 0.299582, abs=1e-6)
    assert (names["overlaps"].shape, names["kept"].mask.sum()) == ((2, 2), 2)


def test_the_experiment_example_plans_six_variants_under_five_seeds(tmp_path):
    (tmp_path / "weights.py").write_text(first_example("experiments.md"))
    planned = plan(load_experiment(str(tmp_path / "weights.py")))
    assert (len({run.variant for run in planned}), len(planned)) == (6, 30)


def test_the_example_of_named_rows_trains_two_and_rescores_one(tmp_path):
    page = (ROOT / "docs/experiments.md").read_text(encoding="utf-8")
    (tmp_path / "rows.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[1])
    planned = plan(load_experiment(str(tmp_path / "rows.py")))
    assert [run.weights_of for run in planned[:3]] == [None, None, "plain/seed-0"]


@pytest.mark.slow
def test_the_guide_takes_a_ten_line_loss_to_a_table_against_ciou(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/own_loss.md").read_text(encoding="utf-8")
    loss, experiment = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    Path("mine.py").write_text(loss)
    smaller = {
        "simulate": ["--centres", "10"],
        "run": [*TINY_FLAGS, "--workers", 1, "--data", write_voc(tmp_path / "data")],
    }
    printed = {}
    for line in re.findall(r"^yolojax (.*)", page, re.MULTILINE):
        command, *flags = shlex.split(line)
        done = launch(command, *flags, *smaller.get(command, []))
        assert done.returncode == 0, done.stderr
        printed[command] = done.stdout
    assert (len(loss.splitlines()), list(printed)) == (
        10,
        ["check-loss", "plot", "simulate", "run"],
    )
    assert re.search(r"ciou +3 +0\..*\n +mine\.py:area_loss +3 +0\.", printed["run"])
    assert Path("runs/area/diagnostics.png").exists()

    Path("sweep.py").write_text(experiment)
    done = launch("run", "sweep.py", "--seeds", 1, "--dry-run")
    assert re.findall(r"(.*), seed 0", done.stdout) == ["ciou", "area_loss", "area_loss(weight=2)"]


def test_the_manual_gives_every_shipped_loss_with_its_default_options():
    page = (ROOT / "docs/losses.md").read_text(encoding="utf-8").partition("## Where")[0]
    rows = dict(re.findall(r"^\| `(\w+)(\(.*?\))?` \|", page, re.MULTILINE))
    for name in SHIPPED:
        family, _, member = name.partition("_")
        options = next(rows[key] for key in (name, f"{family}_X", f"X_{member}") if key in rows)
        default, documented = load_loss(name), load_loss(name + options)
        assert default.call.keywords == documented.call.keywords
        assert documented.spec.options.keys() - {"update_rate"} == default.call.keywords.keys()


def test_every_link_leads_to_a_file():
    links = [
        page.parent / target
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
