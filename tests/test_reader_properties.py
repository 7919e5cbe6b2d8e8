"""Whatever an independent writer writes reads back, and any damage gives a result or a message."""

import contextlib
import json
import re
import shutil
import struct

import numpy as np
import pytest
from flax.traverse_util import flatten_dict
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import REFERENCES, voc_object, voc_xml, write_coco, write_voc, write_yolo

from yolojax.config import Source
from yolojax.data.records import column
from yolojax.data.sources import StoredDataset
from yolojax.errors import InputError
from yolojax.metrics.coco_results import read_coco_results
from yolojax.metrics.comp4 import read_comp4
from yolojax.metrics.identities import Identities
from yolojax.models.architecture import Architecture
from yolojax.models.darknet.cfg import parse_cfg, read_cfg
from yolojax.models.darknet.start import read_start
from yolojax.models.darknet.weights import read_weights
from yolojax.models.yolov3 import YOLOv3

# Overflow and NaN are how a number goes silently wrong.
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CFG = (REFERENCES / "every_section.cfg").read_bytes()
WEIGHTS = (REFERENCES / "every_section.weights").read_bytes()
EVERY_SECTION = YOLOv3(Architecture(2, cfg=CFG.decode()))

ODD_WORDS = [
    *b'0 -1 0.5 1e39 -1e39 1e308 1e999 nan "nan" "inf" null [] {} "" x \xff \x00 \xc2\xb2'.split(),
    *(b"", b"9" * 30, b"9" * 5000, b'"%s"' % (b"9" * 5000), b"\x00/x"),
]


@st.composite
def damaged(draw, content):
    """Cut off, with a stretch overwritten, or with one word or number replaced."""
    words = [each.span() for each in re.finditer(rb'"\w*"|[\w.]+', content)]
    place = draw(st.integers(0, len(content) - 1))
    (start, end), new = draw(
        st.tuples(st.sampled_from(words), st.sampled_from(ODD_WORDS))
        | st.tuples(st.just((place, place + draw(st.integers(0, 4)))), st.binary(max_size=4))
        | st.just(((place, len(content)), b""))
    )
    return content[:start] + new + content[end:]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, pets):
    root = tmp_path_factory.mktemp("properties")
    write_voc(root / "voc")
    write_coco(root / "coco", pets)
    write_yolo(root / "yolo", pets)
    for kind in ("voc", "coco", "yolo"):
        shutil.copytree(root / kind, root / f"own_{kind}")
    return root


def read_val(root, pixels="needed"):
    return StoredDataset(Source(str(root))).read(["val"], pixels=pixels)


def read_with(folder, name, content, pixels):
    whole = (file := folder / name).read_bytes()
    try:
        file.write_bytes(content)
        return read_val(folder / name.partition("/")[0], pixels)
    finally:
        file.write_bytes(whole)


convolutions = st.lists(
    st.tuples(st.integers(1, 6), st.sampled_from([1, 3, 5]), st.integers(1, 2), st.booleans()),
    max_size=4,
)
"""Filters, size, stride, and whether it is normalised."""


def cfg_text(layers, classes, anchors):
    text = "[net]\nwidth=64\nheight=32\nchannels=3\n"
    for filters, size, stride, is_normalised in layers:
        text += f"[convolutional]\nfilters={filters}\nsize={size}\nstride={stride}\npad=1\n"
        text += "batch_normalize=1\n" * is_normalised
    text += f"[convolutional]\nfilters={len(anchors) * (5 + classes)}\npad=1\nactivation=linear\n"
    listed = ", ".join(f"{width},{height}" for width, height in anchors)
    return f"{text}[yolo]\nclasses={classes}\nnum={len(anchors)}\nanchors={listed}\n"


