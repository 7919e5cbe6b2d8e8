"""Time `data` and `score` on made-up files of COCO's size.

    python benchmarks/coco_size.py FOLDER PHOTO.jpg

FOLDER is filled once. Every image is a link to PHOTO, so the disk is never the limit.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from command_cost import cost_of
from PIL import Image

SPLITS = {"train2017": (118_000, 860_000), "val2017": (5_000, 37_000)}
CLASSES = 80
DETECTIONS_PER_IMAGE = 100
OUTLINE = [[round(123.45 + point, 2) for point in range(56)]]  # Makes the file as large as COCO's.


def write_split(
    root: Path, photo: Path, split: str, count: int, objects: int, rng: np.random.Generator
) -> None:
    width, height = Image.open(photo).size
    (root / split).mkdir()
    images = [
        {"id": n, "file_name": f"{n:012d}.jpg", "width": width, "height": height}
        for n in range(count)
    ]
    for image in images:
        (root / split / str(image["file_name"])).symlink_to(photo.resolve())
    sizes = np.exp(rng.uniform(2, np.log(min(width, height)), (objects, 2)))
    boxes = np.hstack([rng.uniform(0, (width, height) - sizes), sizes]).round(2)
    owners, labels = rng.integers(count, size=objects), rng.integers(CLASSES, size=objects)
    rows = zip(owners.tolist(), labels.tolist(), boxes.tolist(), strict=True)
    annotations = [
        {"id": n, "image_id": image, "category_id": label, "bbox": box, "iscrowd": 0}
        | {"area": box[2] * box[3] / 2, "segmentation": OUTLINE}
        for n, (image, label, box) in enumerate(rows, start=1)
    ]
    categories = [{"id": label, "name": f"class {label}"} for label in range(CLASSES)]
    content = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    (root / f"annotations/instances_{split}.json").write_text(json.dumps(content))

    if split == "val2017":
        near = rng.integers(objects, size=count * DETECTIONS_PER_IMAGE)
        found = (boxes[near] * rng.uniform(0.85, 1.15, (len(near), 4))).round(2)
        guesses = np.where(rng.random(len(near)) < 0.3, labels[near], rng.permutation(labels[near]))
        rows = zip(owners[near].tolist(), guesses.tolist(), found.tolist(), strict=True)
        results = [
            {"image_id": image, "category_id": label, "bbox": box, "score": round(rng.random(), 5)}
            for image, label, box in rows
        ]
        (root / "results.json").write_text(json.dumps(results))


def write_dataset(root: Path, photo: Path, scale: float = 1, crowding: float = 1) -> None:
    if not root.exists():
        (root / "annotations").mkdir(parents=True)
        for split, (images, objects) in SPLITS.items():
            sizes = round(scale * images), round(scale * crowding * objects)
            write_split(root, photo, split, *sizes, np.random.default_rng(0))


def main(root: Path, photo: Path) -> None:
    write_dataset(root, photo)
    with tempfile.TemporaryDirectory() as scratch:
        data = ["data", root, "--out", scratch]
        score = ["score", "--data", root, "--detections", root / "results.json"]
        for title, arguments in {
            "data --labels-only": [*data, "--labels-only"],
            "data, first time": data,
            "data, again": data,
            "score": score,
        }.items():
            print(f"{title}: {cost_of(arguments, scratch)}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
