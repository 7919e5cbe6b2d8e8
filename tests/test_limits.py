"""What is past a limit is refused before it takes the memory; docs/limits.md lists the limits."""

import io
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from samples import (
    REFERENCES,
    coco_labels,
    random_split,
    read,
    voc_object,
    voc_xml,
    write_coco,
    write_voc,
    write_yolo,
)

from yolojax import limits
from yolojax.config import Config
from yolojax.errors import InputError
from yolojax.metrics import pairs
from yolojax.metrics.scored import read_scored
from yolojax.studies.experiment import Experiment
from yolojax.studies.variants import Rescored

TESTS = Path(__file__).parent
CFG = (REFERENCES / "every_section.cfg").read_text()
HUGE = 5 * 10**9

XML, ROWS, COCO = (
    "Annotations/val0.xml",
    "labels/val/val0.txt",
    "annotations/instances_val2017.json",
)
ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
ENTITY_BOMB = f'<!DOCTYPE annotation [<!ENTITY e0 "ha">{ENTITIES}]>{voc_xml(voc_object("&e10;"))}'
ATTRIBUTE_BOMB = f'<!DOCTYPE annotation [<!ATTLIST a b CDATA "{"x" * 10**5}">]>' + voc_xml(
    "<a/>" * 10**5
)
ALIASES = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(10))
ALIAS_BOMB = f"a0: &a0 ha\n{ALIASES}nc: *a10\ntrain: images/train\nnames: [cat, dog]"


