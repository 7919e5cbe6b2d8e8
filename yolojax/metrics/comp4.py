"""Detections as Pascal VOC's comp4 files: one for each class, with VOC's 1-based corners."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from yolojax import limits
from yolojax.data.formats.objects import are_fractions
from yolojax.data.formats.voc_xml import PIXEL_OFFSET
from yolojax.errors import InputError, repeats
from yolojax.metrics.identities import Identities, checked_detections
from yolojax.metrics.tables import Detections
from yolojax.text_files import numbered_lines, read_text


def read_comp4(files: Sequence[Path], known: Identities) -> Detections:
    """A file is named after its class, as in comp4_det_test_cat.txt or cat.txt."""
    prefix = rf"^comp\d_(.*?_)?det_({re.escape(known.split)}|[^_]+)_"
    names = [unquote(re.sub(prefix, "", file.stem)) for file in files]
    if repeated := repeats(names):
        first, second, *_ = (f for f, name in zip(files, names, strict=True) if name == repeated[0])
        raise InputError(f"{first} and {second} are for the same class. Keep only one there.")
    parts = [_read_class(file, name, known) for file, name in zip(files, names, strict=True)]
    return Detections(*map(np.concatenate, zip(*parts, strict=True)))


def _read_class(file: Path, name: str, known: Identities) -> Detections:
    lines, images, rows = numbered_lines(read_text(file, limits.LIST_FILE)), [], []
    for number, line in lines:
        try:
            image, score, xmin, ymin, xmax, ymax = line.rsplit(maxsplit=5)
            rows.append((float(score), float(xmin), float(ymin), float(xmax), float(ymax)))
        except ValueError:
            raise InputError(
                f"{file}, line {number}: {line[:80]!r} is no detection. "
                "Write: image score xmin ymin xmax ymax, with spaces between."
            ) from None
        images.append(image)
    numbers = np.reshape(rows, (-1, 5))
    if are_fractions(numbers[:, 1:]):
        raise InputError(f"{file} has boxes in fractions of the image. VOC's are in pixels.")
    labels = known.labels_by_name([name][: len(rows)], file).repeat(len(rows))
    return checked_detections(
        known.images_by_name(images, file),
        numbers[:, 1:] - PIXEL_OFFSET,
        labels,
        numbers[:, 0],
        lambda row: f"{file}, line {lines[row][0]}",
    )


def format_comp4(detections: Detections, known: Identities) -> dict[str, str]:
    """Each file's text, by name. A class's name is escaped, so that it cannot be a path."""
    split = re.sub(r"[^a-zA-Z0-9]", "", known.split.rpartition("/")[2]) or "test"
    files = {}
    for label, name in enumerate(known.dataset.classes):
        own = detections.take(np.flatnonzero(detections.labels == label))
        corners = own.boxes.astype(np.float64) + PIXEL_OFFSET
        rows = zip(own.image.tolist(), own.scores.tolist(), corners.tolist(), strict=True)
        files[f"comp4_det_{split}_{quote(name, safe=' ')}.txt"] = "".join(
            f"{known.names[image]} {score:.9g} {x1:.6f} {y1:.6f} {x2:.6f} {y2:.6f}\n"
            for image, score, (x1, y1, x2, y2) in rows
        )
    return files
