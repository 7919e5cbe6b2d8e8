"""Darknet's augmentation: a random placement or crop, HSV and flip."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, Int, UInt8

from yolojax.config import AugmentConfig
from yolojax.data.placement import Placement, fit_long_side
from yolojax.data.records import Example, Picture
from yolojax.geometry import corners

# Darknet leaves out a box whose side is a smaller share of the canvas than this.
_MIN_SIDE = 0.001


class Sample(NamedTuple):
    image: UInt8[np.ndarray, "side side 3"]
    boxes: Float[np.ndarray, "objects 4"]
    labels: Int[np.ndarray, " objects"]


def augment(
    example: Example,
    pixels: UInt8[np.ndarray, "h w 3"],
    side: int,
    config: AugmentConfig,
    rng: np.random.Generator,
) -> Sample:
    """One training sample. The same draws are made whichever changes are switched on."""
    draw = _random_crop if config.geometry == "crop" else _random_placement
    placement = draw(example.picture, side, config, rng)
    image = placement.paste(_shift_colours(placement.resize(pixels), config, rng))
    targets, labels = example.targets()
    whole = placement.to_canvas(targets)
    if rng.random() < config.flip:
        image = cv2.flip(image, 1)
        whole[:, [0, 2]] = side - whole[:, [2, 0]]

    boxes = whole.clip(0, side)
    visible = corners(boxes)
    kept = (visible.size.min(axis=1) >= _MIN_SIDE * side) & (
        visible.area >= config.min_visible * corners(whole).area
    )
    return Sample(image, boxes[kept], labels[kept])


def _random_placement(
    picture: Picture, side: int, config: AugmentConfig, rng: np.random.Generator
) -> Placement:
    original = picture.width, picture.height
    stretched_width, stretched_height = original * (1 + config.jitter * rng.uniform(-1, 1, 2))
    resized = fit_long_side(stretched_width, stretched_height, side * rng.uniform(*config.scale))
    left, top = np.round(rng.random(2) * np.subtract(side, resized)).astype(int).tolist()
    return Placement(original, resized, (left, top), side)


def _random_crop(
    picture: Picture, side: int, config: AugmentConfig, rng: np.random.Generator
) -> Placement:
    """Each edge moves in or out, and what they enclose is stretched over a black canvas."""
    before, after = config.jitter * rng.uniform(-1, 1, (2, 2))
    resized = side / (1 - before - after)
    width, height, left, top = np.round([*resized, *(-before * resized)]).astype(int).tolist()
    return Placement((picture.width, picture.height), (width, height), (left, top), side, fill=0)


def _shift_colours(
    pixels: UInt8[np.ndarray, "h w 3"], config: AugmentConfig, rng: np.random.Generator
) -> UInt8[np.ndarray, "h w 3"]:
    hue = config.hue * rng.uniform(-1, 1)
    gains = rng.uniform(1, (config.saturation, config.value)) ** rng.choice([-1, 1], 2)
    if hue == 0 and (gains == 1).all():
        return pixels  # The trip through 8-bit HSV is not lossless.
    levels = np.arange(256)[:, None]
    # OpenCV's 8-bit hue circle has 180 steps.
    hues = levels + round(hue * 180)
    if config.geometry == "crop":  # That code adds to a byte, which stops at 0.
        hues = hues.clip(0)
    table = np.hstack([hues % 180, np.minimum(levels * gains, 255).round()])
    hsv = cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV), table.astype(np.uint8)[None])
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
