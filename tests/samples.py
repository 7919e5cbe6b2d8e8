"""Small inputs that several test files use."""

import csv
import json
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from flax.traverse_util import flatten_dict
from references import seeded
from safetensors.numpy import save_file

from yolojax.config import Source, override, settings
from yolojax.data.records import box_areas
from yolojax.data.sources import StoredDataset
from yolojax.metrics.scoring import PRECISIONS
from yolojax.metrics.tables import Detections, GroundTruth
from yolojax.models.architecture import Architecture
from yolojax.models.darknet.weights import write_weights
from yolojax.models.initial_weights import initial_variables
from yolojax.models.yolov3 import YOLOv3
from yolojax.recipes import QUICK, SMALL
from yolojax.studies.all_tables import tables_of
from yolojax.studies.results import open_results
from yolojax.studies.stages import stages
from yolojax.studies.sweep_folder import SweepFolder
from yolojax.training.run_folder import Result

REFERENCES = Path(__file__).parent / "references"

TINY = override(
    SMALL,
    {
        "size": 32,
        "steps": 6,
        "batch_size": 4,
        "model.width": 1 / 32,
        "model.depth": (0, 0, 0, 0, 0),
        "model.neck_depth": 1,
        "runtime.log_every": 2,
        "runtime.evaluations": 1,
    },
)


def network(classes, config):
    return YOLOv3(Architecture.of(config, classes), config)


def read(data, *splits, **settings):
    return StoredDataset(Source(str(data), **settings)).read(splits)


def contents(dataset):
    """All that a dataset says, in a form that compares across formats."""
    return {
        split: [
            (
                each.name,
                each.picture.digest,
                each.boxes.astype(float).round(3).tolist(),
                [dataset.classes[label] for label in each.labels],
            )
            for each in examples
        ]
        for split, examples in dataset.splits.items()
    }


def random_boxes(rng, count, side=100, smallest=2, largest=50):
    size = rng.uniform(smallest, largest, (count, 2))
    corner = rng.uniform(0, side - size)
    return np.concatenate([corner, corner + size], axis=1).astype(np.float32)


def voc_object(name="cat", box=(11, 21, 30, 40), extra=""):
    tags = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    corners = "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags)
    return f"<object>\n<name>{name}</name>{extra}<bndbox>{corners}</bndbox>\n</object>\n"


def voc_xml(*objects, size=(64, 48)):
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>\n{sides}\n{''.join(objects)}</annotation>\n"


def write_voc(root, train=8, val=5):
    """64 x 48 images named train0, ..., val0, ..., each with a red cat and a green dog."""
    rng = np.random.default_rng(0)
    for folder in ("Annotations", "JPEGImages", "ImageSets/Main"):
        (root / folder).mkdir(parents=True)
    for split, count in (("train", train), ("val", val)):
        names = [f"{split}{number}" for number in range(count)]
        (root / f"ImageSets/Main/{split}.txt").write_text("\n".join(names) + "\n")
        for name in names:
            image, objects = rng.integers(0, 60, (48, 64, 3), np.uint8), []
            for label, left, colour in (("cat", 0, (0, 0, 255)), ("dog", 32, (0, 255, 0))):
                x, y, w, h = rng.integers((left, 0, 14, 14), (left + 8, 16, 24, 32))
                image[y : y + h, x : x + w] = colour
                objects.append(voc_object(label, (x + 1, y + 1, x + w, y + h)))
            cv2.imwrite(str(root / f"JPEGImages/{name}.png"), image)
            (root / f"Annotations/{name}.xml").write_text(voc_xml(*objects))
    return root


