"""Darknet's .cfg and .weights files."""

import io
import runpy

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from references import seeded
from samples import REFERENCES, TINY, network

from yolojax.config import override
from yolojax.detection.coding import decode
from yolojax.detection.slots import all_slots
from yolojax.errors import InputError
from yolojax.geometry import corners
from yolojax.models.architecture import Architecture, Backbone
from yolojax.models.darknet.cfg import parse_cfg, read_cfg
from yolojax.models.darknet.cfg_writer import write_cfg
from yolojax.models.darknet.weights import layout, read_weights, write_weights
from yolojax.models.initial_weights import initial_variables
from yolojax.models.yolov3 import YOLOv3

IMAGE = jax.numpy.asarray(seeded.IMAGE)
CFG = (REFERENCES / "every_section.cfg").read_text()
WEIGHTS = REFERENCES / "every_section.weights"
EVERY_SECTION = YOLOv3(Architecture(2, cfg=CFG))
PUBLISHED = {
    "yolov3": (Architecture(80), 248_007_048),
    "yolov3-tiny": (Architecture(80, Backbone("tiny"), "tiny"), 35_434_956),
    "yolov3-spp": (Architecture(80, head="spp"), 252_209_544),
}


def as_bytes(model, variables):
    write_weights(stream := io.BytesIO(), model, variables)
    return stream.getvalue()


@pytest.mark.parametrize(("architecture", "size"), PUBLISHED.values(), ids=PUBLISHED)
def test_the_files_have_their_published_sizes(architecture, size):
    assert 20 + 4 * sum(each.size for each in layout(YOLOv3(architecture))) == size


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_published_networks_equal_opencvs_and_are_written_back_whole(name, shared, tmp_path):
    tools = runpy.run_path(str(shared / "reference/seeded_weights.py"))
    cfg, file = shared / f"data/darknet/{name}.cfg", tmp_path / "seeded.weights"
    tools["write_weights"](cfg, file)
    built_in, parsed = PUBLISHED[name][0], Architecture(80, cfg=read_cfg(cfg))
    reference = np.load(shared / "reference/seeded_outputs.npz")
    wanted = [
        reference[f"{name}/stride{scale.stride}"].reshape(-1, 85) for scale in built_in.scales
    ]
    for model in (YOLOv3(built_in), YOLOv3(parsed)):
        variables = read_weights(file, model)
        found = jax.jit(model.apply)(variables, tools["seeded_image"]()[None])
        assert_allclose(found[0], np.concatenate(wanted), atol=1e-3)
        is_identical = as_bytes(model, variables) == file.read_bytes()
        assert is_identical
    assert parsed.scales == built_in.scales
    assert_array_equal(parsed.own_anchors, built_in.own_anchors)
    file.unlink()


def test_every_supported_section_decodes_as_in_opencv():
    architecture = EVERY_SECTION.architecture
    (raw,) = EVERY_SECTION.apply(read_weights(WEIGHTS, EVERY_SECTION), IMAGE)
    slots = all_slots(jax.numpy.asarray(architecture.own_anchors), (96, 64), architecture.scales)
    boxes = corners(np.asarray(decode(raw[:, :4], slots)))
    found = np.column_stack(
        [boxes.centre / (96, 64), boxes.size / (96, 64), jax.nn.sigmoid(raw[:, 4])]
    )
    assert_allclose(found, np.load(REFERENCES / "opencv.npy"), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    "architecture",
    [
        EVERY_SECTION.architecture,
        network(
            2, override(TINY, {"model.head": "spp", "model.depth": (1, 0, 2, 0, 1)}).model
        ).architecture,
        network(2, override(TINY, {"model.stem": False}).model).architecture,
        Architecture(3, Backbone("darknet19", 1 / 16, leaky="relie"), "tiny", 1 / 16),
        Architecture(
            1,
            Backbone("resnet50", 1 / 16, mean_and_std=((0.1, 0.5, 0.7), (0.2, 1.0, 3.0))),
            width=1 / 32,
        ),
    ],
    ids=["cfg", "spp", "stemless", "darknet19", "resnet50"],
)
def test_a_written_network_reads_back_as_the_same_function(architecture, tmp_path):
    model, anchors = YOLOv3(architecture), architecture.own_anchors / np.float32(3)
    variables = initial_variables(model, 0)
    (tmp_path / "w").write_bytes(as_bytes(model, variables))
    back = YOLOv3(Architecture(architecture.classes, cfg=write_cfg(model, anchors, 64)))
    wanted = jax.jit(model.apply)(variables, IMAGE)
    found = jax.jit(back.apply)(read_weights(tmp_path / "w", back), IMAGE)
    assert_allclose(found, wanted, atol=1e-4 * np.abs(wanted).max())
    assert back.architecture.scales == architecture.scales
    assert_array_equal(back.architecture.own_anchors, anchors)


