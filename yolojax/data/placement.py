"""Where a picture lies on the network's square canvas.

Pixels and boxes both move by one set of whole numbers, so they cannot drift apart by rounding.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from yolojax.data.records import Picture

GREY = 128


@dataclass(frozen=True)
class Placement:
    """Pairs are (x, y). The picture may hang over the canvas's edges."""

    original: tuple[int, int]
    resized: tuple[int, int]
    offset: tuple[int, int]
    side: int
    fill: int = GREY

    def to_canvas(self, boxes: Float[np.ndarray, "n 4"]) -> Float[np.ndarray, "n 4"]:
        return (boxes * self._scale + np.tile(self.offset, 2)).astype(np.float32)

    def to_original(self, boxes: Float[np.ndarray, "n 4"]) -> Float[np.ndarray, "n 4"]:
        """Undo `to_canvas`, and clip to the picture."""
        boxes = (boxes - np.tile(self.offset, 2)) / self._scale
        return boxes.clip(0, np.tile(self.original, 2)).astype(np.float32)

    def resize(self, pixels: UInt8[np.ndarray, "h w 3"]) -> UInt8[np.ndarray, "new_h new_w 3"]:
        return cv2.resize(pixels, self.resized, interpolation=cv2.INTER_LINEAR)

    def paste(self, resized: UInt8[np.ndarray, "h w 3"]) -> UInt8[np.ndarray, "side side 3"]:
        canvas = np.full((self.side, self.side, 3), self.fill, np.uint8)
        left, top = self.offset
        visible = resized[max(-top, 0) : self.side - top, max(-left, 0) : self.side - left]
        height, width = visible.shape[:2]
        canvas[max(top, 0) :, max(left, 0) :][:height, :width] = visible
        return canvas

    @property
    def _scale(self) -> Float[np.ndarray, "4"]:
        return np.tile(np.divide(self.resized, self.original), 2)


def fit_long_side(width: float, height: float, long_side: float) -> tuple[int, int]:
    scale = long_side / max(width, height)
    return max(1, round(width * scale)), max(1, round(height * scale))


def letterbox(picture: Picture, side: int) -> Placement:
    """The whole picture, as large as fits, centred."""
    width, height = fit_long_side(picture.width, picture.height, side)
    offset = (side - width) // 2, (side - height) // 2
    return Placement((picture.width, picture.height), (width, height), offset, side)
