"""Starting from weights: timm's, Darknet's and a run's; and freezing them."""

import json
import shutil

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict
from numpy.testing import assert_allclose, assert_array_equal
from references import seeded
from samples import REFERENCES, TINY, network, write_darknet, write_timm, write_voc

from yolojax.config import override
from yolojax.errors import InputError
from yolojax.models import pretrained_files
from yolojax.models.architecture import RESNETS, Architecture, Backbone
from yolojax.models.darknet.weights import layout
from yolojax.models.initial_weights import initial_variables
from yolojax.models.variables import merge
from yolojax.models.yolov3 import YOLOv3
from yolojax.training.loop import train
from yolojax.training.setup import choose_anchors
from yolojax.training.starting_point import starting_point
from yolojax.training.trained import read_run

IMAGE = jax.numpy.asarray(seeded.IMAGE)
TIMM = np.load(REFERENCES / "timm.npz")


def start_from(file, classes=2, **model):
    changes = {f"model.{name}": value for name, value in {"pretrained": str(file), **model}.items()}
    names = list(map(str, range(classes))) if isinstance(classes, int) else classes
    return starting_point(override(TINY, changes).model, names)


def last_stage(start, images):
    variables = merge(initial_variables(start.model, 0), start.pretrained)

    def run(variables):
        _, seen = start.model.apply(variables, images, capture_intermediates=True)
        return seen["intermediates"]["backbone"]["__call__"][0][-1]

    return np.asarray(jax.jit(run)(variables))


@pytest.mark.parametrize("name", ["darknet53", *RESNETS])
def test_a_timm_backbone_computes_what_timm_does(name, tmp_path):
    start = start_from(file := write_timm(tmp_path, name))
    file.unlink()
    assert start.model.architecture.backbone.name == name
    found = last_stage(start, IMAGE)[..., :128]
    assert_allclose(found, TIMM[name], atol=1e-4 * np.abs(TIMM[name]).max())


@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "resnet50.a1_in1k"])
def test_real_weights_from_hugging_face_compute_what_timm_does(name):
    timm = pytest.importorskip("timm", reason="needs timm, PyTorch and Hugging Face")
    torch, model = pytest.importorskip("torch"), timm.create_model(name, pretrained=True).eval()
    mean, std = (np.float32(model.pretrained_cfg[key]) for key in ("mean", "std"))
    images = torch.tensor((seeded.IMAGE - mean) / std).permute(0, 3, 1, 2)
    wanted = model.forward_features(images).permute(0, 2, 3, 1).detach().numpy()
    assert_allclose(last_stage(start_from(f"timm/{name}"), IMAGE), wanted, atol=1e-3)


def test_a_hub_name_brings_its_own_normalisation_and_look_alikes_are_refused(tmp_path, monkeypatch):
    def write_config(architecture):
        cfg = {"mean": [0.5] * 3, "std": [0.25] * 3}
        (tmp_path / "config.json").write_text(
            json.dumps({"architecture": architecture, "pretrained_cfg": cfg})
        )

    write_timm(tmp_path, "resnet18")
    write_config("resnet18")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda name, file: str(tmp_path / file))
    backbone = start_from("someone/their-resnet18").model.architecture.backbone
    assert backbone.mean_and_std == ((0.5,) * 3, (0.25,) * 3)
    with pytest.raises(InputError, match=r"holds a resnet18, but model\.backbone is resnet50"):
        start_from(tmp_path, backbone="resnet50")
    write_config("resnetblur18")
    with pytest.raises(InputError, match="describes a resnetblur18"):
        start_from(tmp_path)


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (lambda t: t | {"layer1.0.se.fc1.weight": t["bn1.bias"]}, "has layer1.0.se.fc1.weight"),
        (
            lambda t: t | {"conv1.weight": t["layer1.0.conv1.weight"]},
            "lacks resnet18's conv1.weight",
        ),
    ],
)
def test_another_timm_network_is_refused(tmp_path, edit, complaint):
    with pytest.raises(InputError, match=complaint):
        start_from(write_timm(tmp_path, "resnet18", edit))


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("model.pth", "pickle"), ("weights/darknet53.conv.74", "no file"), ("resnet18", "no file")],
)
def test_a_pickle_or_a_missing_file_never_goes_to_the_hub(name, complaint, monkeypatch):
    monkeypatch.delattr(pretrained_files, "_download")
    with pytest.raises(InputError, match=complaint):
        start_from(name)


def assert_holds(start, saved, wanted):
    loaded = flatten_dict(start.pretrained)
    assert loaded.keys() == set(filter(wanted, saved))
    for key, tensor in loaded.items():
        assert_array_equal(tensor, saved[key])