def black_png(side):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + zlib.crc32(content).to_bytes(4)

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0)
    rows = b"IDAT" + zlib.compress(bytes(side * (1 + side // 8)), 1)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, rows, b"IEND")))


def layers(section, count):
    """After the network's last layer."""
    return f"{CFG}\n[route]\nlayers=0\n{section * count}"


def conv(filters, size):
    return f"[conv]\nfilters={filters}\nsize={size}\npad=1\n"


def annotations(pets, count):
    labels = coco_labels(pets.splits["val"])
    return json.dumps(labels | {"annotations": labels["annotations"][:1] * count})


def stored_network(**changes):
    record = json.loads((TESTS / "formats/3/sweep/iou/seed-0/run.json").read_text())
    network = record["architecture"]
    changes["backbone"] = network["backbone"] | changes.get("backbone", {})
    return json.dumps(record | {"architecture": network | changes})


def command(line):
    return f"yolojax({line!r})"


DATA = command("data @")
SCORE = command("score --data voc --split val --detections @")
DETECT = command("detect @/a.weights voc/JPEGImages/val0.png")
LOAD = "load('@/a.weights')"
PIXELS = "val0.png has 169,000,000 pixels, and the limit is 150,000,000. Cut the image into tiles"
BYTES = "has 5,000,000,000 bytes, and the limit is"


def every_case(pets):
    """The folder to copy, a file in it, that file's content or size, the call and the complaint."""
    large, image = black_png(13_000), "JPEGImages/val0.png"
    endless = b"BM" + struct.pack("<IIIIiiHH", 0, 0, 54, 40, 10**5, 10**5, 1, 24) + bytes(24)
    for call in (
        DATA,
        command("train --data @ --out out"),
        command("run quickstart --data @ --out out"),
        command("anchors --data @ --split val"),
        command("eval darknet/a.weights --data @ --split val"),
        command("detect darknet/a.weights @/JPEGImages"),
        "load('darknet/a.weights').detect('@/JPEGImages/val0.png')",
    ):
        yield "voc", image, large, call, PIXELS
    yield "coco", "val2017/val0.png", large, DATA, PIXELS
    yield "yolo", "images/val/val0.png", large, DATA, PIXELS
    yield "voc", image, endless, DATA, "val0.png is over the limit of 150,000,000 pixels"
    yield "voc", image, HUGE, DATA, f"val0.png {BYTES}"

    yield "voc", XML, voc_xml(voc_object() * 20_001), DATA, "val0.xml has 20,001 objects"
    yield "yolo", ROWS, "0 .5 .5 1 1\n" * 20_001, DATA, "val0.txt has 20,001 objects"
    yield "coco", COCO, annotations(pets, 20_001), DATA, "val0.png has 20,001 objects"
    yield (
        "yolo",
        "data.yaml",
        "train: images/train\nnames: ../many/a.names",
        DATA,
        "has 20,001 classes",
    )
    for bomb in (ENTITY_BOMB, ENTITY_BOMB.encode("utf-16"), ATTRIBUTE_BOMB):
        yield "voc", XML, bomb, DATA, "val0.xml declares XML entities"
    yield "yolo", "data.yaml", ALIAS_BOMB, DATA, "data.yaml has a list for its count"
    for kind, file in [
        *(("voc", each) for each in (XML, "ImageSets/Main/val.txt")),
        *(("yolo", each) for each in (ROWS, "data.yaml")),
        ("coco", COCO),
    ]:
        yield kind, file, HUGE, DATA, f"{file} {BYTES}"
    for file in ("results.json", "cat.txt"):
        yield "empty", file, HUGE, SCORE, f"{file} {BYTES}"

    for text, complaint in [
        (CFG.replace("filters=10", "filters=999999"), "filters=999999 .* 65536"),
        (CFG.replace("size=5", "size=9999"), "size=9999 .* 64"),
        (CFG.replace("stride=2", "stride=9999"), "stride=9999 .* 64"),
        (CFG.replace("classes=2", "classes=99999"), "classes=99999 .* 20000"),
        (CFG.replace("width=96", "width=64000"), r"\[net\]: the input has 64,000 pixels on a side"),
        (layers("[dropout]\n", 2000), "2,019 layers"),
        (layers("[route]\nlayers=-1,-1\n", 50), r"\[route\]: its output has 131,072 channels"),
        (layers(conv(4096, 63), 2), r"[\d,]{14} weights"),
        (layers(conv(65536, 1), 1), r"16,\d+ activations"),
        (
            CFG.replace("mask=0", f"mask={'0,' * 300}").replace("filters=7", "filters=2100"),
            "302 anchors",
        ),
    ]:
        yield "darknet", "a.cfg", text, LOAD, f"a.cfg, .*{complaint}"
    wide = CFG.replace("height=64", "height=64000")
    for call in (DETECT, command("train --data voc --out out --model.cfg @/a.cfg")):
        yield "darknet", "a.cfg", wide, call, "a.cfg, .*64,000 pixels on a side"
    for file in ("a.cfg", "a.names"):
        yield "darknet", file, HUGE, LOAD, f"{file} {BYTES}"
    yield "darknet", "a.weights", 5000, DETECT, "holds 1,245 numbers, but the network has 2,543"
    yield "darknet", "a.weights", 10**9, DETECT, "holds 249,999,995 numbers"
    start = command("train --data voc --out out --model.pretrained @")
    yield "empty", "model.safetensors", HUGE, start, f"model.safetensors {BYTES}"

    for changes, complaint in [
        ({"width": 1e6}, "The head has 1,000,000.0 times the published width"),
        ({"classes": 10**9}, "1,000,000,000 classes"),
        ({"neck_depth": 10**9}, "a neck_depth of 1 to 5"),
        ({"backbone": {"width": 1e6}}, "The backbone has 1,000,000.0 times"),
        ({"backbone": {"depth": [10**9] * 5}}, "15,000,000,000 layers"),
        ({"backbone": {"depth": [10**9, -(10**9), 0, 0, 0]}}, "not five counts"),
        ({"backbone": {"depth": [0, 0, 0, 0, 300], "width": 4}}, "25,165,824,000 weights"),
        ({"cfg": layers(conv(4096, 63), 2)}, r"\.cfg, .* weights"),
    ]:
        yield "empty", "run.json", stored_network(**changes), "load('@')", complaint


SWEEPS = {
    command("run box_losses --seeds 1000000000"): "seeds: 1,000,000,000, .* the limit is 10,000",
    command("run box_losses --weights 1 2 --tuning-seeds 1000000000"): "trials: 10,000,000,000",
    "sweep(axes={'steps': range(10**5), 'size': range(10**5)})": "variants: 10,000,000,000,",
    "sweep(weights=range(1, 10**10))": "trials: 10,000",
    "open_pictures([np.broadcast_to(np.uint8(0), (10**5, 10**5, 3))])": "10,000,000,000 pixels",
}


def write_originals(root, pets):
    write_voc(root / "voc")
    write_coco(root / "coco", pets)
    write_yolo(root / "yolo", pets)
    for name in ("darknet", "empty", "many"):
        (root / name).mkdir()
    shutil.copy(REFERENCES / "every_section.weights", root / "darknet/a.weights")
    (root / "darknet/a.cfg").write_text(CFG.replace("width=96", "width=64"))
    (root / "darknet/a.names").write_text("cat\ndog")
    (root / "many/a.names").write_text("\n".join(map(str, range(20_001))))


def replace_file(file, content):
    """A number cuts the file to that size, or stretches it with a hole that takes no disk."""
    if isinstance(content, int):
        file.touch()
        os.truncate(file, content)
    else:
        file.write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_every_entry_point_refuses_what_is_too_large_under_a_memory_cap(tmp_path, pets):
    write_originals(tmp_path, pets)
    complaints = dict(SWEEPS)
    for number, (original, file, content, call, complaint) in enumerate(every_case(pets)):
        copy = shutil.copytree(tmp_path / original, tmp_path / f"case{number}")
        replace_file(copy / file, content)
        complaints[call.replace("@", copy.name)] = complaint
    wanted = {call: f"^2 error: .*{complaint}" for call, complaint in complaints.items()}
    wanted["bytes(10**9)"] = "out of memory"

    # Five million pairs of a detection and a truth, which would not fit all at once.
    crowded = shutil.copytree(tmp_path / "coco", tmp_path / "crowded")
    replace_file(crowded / COCO, annotations(pets, 10_000))
    replace_file(tmp_path / "cat.txt", "val0 0.5 60 44 64 48\n" * 500)
    line = "score --data crowded --split val --detections cat.txt --protocol voc07 --json"
    wanted[command(line)] = '^0 .*"AP": 0.0'

    done = subprocess.run(
        [sys.executable, TESTS / "capped.py"],
        input=json.dumps(list(wanted)),
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(TESTS.parent), "MALLOC_ARENA_MAX": "1"},
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert {call: found[call] for call in wanted if not re.search(wanted[call], found[call])} == {}
    assert not (tmp_path / "out").exists()


def test_the_limit_itself_is_allowed_and_large_strangers_are_passed_over(tmp_path, pets):
    root = write_yolo(tmp_path, pets)
    replace_file(root / ROWS, "# 20,000 objects\n" + "0 .5 .5 1 1\n" * 20_000)
    for stranger in ("cvat.xml", "features.data"):
        replace_file(root / stranger, limits.TEXT_FILE.most + 1)
    assert len(read(root, "val").splits["val"][0].boxes) == 20_000


def test_a_sweeps_runs_are_its_rows_under_every_seed_and_its_trials():
    fields = {
        "base": Config(),
        "variants": {"a": {}, "b": {}},
        "axes": {"steps": (1, 2)},
        "rescored": {"c": Rescored("a, steps=1", {"protocol": "voc07"})},
        "weights": (1, 2),
        "tuning_seeds": 5,
    }
    assert Experiment(**fields, seeds=1992).seeds == 1992
    with pytest.raises(InputError, match=r"variants: 5, seeds: 1,993, tuning trials: 40.* 10,005"):
        Experiment(**fields, seeds=1993)


def test_pairs_found_in_parts_are_those_found_at_once(monkeypatch):
    detections, truths = random_split(0, 4, 60, 200, 1)
    whole = pairs.find_pairs(detections, truths, "giou", 0.1, truths.crowd)
    monkeypatch.setattr(pairs, "_PAIRS_AT_ONCE", 3)
    in_parts = pairs.find_pairs(detections, truths, "giou", 0.1, truths.crowd)
    assert len(whole.truth) > 100
    np.testing.assert_array_equal(in_parts, whole)


def test_stored_detections_are_held_to_their_unpacked_size(tmp_path, monkeypatch):
    np.savez_compressed(file := tmp_path / "scored.npz", images=np.zeros(10**4))
    monkeypatch.setattr(limits, "BINARY_FILE", limits.BINARY_FILE._replace(most=10**4))
    with pytest.raises(InputError, match="unpacked, has 80,128 bytes"):
        read_scored(file)

    claim = {"descr": "<i8", "fortran_order": False, "shape": (10**15,)}
    np.lib.format.write_array_header_1_0(header := io.BytesIO(), claim)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("detections.image.npy", header.getvalue())
    with pytest.raises(InputError, match="is damaged"):
        read_scored(file)


def test_the_manual_states_the_limits_that_hold():
    page = (TESTS.parent / "docs/limits.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\|[^|]+\| ([\d,]+)( MB)? \|", page, re.MULTILINE)
    stated = [int(number.replace(",", "")) * (10**6 if unit else 1) for number, unit in rows]
    assert stated == [each.most for each in vars(limits).values() if isinstance(each, limits.Limit)]