@given(
    convolutions,
    st.integers(1, 90),
    st.lists(st.tuples(st.floats(0.1, 999), st.integers(1, 999)), min_size=1, max_size=5),
    st.sampled_from(["\n", "\r\n", " # note\n\n"]),
)
def test_a_cfg_reads_back(folder, layers, classes, anchors, line_end):
    text = cfg_text(layers, classes, anchors).replace("\n", line_end)
    (folder / "own.cfg").write_bytes(text.encode())
    cfg = parse_cfg(read_cfg(folder / "own.cfg"))
    sections = [each.section for each in cfg.layers[:-2]]
    assert [(s.filters, s.size, s.stride, s.batch_normalize) for s in sections] == layers
    assert (cfg.canvas, cfg.classes, list(cfg.anchors)) == ((64, 32), classes, anchors)
    assert cfg.scales == ((np.prod([each[2] for each in layers]), len(anchors), 1),)


@given(damaged(CFG))
def test_a_damaged_cfg_is_a_network_or_a_message(folder, content):
    (folder / "damaged.cfg").write_bytes(content)
    with contextlib.suppress(InputError):
        cfg = parse_cfg(text := read_cfg(folder / "damaged.cfg"))
        anchors = Architecture(cfg.classes, cfg=text).own_anchors
        assert len(anchors) == sum(scale.anchors for scale in cfg.scales)
        assert ((anchors > 0) & np.isfinite(anchors)).all()
        assert min(cfg.canvas) > 0


@settings(max_examples=10)  # Each traces a network.
@given(convolutions, st.sampled_from([struct.pack("<4i", 0, 1, 0, 7), WEIGHTS[:20]]))
def test_weights_read_back_in_darknets_order(folder, layers, header):
    """The file counts up from 0, so each number says where it was stored."""
    wanted, count, inputs = {}, 0, 3
    for number, (filters, size, _, is_normalised) in enumerate([*layers, (6, 1, 1, False)]):
        for part in ("bias", "scale", "mean", "var") if is_normalised else ("bias",):
            wanted[number, part], count = count + np.arange(filters), count + filters
        row, across, source, output = np.indices((size, size, inputs, filters))
        wanted[number, "kernel"] = count + ((output * inputs + source) * size + row) * size + across
        count, inputs = count + row.size, filters
    (folder / "own.weights").write_bytes(header + struct.pack(f"<{count}f", *range(count)))

    model = YOLOv3(Architecture(1, cfg=cfg_text(layers, 1, [(9, 9)])))
    found = flatten_dict(read_weights(folder / "own.weights", model))
    found = {(int(re.search(r"\d+", key[2])[0]), key[-1]): each for key, each in found.items()}
    np.testing.assert_equal(found, wanted)


@given(damaged(WEIGHTS))
def test_damaged_weights_are_finite_numbers_or_a_message(folder, content):
    (file := folder / "damaged.weights").write_bytes(content)
    with contextlib.suppress(InputError):
        tensors = flatten_dict(read_weights(file, EVERY_SECTION)).values()
        assert len(content) - 4 * sum(each.size for each in tensors) in (16, 20)
        assert all(np.isfinite(each).all() for each in tensors)


@given(st.integers(0, len(WEIGHTS) // 4 - 1))
def test_cut_off_weights_start_training_only_if_all_their_numbers_have_a_place(folder, words):
    (file := folder / "cut.weights").write_bytes(WEIGHTS[: 4 * words])
    with pytest.raises(InputError, match="came whole"):
        read_weights(file, EVERY_SECTION)
    with contextlib.suppress(InputError):
        _, variables = read_start(file, EVERY_SECTION.architecture, any_backbone=True)
        assert sum(each.size for each in flatten_dict(variables).values()) == words - 5


def span(side):
    """In quarters of a pixel. A box under two pixels can pass for fractions."""
    ends = st.integers(0, 4 * side).map(lambda quarters: quarters / 4)
    return st.tuples(ends, ends).map(sorted).filter(lambda pair: pair[1] - pair[0] >= 2)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(["cat", "dog"]), span(64), span(48)), max_size=5))