def copy_images(examples, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for each in examples:
        (folder / f"{each.name}.png").write_bytes(Path(each.picture.place).read_bytes())


def coco_labels(examples):
    """Of `write_voc`'s examples. Image ids have gaps; cat is category 13 and dog 90."""
    images, annotations = [], []
    for number, each in enumerate(examples):
        images.append(
            {"id": 7 * number, "file_name": f"{each.name}.png", "width": 64, "height": 48}
        )
        for (x1, y1, x2, y2), label in zip(each.boxes.tolist(), each.labels, strict=True):
            annotations.append(
                {
                    "id": len(annotations),
                    "image_id": 7 * number,
                    "category_id": (13, 90)[label],
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "area": (x2 - x1) * (y2 - y1),
                    "iscrowd": 0,
                }
            )
    categories = [{"id": 90, "name": "dog"}, {"id": 13, "name": "cat"}]
    return {"images": images, "annotations": annotations, "categories": categories}


def write_coco(root, dataset):
    (root / "annotations").mkdir(parents=True)
    for split, examples in dataset.splits.items():
        copy_images(examples, root / f"{split}2017")
        file = root / f"annotations/instances_{split}2017.json"
        file.write_text(json.dumps(coco_labels(examples)))
    return root


def write_darknet(file, model, numbers=None):
    variables = initial_variables(model, 5)
    with file.open("wb") as stream:
        write_weights(stream, model, variables)
        stream.truncate(numbers and 20 + 4 * numbers)
    return flatten_dict(variables)


def write_timm(folder, name, edit=lambda tensors: tensors):
    shapes = json.loads(np.load(REFERENCES / "timm.npz")[f"{name}/shapes"].item())
    tensors = {key: np.asarray(seeded.tensor(key, shape)) for key, shape in shapes.items()}
    save_file(edit(tensors), folder / "model.safetensors")
    return folder / "model.safetensors"


def write_yolo_labels(examples, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for each in examples:
        low, high = np.split(each.boxes.astype(float) / (64, 48, 64, 48), 2, axis=1)
        rows = np.column_stack([each.labels, (low + high) / 2, high - low])
        np.savetxt(folder / f"{each.name}.txt", rows, "%d %.8f %.8f %.8f %.8f")


def write_yolo(root, dataset):
    for split, examples in dataset.splits.items():
        copy_images(examples, root / "images" / split)
        write_yolo_labels(examples, root / "labels" / split)
    (root / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [cat, dog]\n")
    return root


def pretend_to_run(experiment, path, outcomes, source="a"):
    """An outcome is an AP, "diverged" or "failed", in the plan's order."""
    return pretend_stage(next(stages(experiment, SweepFolder(path / "sweep"))), outcomes, source)


def pretend_stage(stage, outcomes, source="a"):
    experiment, planned, sweep = stage
    sweep.enrol(experiment, planned)
    for run, outcome in zip(planned, outcomes, strict=True):
        folder = sweep.folder_of(run)
        folder.path.mkdir(parents=True, exist_ok=True)
        folder.begin(
            run.config,
            run.dataset,
            run.digests,
            Architecture(3),
            [],
            {"source_sha256": source, "libraries": {"jax": "1"}}
            | {"time": "2027", "cores": 3, "devices": ["cpu"]},
        )
        if outcome == "failed":
            folder.fail("out of memory")
            continue
        status, score = ("diverged", 0.0) if outcome == "diverged" else ("finished", outcome)
        folder.finish(
            Result(
                status,
                6,
                run.config.protocol,
                "iou",
                dict.fromkeys(PRECISIONS, score),
                None,
                0,
                0,
                1,
            )
        )
    return sweep


def read_results(out):
    with (out / "results.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def tables_in(sweep):
    return tables_of(open_results(sweep.path))


LAUNCH = str(Path(__file__).parents[1] / "launch.py")
TINY_FLAGS = [
    str(word)
    for name, value in settings(TINY).items()
    if any(value != settings(recipe)[name] for recipe in (QUICK, SMALL))
    for word in (f"--{name.replace('_', '-')}", *(value if isinstance(value, list) else [value]))
]


def launch(*arguments, python_options=()):
    command = [sys.executable, *python_options, LAUNCH, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=400)


def untimed_log(folder):
    return [line | {"seconds": 0, "input_wait": 0} for line in folder.metrics()]


def random_split(seed, images, objects, guesses, grid):
    """A coarse `grid` gives tied overlaps, and overlaps and areas exactly on a limit."""
    rng = np.random.default_rng(seed)
    boxes = random_boxes(rng, objects, side=200, smallest=17, largest=rng.choice([60, 150]))
    image, labels = rng.integers(images, size=objects), rng.integers(3, size=objects)
    source = rng.integers(objects, size=guesses)
    near = np.sort((boxes[source] + rng.normal(0, 5, (guesses, 4))).reshape(-1, 2, 2), axis=1)
    boxes, near = (
        np.float32(np.round(each.reshape(-1, 4) / grid) * grid) for each in (boxes, near)
    )
    guessed = np.where(rng.random(guesses) < 0.8, labels[source], rng.integers(4, size=guesses))
    where = np.where(
        rng.random(guesses) < 0.9, image[source], rng.integers(images + 2, size=guesses)
    )
    crowd, areas = rng.random(objects) < 0.15, box_areas(boxes) * rng.choice([0.5, 1], objects)
    return (
        Detections(where, near, guessed, rng.random(guesses).round(2)),
        GroundTruth(image, boxes, labels, np.zeros(objects, bool), crowd, areas),
    )


def wait_for_step(process, folder, step):
    """Until a command that trains has logged it. Returns the step that it has reached."""
    while not (lines := folder.metrics()) or lines[-1]["step"] < step:
        assert process.poll() is None, process.said()
        time.sleep(0.01)
    return lines[-1]["step"]
