"""Labelled boxes, drawn on a picture."""

import colorsys
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageDraw, ImageFont

_GOLDEN_TURN = 0.618034  # Each next hue falls in the widest gap that is left.


def draw_boxes(
    pixels: UInt8[np.ndarray, "height width 3"],
    boxes: Float[np.ndarray, "n 4"],
    labels: Sequence[int],
    captions: Sequence[str],
) -> Image.Image:
    """A colour for each label. The first box ends up on top."""
    image = Image.fromarray(pixels)
    pen, side = ImageDraw.Draw(image), max(image.size)
    font = ImageFont.load_default(max(9, side // 48))
    for box, label, caption in reversed(list(zip(boxes.tolist(), labels, captions, strict=True))):
        colour = tuple(map(round, colorsys.hsv_to_rgb(label * _GOLDEN_TURN % 1, 0.55, 255)))
        pen.rectangle(box, outline=colour, width=max(1, side // 320))
        _, _, width, height = pen.textbbox((0, 0), caption, font)
        left, top = max(0, min(box[0], image.width - width - 2)), max(0, box[1] - height - 1)
        pen.rectangle((left, top, left + width + 2, top + height + 1), fill=colour)
        pen.text((left + 1, top), caption, "black", font)
    return image
