import json
import re
from pathlib import Path

import pytest

from yolojax import recipes
from yolojax.config import Config, from_dict, override, settings, to_dict
from yolojax.errors import InputError


@pytest.mark.parametrize(
    "config",
    [recipes.DARKNET, recipes.SMALL, recipes.FULL, override(Config(), {"anchors": [[1.5, 2]] * 9})],
)
def test_json_round_trip(config):
    back = from_dict(json.loads(json.dumps(to_dict(config))))
    assert (back, hash(back)) == (config, hash(config))


def test_override_changes_the_named_settings_alone_and_checks_them_together():
    changes = {"batch_size": 6, "micro_batches": 1, "model.batch_norm_group": 3}
    assert settings(override(Config(), changes)) == settings(Config()) | changes


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"size": 100}, "size is 100.*multiple of 32"),
        ({"augment.sizes": [320, 330]}, "augment.sizes is 330.*multiple of 32"),
        ({"loss": "cioo"}, "loss is 'cioo'.*'ciou'"),
        ({"optimizer.learning_rat": 1}, "Did you mean 'optimizer.learning_rate'"),
        ({"optimizer.learning_rate": float("nan")}, "learning_rate is nan"),
        ({"objective.box_weight": -1}, "box_weight is -1"),
        ({"steps": 1.5}, "steps is 1.5"),
        ({"batch_size": 10}, "batch_size 10 must be a multiple of micro_batches 4"),
        ({"model.batch_norm_group": 5}, "multiple of model.batch_norm_group 5"),
        ({"augment.scale": (2, 1)}, "augment.scale is .*smaller number first"),
        ({"anchors": [(1, 2)]}, "9 width-height pairs"),
        ({"anchors": [(n, n) for n in range(9, 0, -1)]}, "small to large"),
        ({"model.head": "tiny", "anchors": [(1, 2)] * 9}, "6 width-height pairs"),
        ({"model.frozen_stages": 2}, "would freeze random weights"),
        ({"model.cfg": "a.cfg", "model.backbone": "resnet18"}, "cfg is a whole network"),
        ({"size": 64}, "size 64 is outside augment.sizes"),
        ({"anchors": [(1, 0)] * 9}, "anchors is 0"),
    ],
)
def test_a_bad_setting_is_named(changes, complaint):
    with pytest.raises(InputError, match=complaint):
        override(Config(), changes)


def test_a_batch_that_does_not_fit_the_devices_is_refused():
    assert Config().images_per_device(8) == 2
    with pytest.raises(InputError, match="among 3 devices"):
        Config().images_per_device(3)
    with pytest.raises(InputError, match="batch_norm_group 4"):
        override(Config(), {"batch_size": 48}).images_per_device(2)


def test_the_manual_gives_every_setting_with_its_value_in_each_recipe():
    page = (Path(__file__).parents[1] / "docs/settings.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `([\w.]+)` \| (.*?) \| (.*?) \| (.*?) \| (.*?) \|", page, re.MULTILINE)
    documented = {name: values for name, *values in rows if name in settings(Config())}
    shipped = recipes.QUICK, recipes.SMALL, recipes.FULL, recipes.DARKNET
    columns = [settings(each) for each in shipped]
    actual = {name: [str(column[name]) for column in columns] for name in columns[0]}
    actual["steps"][:3] = ["by data size"] * 3
    assert documented == actual
