"""Detections as COCO results JSON."""

from pathlib import Path

import msgspec
import numpy as np

from yolojax.data.class_names import is_coco
from yolojax.data.formats.coco_json import Category, Image, Xywh, read_json, rows_of, to_corners
from yolojax.data.records import Identifier
from yolojax.metrics.identities import Identities, checked_detections
from yolojax.metrics.tables import Detections


class _Result(msgspec.Struct, gc=False, omit_defaults=True):
    image_id: Identifier
    category_id: Identifier
    bbox: Xywh
    score: float
    file_name: str = ""
    category_name: str = ""


class _WithTables(msgspec.Struct):
    annotations: list[_Result]
    images: list[Image] = []
    categories: list[Category] = []


def read_coco_results(file: Path, known: Identities) -> Detections:
    """Names decide wherever the file has them, since two tools' ids may agree only by accident."""
    content = read_json(file, list[_Result] | _WithTables)
    tables = content if isinstance(content, _WithTables) else _WithTables(content)
    results = tables.annotations

    image_ids = [each.image_id for each in results]
    if tables.images:
        rows = rows_of(image_ids, tables.images, "image", file)
        image = known.images_by_name([tables.images[row].file_name for row in rows], file)
    elif all(each.file_name for each in results):
        image = known.images_by_name([each.file_name for each in results], file)
    else:
        image = known.images_by_id(image_ids, file)

    category_ids = [each.category_id for each in results]
    if tables.categories:
        rows = rows_of(category_ids, tables.categories, "category", file)
        labels = known.labels_by_name([tables.categories[row].name for row in rows], file)
    elif all(each.category_name for each in results):
        labels = known.labels_by_name([each.category_name for each in results], file)
    else:
        labels = known.labels_by_id(category_ids, file)

    boxes = to_corners([each.bbox for each in results], file)
    scores = np.array([each.score for each in results], float)
    return checked_detections(image, boxes, labels, scores, lambda row: f"{file}, result [{row}]")


def format_coco_results(detections: Detections, known: Identities) -> str:
    """With the dataset's own ids. Names go along, except where COCO's server is the reader."""
    classes, image_ids = known.dataset.classes, known.image_ids
    category_ids = known.dataset.category_ids or range(1, len(classes) + 1)
    corners = detections.boxes.astype(np.float64)
    # These decimals keep all of float32's precision.
    boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).round(6)
    scores = detections.scores.astype(np.float64).round(11)
    columns = (each.tolist() for each in (detections.image, detections.labels, boxes, scores))
    is_bare = is_coco(classes)
    results = [
        _Result(
            image_ids[image],
            category_ids[label],
            box,
            score,
            *(() if is_bare else (known.names[image], classes[label])),
        )
        for image, label, box, score in zip(*columns, strict=True)
    ]
    return msgspec.json.encode(results).decode()
