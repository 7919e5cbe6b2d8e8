"""Written and read by the real library, with the features of its `voc` and `coco`."""

import json
import pickle
import shutil
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import pytest
import tensorflow_datasets as tfds
from samples import TINY, contents, read

from yolojax import limits
from yolojax.config import override
from yolojax.errors import InputError
from yolojax.training.loop import train


def prepare(folder, splits, names, version="1.0.0", image_id=False, **columns):
    objects = {"bbox": tfds.features.BBoxFeature(), "label": tfds.features.ClassLabel(names=names)}
    features = {
        "image": tfds.features.Image(),
        "image/filename": tfds.features.Text(),
        "objects": tfds.features.Sequence(objects | columns),
        **({"image/id": np.int64} if image_id else {}),
    }

    class Made(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        name, VERSION = "made", tfds.core.Version(version)

        def _info(self):
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features)
            )

        def _split_generators(self, manager):
            return {name: self._generate_examples(records) for name, records in splits.items()}

        def _generate_examples(self, records):
            yield from enumerate(records)

    with mock.patch.object(tfds.core.DatasetInfo, "initialize_from_bucket"):  # It would go online.
        builder = Made(data_dir=folder, file_format="array_record")
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )
    return folder


def record(file, boxes, labels, size=(64, 48), **columns):
    fractions = np.reshape(boxes, (-1, 4)) / (size * 2)
    objects = [
        {"bbox": tfds.features.BBox(y1, x1, y2, x2), "label": int(label), **columns}
        for (x1, y1, x2, y2), label in zip(fractions.tolist(), labels, strict=True)
    ]
    return {"image": str(file), "image/filename": Path(file).name, "objects": objects}


@pytest.fixture(scope="module")
def like_voc(tmp_path_factory, pets):
    def records(split):
        return [
            record(e.picture.place, e.boxes + np.array([1, 1, 0, 0]), e.labels, is_difficult=False)
            for e in pets.splits[split]
        ]

    unlabelled = [record(each.picture.place, [], []) for each in pets.splits["val"]]
    splits = {"train": records("train"), "validation": records("val"), "test": unlabelled}
    return prepare(tmp_path_factory.mktemp("tfds"), splits, ["cat", "dog"], is_difficult=np.bool_)


def test_it_reads_like_the_xml_files(like_voc, pets):
    dataset = read(like_voc, "train", "val")
    assert dataset.fingerprint == pets.fingerprint
    assert contents(read(like_voc, "trainval"))["trainval"] == [
        *contents(pets)["train"],
        *contents(pets)["val"],
    ]
    picture = pickle.loads(pickle.dumps(dataset.splits["val"][2].picture))  # As a worker gets it.
    assert (picture.pixels() == pets.splits["val"][2].picture.pixels()).all()


@pytest.mark.parametrize("name", ["PIXELS", "OBJECTS"])
def test_records_are_held_to_the_limits(like_voc, monkeypatch, name):
    monkeypatch.setattr(limits, name, getattr(limits, name)._replace(most=1))
    with pytest.raises(InputError, match=rf"record \d has .* {name.lower()}, and the limit is 1"):
        read(like_voc, "val")


THEIRS = {"type": "theirs.Feature", "content": {}}


@pytest.mark.parametrize(
    "features",
    [
        {"pythonClassName": "theirs.Feature"},
        THEIRS,
        {
            "pythonClassName": "tensorflow_datasets.core.features.features_dict.FeaturesDict",
            "jsonFeature": {"json": json.dumps({"image": THEIRS})},
        },
    ],
)
def test_a_module_that_the_features_name_is_not_imported(like_voc, tmp_path, monkeypatch, features):
    """`report` opens the data that a run names, which may have come with someone else's run."""
    (tmp_path / "theirs.py").write_text(f"open({str(tmp_path / 'marker')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    (file,) = shutil.copytree(like_voc, tmp_path / "data").rglob("features.json")
    file.write_text(json.dumps(features))
    with pytest.raises(InputError) as refusal:
        read(tmp_path / "data", "val")
    assert not (tmp_path / "marker").exists()
    assert "'theirs.Feature' is not TFDS's own" in str(refusal.value)


def test_training_runs_and_an_unlabelled_split_is_not_scored(like_voc, tmp_path):
    config = override(TINY, {"data": str(like_voc)})
    assert train(config, tmp_path / "a").status == "finished"
    with pytest.raises(InputError, match="'test' has no labelled objects"):
        train(override(config, {"eval_split": "test"}), tmp_path / "b")


def test_voc_corners_come_back_exactly(tmp_path):
    cv2.imwrite(str(tmp_path / "000001.jpg"), np.zeros((375, 500, 3), np.uint8))
    one = record(tmp_path / "000001.jpg", [48, 240, 195, 371], [0], (500, 375), is_difficult=True)
    prepare(tmp_path / "data", {"train": [one]}, ["dog"], is_difficult=np.bool_)
    (example,) = read(tmp_path / "data", "train").splits["train"]
    assert (example.boxes.tolist(), example.difficult.tolist()) == ([[47, 239, 195, 371]], [True])


def test_coco_keeps_its_corners_crowds_and_areas_and_regains_its_ids(tmp_path, shared, pets):
    official = read(shared / "data/tiny_coco", "val")
    one = record(pets.splits["val"][0].picture.place, [1, 2, 30, 40], [79], is_crowd=True, area=17)
    prepare(
        tmp_path,
        {"validation": [one | {"image/id": 139}]},
        official.classes,
        image_id=True,
        is_crowd=np.bool_,
        area=np.int64,
    )
    dataset = read(tmp_path, "val")
    (example,) = dataset.splits["val"]
    assert (example.image_id, example.boxes.tolist()) == (139, [[1, 2, 30, 40]])
    assert (example.crowd.tolist(), example.areas.tolist()) == ([True], [17])
    assert dataset.category_ids == official.category_ids


def test_another_file_format_and_two_versions_are_refused(tmp_path, pets):
    splits = {"train": [record(pets.splits["val"][0].picture.place, [1, 2, 30, 40], [0])]}
    prepare(tmp_path, splits, ["cat"])
    (shard,) = tmp_path.rglob("*.array_record-*")
    shard.rename(str(shard).replace(".array_record", ".tfrecord"))
    with pytest.raises(InputError, match="not stored as ArrayRecord"):
        read(tmp_path, "train")
    prepare(tmp_path, splits, ["cat"], version="2.0.0")
    with pytest.raises(InputError, match="several datasets"):
        read(tmp_path, "train")