def test_objects_read_back_from_every_format(folder, objects):
    wanted = [(name, [x1, y1, x2, y2]) for name, (x1, x2), (y1, y2) in objects]
    elements, rows, annotations = [], [], []
    for name, (x1, y1, x2, y2) in wanted:
        label, width, height = int(name == "dog"), x2 - x1, y2 - y1
        elements.append(voc_object(name, (x1 + 1, y1 + 1, x2, y2)))
        rows.append(f"{label} {(x1 + x2) / 128} {(y1 + y2) / 96} {width / 64} {height / 48}")
        annotations.append({"image_id": 3, "category_id": label, "bbox": [x1, y1, width, height]})
    coco = {
        "images": [{"id": 3, "file_name": "val0.png"}],
        "categories": [{"id": 1, "name": "dog"}, {"id": 0, "name": "cat"}],
        "annotations": annotations,
    }
    (folder / "own_voc/Annotations/val0.xml").write_text(voc_xml(*elements))
    (folder / "own_yolo/labels/val/val0.txt").write_text("\n".join(rows))
    (folder / "own_coco/annotations/instances_val2017.json").write_text(json.dumps(coco))
    for kind in ("voc", "coco", "yolo"):
        dataset = read_val(folder / f"own_{kind}")
        first = dataset.splits["val"][0]
        names = [dataset.classes[label] for label in first.labels]
        assert list(zip(names, first.boxes.round(4).tolist(), strict=True)) == wanted


XML, LIST = "voc/Annotations/val0.xml", "voc/ImageSets/Main/val.txt"
COCO, YAML = "coco/annotations/instances_val2017.json", "yolo/data.yaml"


@pytest.mark.parametrize("name", [XML, LIST, COCO, YAML, "yolo/labels/val/val0.txt"])
@given(data=st.data(), pixels=st.sampled_from(["needed", "unused"]))
def test_damaged_labels_are_sound_boxes_or_a_message(folder, name, data, pixels):
    content = data.draw(damaged((folder / name).read_bytes()))
    try:
        dataset = read_with(folder, name, content, pixels)
    except InputError:
        return
    boxes, labels, areas = (column(dataset.splits["val"], c) for c in ("boxes", "labels", "areas"))
    assert np.isfinite(boxes).all()
    assert (boxes[:, :2] <= boxes[:, 2:]).all()
    assert ((areas >= 0) & np.isfinite(areas)).all()
    assert set(labels) <= set(range(len(dataset.classes)))


@pytest.mark.parametrize(
    ("name", "before", "value", "complaint"),
    [
        (XML, "<xmax>", "1e39", "not four finite numbers"),
        (XML, "<width>", "1e39", r"the size is 1e\+39 x 48"),
        (COCO, r'"bbox": \[', "1e39", "not four finite numbers"),
        (COCO, '"area": ', "-1", "impossible area"),
        (COCO, '"width": ', '"nan"', "the size is nan x 48"),
        (COCO, '"height": ', "-48", "the size is 64 x -48"),
        (COCO, '"id": ', f'"{"9" * 5000}"', "no image has the id 0"),
        (YAML, "val: ", "9" * 5000, "no such folder"),
    ],
    ids=lambda value: value[-12:],
)
def test_an_impossible_value_is_refused(folder, name, before, value, complaint):
    text = re.sub(rf"(?<={before})[\w.]+", value, (folder / name).read_text(), count=1)
    with pytest.raises(InputError, match=complaint):
        read_with(folder, name, text.encode(), "unused")


RESULTS = b'[{"image_id": "val0", "category_id": "cat", "bbox": [1, 2, 30, 40], "score": 0.5}]'


@given(damaged(RESULTS), damaged(b"val0 0.5 2 3 31 42\n"))
def test_damaged_detections_are_sound_boxes_or_a_message(folder, pets, results, comp4):
    (folder / "results.json").write_bytes(results)
    (folder / "cat.txt").write_bytes(comp4)
    for read, source in (
        (read_coco_results, folder / "results.json"),
        (read_comp4, [folder / "cat.txt"]),
    ):
        with contextlib.suppress(InputError):
            _, boxes, _, scores = read(source, Identities(pets, "val"))
            assert np.isfinite(np.column_stack([boxes, scores])).all()
            assert (boxes[:, :2] <= boxes[:, 2:]).all()
