"""Encoded pictures. They are always read as upright RGB, with any EXIF rotation applied."""

import contextlib
import hashlib
import io
import itertools
import os
import struct
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8
from PIL import ExifTags, Image
from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffImagePlugin import TiffImageFile

from yolojax import limits
from yolojax.data import cache
from yolojax.data.records import Picture
from yolojax.errors import InputError
from yolojax.process import usable_cores
from yolojax.text_files import read_bytes

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")

_QUARTER_TURNS = (5, 6, 7, 8)
_FILES_PER_TASK = 64


class Inspection(NamedTuple):
    width: int
    height: int
    digest: bytes
    is_turned: bool
    is_rgb: bool


def inspect(content: bytes, place: str) -> Inspection:
    """Decode it now, so that a damaged image cannot end a run hours in."""
    try:
        with Image.open(io.BytesIO(content)) as image:
            limits.PIXELS.check(image.width * image.height, place)
            turn, is_rgb = _orientation(image, content), image.mode == "RGB"
            # Pillow turns a TIFF by itself.
            is_swapped = turn in _QUARTER_TURNS and image.format != "TIFF"
            width, height = image.size[::-1] if is_swapped else image.size
            if isinstance(image, JpegImageFile | TiffImageFile):  # OpenCV passes over their damage.
                image.draft("L", (1, 1))  # A JPEG then decodes at an eighth of its size.
                image.load()
    except InputError:
        raise
    except Image.DecompressionBombError:  # Pillow's own limit is higher, but comes first.
        raise InputError(
            f"{place} is over the limit of {limits.PIXELS.most:,} pixels. {limits.PIXELS.mend}"
        ) from None
    except Exception as error:  # Pillow's parsers share no narrower class.
        raise InputError(
            f"{place} cannot be read as an image ({type(error).__name__}). "
            "Replace the file, or leave it out."
        ) from None
    # Both libraries give a lossy JPEG to libjpeg, so they can only differ over its EXIF.
    if not (isinstance(image, JpegImageFile) and image.quantization and turn == 1):
        decode(content, ImageFile(place, width, height))
    return Inspection(width, height, hashlib.sha256(content).digest(), turn in range(2, 9), is_rgb)


def _orientation(image: Image.Image, content: bytes) -> int | None:
    """None if the EXIF does not tell. `getexif` would add XMP's, which OpenCV does not apply."""
    if isinstance(image, TiffImageFile):
        return image.tag_v2.get(ExifTags.Base.Orientation)
    if image.format == "PNG" and b"eXIf" in content:
        image.load()  # That chunk may follow the pixels.
    if "exif" not in image.info:
        return 1
    exif = Image.Exif()
    with contextlib.suppress(SyntaxError, struct.error):
        exif.load(image.info["exif"])
    return exif.get(ExifTags.Base.Orientation)


def decode(content: bytes, picture: Picture) -> UInt8[np.ndarray, "height width 3"]:
    import cv2  # Slow to import, and not needed to read labels.

    try:
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB)
    except cv2.error:
        pixels = None
    if pixels is None or pixels.shape[:2] != (picture.height, picture.width):
        raise InputError(
            f"{picture.place} cannot be read as the {picture.width} x {picture.height} picture "
            "that its header describes. Save it again as JPEG or PNG, or leave it out."
        )
    return pixels


@dataclass(frozen=True, slots=True)
class ImageFile:
    place: str
    width: int
    height: int
    digest: bytes = b""
    """Empty where only the labels were read."""

    def pixels(self) -> UInt8[np.ndarray, "height width 3"]:
        return decode(read_bytes(self.place, limits.IMAGE_FILE), self)


def inspect_files(files: Sequence[str]) -> list[Inspection]:
    """Of a large set, only the files that changed since the last time are read."""
    if len(files) < cache.LARGE:
        return _inspect_in_threads(files)
    folder = os.path.commonpath([os.path.realpath(os.path.split(f(files))[0]) for f in (min, max)])
    known = cache.recall(folder, dict[str, tuple[cache.Stamp, Inspection]]) or {}
    stamps = {file: cache.stamp(file) for file in files}
    stale = [file for file in files if file not in known or known[file][0] != stamps[file]]
    if stale:
        inspected = zip(stale, _inspect_in_threads(stale), strict=True)
        known |= {file: (stamps[file], inspection) for file, inspection in inspected}
        cache.remember(folder, {file: entry for file, entry in known.items() if entry[0]})
    return [known[file][1] for file in files]


def _inspect_in_threads(files: Sequence[str]) -> list[Inspection]:
    def inspect_from(first: int) -> list[Inspection]:
        own = files[first : first + _FILES_PER_TASK]
        return [inspect(read_bytes(file, limits.IMAGE_FILE), file) for file in own]

    with ThreadPoolExecutor(len(usable_cores())) as pool:
        tasks = pool.map(inspect_from, range(0, len(files), _FILES_PER_TASK))
        return list(cache.with_progress(itertools.chain.from_iterable(tasks), len(files)))
