import re
from pathlib import Path

import pytest

from yolojax.studies.experiment import load_experiment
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


def test_every_link_leads_to_a_file():
    links = [
        page.parent / target
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