def test_both_headers_load_alike(tmp_path):
    (tmp_path / "old").write_bytes(np.int32([0, 1, 0, 7]).tobytes() + WEIGHTS.read_bytes()[20:])
    assert (
        as_bytes(EVERY_SECTION, read_weights(tmp_path / "old", EVERY_SECTION))
        == WEIGHTS.read_bytes()
    )


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda content: content[:-4], "holds 2,542 numbers, but the network has 2,543"),
        (lambda content: content + bytes(4), "holds 2,544 numbers"),
        (lambda content: content[:-1], "middle of a number"),
        (lambda content: b"", "not a Darknet"),
        (lambda content: b"<html>Not found</html>  ", "not a Darknet"),
        (lambda content: content[:-4] + np.float32("nan").tobytes(), "impossible values"),
        (lambda content: content[:20] + content[100:] + content[20:100], "impossible values"),
    ],
)
def test_damaged_weights_are_refused(tmp_path, damage, complaint):
    (tmp_path / "w").write_bytes(damage(WEIGHTS.read_bytes()))
    with pytest.raises(InputError, match=complaint):
        read_weights(tmp_path / "w", EVERY_SECTION)


def test_a_cfg_typed_another_way_is_the_same_network(tmp_path):
    text = CFG.replace("=", " = ").replace("\n", " ; note\r\n").replace("[convolutional]", "[conv]")
    text = text.replace("groups = 8", "groups = 8\ndilation=1").replace("num =", "jitter=.3\nnum =")
    (tmp_path / "a.cfg").write_text(text, encoding="utf-8-sig", newline="")
    assert parse_cfg(read_cfg(tmp_path / "a.cfg")) == parse_cfg(CFG)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("[dropout]", "[reorg]", r"line 37, \[reorg\]: this section is not supported"),
        ("groups=8", "groups=8\ndilation=2", r"line 15, \[convolutional\]: dilation=2 is not"),
        ("groups=8", "groups=3", "groups=3 does not divide"),
        ("activation=mish", "activation=selu", "activation=selu is not supported"),
        ("scale_x_y=1.2", "new_coords=1", "new_coords=1 is not supported"),
        ("from=-4", "from=-4\nweights_type=per_channel", "weights_type=per_channel"),
        ("from=-4", "from=-3", "differ in channels"),
        ("from=-4", "from=0", "differ in size"),
        ("from=-4", "", "from is missing"),
        ("layers=7", "layers=12", "only take earlier ones"),
        ("layers=7", "layers=-1", r"from a \[yolo\] layer"),
        ("size=5\nstride=2\npad=1", "size=5\nstride=2", "has pad=1"),
        ("size=5\nstride=2", "size=5\nstride=32", "stride of 64"),
        ("filters=14", "filters=21", "needs filters=14, not 21"),
        ("filters=10", "filters=99999999999", "filters=99999999999 is not supported"),
        ("filters=10", "filters=10\nfilters=12", "filters is set twice"),
        ("mask=1,2", "mask=1,3", "mask needs 4 anchors"),
        ("channels=3", "channels=1", "channels=1 is not supported"),
        ("[net]", "", "line 3"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(tmp_path, old, new, complaint):
    (tmp_path / "a.cfg").write_text(CFG.replace(old, new))
    with pytest.raises(InputError, match=rf"a\.cfg, .*{complaint}"):
        read_cfg(tmp_path / "a.cfg")


@given(
    st.integers(0, len(CFG.splitlines()) - 1),
    st.sampled_from(["", "-1", "0", "2", "4", "x", "1,1"]),
)
def test_a_cfg_with_any_one_value_changed_is_refused_or_runs_in_the_shape_it_states(line, value):
    lines = CFG.splitlines()
    lines[line] = f"{lines[line].partition('=')[0]}={value}" if value else ""
    try:
        architecture = Architecture(parse_cfg(text := "\n".join(lines)).classes, cfg=text)
    except InputError:
        return
    raw, _ = jax.eval_shape(YOLOv3(architecture).init_with_output, jax.random.key(0), IMAGE)
    slots = sum(64 * 96 // stride**2 * anchors for stride, anchors, _ in architecture.scales)
    assert raw.shape == (1, slots, 7)
