"""All that a run's score was computed from, so that it can be broken down without the data."""

import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolojax import limits, storage
from yolojax.errors import InputError
from yolojax.metrics.tables import Detections, GroundTruth


class Scored(NamedTuple):
    detections: Detections
    truths: GroundTruth
    images: int


def write_scored(file: Path, scored: Scored) -> None:
    tables = {"detections": scored.detections._asdict(), "truths": scored.truths._asdict()}
    columns = {
        f"{name}.{key}": column for name, own in tables.items() for key, column in own.items()
    }
    with storage.writing(file) as stream:
        np.savez(stream, images=scored.images, **columns)


def read_scored(file: Path) -> Scored:
    try:
        with zipfile.ZipFile(file) as archive:
            unpacked = sum(each.file_size for each in archive.infolist())
        limits.BINARY_FILE.check(unpacked, f"{file}, unpacked,")
        with file.open("rb") as stream, np.load(stream, allow_pickle=False) as stored:
            return Scored(
                Detections(*(stored[f"detections.{key}"] for key in Detections._fields)),
                GroundTruth(*(stored[f"truths.{key}"] for key in GroundTruth._fields)),
                int(stored["images"]),
            )
    # An array's header may claim any size.
    except OSError, ValueError, KeyError, EOFError, MemoryError, zipfile.BadZipFile:
        raise InputError(f"{file} is damaged. Restore it, or remove it to go without.") from None