@pytest.mark.parametrize(
    "numbers", [162_482_560 // 4, 166_582_560 // 4], ids=["conv.74", "classifier"]
)
def test_darknet_53_keeps_its_published_size_under_a_thin_head(tmp_path, numbers):
    saved = write_darknet(file := tmp_path / "darknet53.conv.74", YOLOv3(Architecture(80)), numbers)
    start = start_from(file, stem=False)
    file.unlink()
    assert (start.model.architecture.backbone, start.model.architecture.width) == (
        Backbone(),
        1 / 32,
    )
    assert_holds(start, saved, lambda key: key[1] == "backbone")


def test_a_detector_loses_its_output_layers_only_to_another_class_count(tmp_path):
    saved = write_darknet(file := tmp_path / "w", network(5, TINY.model))
    assert_holds(start_from(file, 5), saved, lambda key: True)
    assert_holds(start_from(file, 2), saved, lambda key: not key[2].endswith("_output"))
    file.write_bytes(file.read_bytes()[:-4])
    with pytest.raises(InputError, match=r"holds [\d,]+ numbers, but the network has"):
        start_from(file, 5, backbone="darknet53")


def test_pretrained_output_layers_keep_their_anchors_unless_told_otherwise(tmp_path, pets):
    write_darknet(file := tmp_path / "w", network(5, TINY.model))
    kept, fresh, examples = start_from(file, 5), start_from(file, 2), pets.splits["train"]
    assert choose_anchors(TINY, kept, examples)[-1].tolist() == [373, 326]
    assert choose_anchors(TINY, fresh, examples).max() < 32
    assert choose_anchors(override(TINY, {"anchors": "fit"}), kept, examples).max() < 32


def test_a_layer_that_the_file_lacks_is_never_frozen(tmp_path):
    model = network(2, TINY.model)
    write_darknet(tmp_path / "w", model, sum(each.size for each in layout(model)[:3]))
    assert start_from(tmp_path / "w", frozen_stages=2).pretrained
    with pytest.raises(InputError, match=r"stage3\w+ would be frozen with random weights"):
        start_from(tmp_path / "w", frozen_stages=3)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    data = write_voc(tmp_path_factory.mktemp("data"))
    return override(TINY, {"data": str(data), "model.width": 1 / 8, "optimizer.warmup": 0})


def changed_layers(before, run):
    after = flatten_dict(read_run(run).variables)
    return {key[2] for key, value in before.items() if not np.array_equal(value, after[key])}


def test_frozen_stages_keep_every_bit_while_the_rest_trains(config, tmp_path):
    config = override(config, {"model.head": "tiny", "model.batch_norm_group": 1, "batch_size": 12})
    before = write_darknet(tmp_path / "w", network(2, config.model))
    config = override(config, {"model.pretrained": str(tmp_path / "w"), "model.frozen_stages": 3})
    assert train(config, tmp_path / "run").status == "finished"
    frozen = {"stem", "stage1_conv1", "stage2_conv1", "stage3_conv1"}
    assert changed_layers(before, tmp_path / "run") == {key[2] for key in before} - frozen

    # The file's content is what counts, and the run needs it no more.
    moved = override(config, {"model.pretrained": str(shutil.move(tmp_path / "w", tmp_path / "v"))})
    assert train(moved, tmp_path / "run").status == "finished"
    (tmp_path / "v").write_bytes((tmp_path / "v").read_bytes()[:-4] + bytes(4))
    with pytest.raises(InputError, match=r"model\.pretrained was .* other content"):
        train(moved, tmp_path / "run")
    (tmp_path / "v").unlink()
    assert read_run(tmp_path / "run").model.architecture.head == "tiny"


def test_a_frozen_stage_normalises_by_its_stored_statistics():
    changes = {"model.pretrained": "any", "model.frozen_stages": 5, "model.width": 1 / 8}
    model = network(2, override(TINY, changes).model)
    variables = initial_variables(model, 0)

    def features(**options):
        _, seen = model.apply(variables, IMAGE, capture_intermediates=True, mutable=True, **options)
        return seen["intermediates"]["backbone"]["__call__"][0][-1]

    assert_array_equal(features(train=True), features())


def test_a_cfg_trains_on_other_classes_and_then_starts_another_run(config, tmp_path):
    text = (
        (REFERENCES / "every_section.cfg").read_text().replace("=swish", "=swish\nstopbackward=1")
    )
    (cfg := tmp_path / "a.cfg").write_text(text)
    weights = REFERENCES / "every_section.weights"
    changes = {"data": "builtin:shapes", "model.cfg": str(cfg), "model.pretrained": str(weights)}
    before = flatten_dict(start_from(weights, 3, cfg=str(cfg)).pretrained)
    assert train(override(config, changes), tmp_path / "run").status == "finished"
    assert changed_layers(before, tmp_path / "run") == {"layer3", "layer7", "layer15"}
    first = read_run(tmp_path / "run")
    assert (first.model.architecture.classes, first.anchors.shape) == (3, (3, 2))

    for classes in (2, first.classes[::-1]):
        second = start_from(tmp_path / "run", classes)
        assert_holds(second, flatten_dict(first.variables), lambda key: "output" not in key[2])
        assert second.anchors is None
    same = start_from(tmp_path / "run", first.classes)
    assert_array_equal(choose_anchors(config, same, []), first.anchors)
    with pytest.raises(InputError, match=r"Leave model\.backbone and model\.head unset"):
        start_from(tmp_path / "run", head="spp")
    with pytest.raises(InputError, match="layer0 would be frozen with random weights"):
        start_from("", cfg=str(cfg))
    cfg.write_text(text.replace("mish", "relu"))
    with pytest.raises(InputError, match=r"model\.cfg was"):
        train(override(config, changes), tmp_path / "run")
