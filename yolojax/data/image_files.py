"""Pictures stored as files. They are always read upright, with any EXIF rotation applied."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import ExifTags, Image

from yolojax.errors import InputError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp")

_QUARTER_TURNS = (5, 6, 7, 8)


@dataclass(frozen=True)
class ImageFile:
    path: Path
    width: int
    height: int
    digest: bytes

    def pixels(self) -> UInt8[np.ndarray, "height width 3"]:
        import cv2  # Slow to import, and not needed to check a dataset.

        pixels = cv2.imdecode(np.fromfile(self.path, np.uint8), cv2.IMREAD_COLOR_RGB)
        if pixels is None or pixels.shape[:2] != (self.height, self.width):
            raise InputError(
                f"{self.path} does not decode to the {self.width} x {self.height} picture that "
                "its header describes. Replace the file, or take it out of its split."
            )
        return pixels


def open_image(path: Path) -> ImageFile:
    """Check the file now, so that a damaged one cannot end a run hours in."""
    try:
        content = path.read_bytes()
        with Image.open(io.BytesIO(content)) as image:
            width, height = image.size
            if image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS:
                width, height = height, width
            image.draft(None, (1, 1))  # A JPEG then decodes at an eighth of its size.
            image.load()
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path} cannot be read as an image ({type(error).__name__}). "
            "Replace the file, or take it out of its split."
        ) from None
    return ImageFile(path, width, height, hashlib.sha256(content).digest())
