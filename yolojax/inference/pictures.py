"""The pictures that a user hands over: files, folders and arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from yolojax import limits
from yolojax.data.formats.folders import images_below
from yolojax.data.image_files import IMAGE_SUFFIXES, ImageFile, inspect_files
from yolojax.data.records import Picture
from yolojax.errors import InputError

ImageSource = str | Path | np.ndarray


@dataclass(frozen=True, eq=False)
class _InMemory:
    array: UInt8[np.ndarray, "height width 3"]
    width: int
    height: int
    place: str = "array"
    digest: bytes = b""

    def pixels(self) -> UInt8[np.ndarray, "height width 3"]:
        return self.array


def open_pictures(sources: Iterable[ImageSource]) -> list[Picture]:
    """A folder stands for the images in and below it, apart from those with boxes drawn on."""
    pictures: list[Picture] = []
    for source in sources:
        if isinstance(source, str | Path):
            files = _files(Path(source))
            inspected = zip(files, inspect_files(files), strict=True)
            pictures += [ImageFile(file, *inspection[:3]) for file, inspection in inspected]
        else:
            pictures.append(_from_array(np.asarray(source)))
    return pictures


def _files(path: Path) -> list[str]:
    if not path.is_dir():
        return [str(path)]
    if not (files := images_below(path)):
        raise InputError(f"{path} has no images ending in {', '.join(IMAGE_SUFFIXES)}.")
    return files


def _from_array(array: np.ndarray) -> Picture:
    if array.dtype != np.uint8 or array.shape[2:] != (3,) or not array.size:
        raise InputError(
            f"The image is {array.dtype} of shape {array.shape}. "
            "Give uint8 RGB of shape (height, width, 3)."
        )
    height, width, _ = array.shape
    limits.PIXELS.check(width * height, "The image")
    return _InMemory(np.ascontiguousarray(array), width, height)
