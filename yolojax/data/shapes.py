"""A procedural dataset that needs no download: coloured shapes on smooth, noisy backgrounds."""

import colorsys
import hashlib
from dataclasses import dataclass
from functools import partial

import numpy as np
from jaxtyping import Float, Int, UInt8

from yolojax.data.formats.reading import Part, Reading, SplitReader
from yolojax.data.records import Example, box_areas
from yolojax.randomness import Stream, generator

_TURN = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_OUTLINES = {  # Each touches all four sides of the unit square, so its box is exact.
    "ellipse": (np.stack([np.cos(_TURN), np.sin(_TURN)], axis=1) + 1) / 2,
    "rectangle": np.array([(0, 0), (1, 0), (1, 1), (0, 1)]),
    "triangle": np.array([(0.5, 0), (1, 1), (0, 1)]),
}
_NUMBERS = {"train": range(2000), "val": range(2000, 2200), "test": range(2200, 2400)}
_SIDE = 192
_MIN_SIZE, _MAX_SIZE = 24, 96
_MAX_ASPECT = 3
_MAX_OBJECTS = 6
_NOISE = 8
_SUBPIXEL_BITS = 4


@dataclass(frozen=True, eq=False)
class Scene:
    """A `Picture` that is drawn when asked for."""

    boxes: Float[np.ndarray, "objects 4"]
    labels: Int[np.ndarray, " objects"]
    texture_seed: int
    width: int = _SIDE
    height: int = _SIDE

    @property
    def place(self) -> str:
        return f"scene {self.texture_seed}"

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(f"{self.texture_seed} {self.width} {self.height}".encode()).digest()

    def pixels(self) -> UInt8[np.ndarray, "height width 3"]:
        import cv2  # Slow to import, and not needed to check a dataset.

        rng = np.random.default_rng(self.texture_seed)
        patches = rng.integers(_NOISE, 110, (4, 4, 3), np.uint8)
        image = cv2.resize(patches, (self.width, self.height))
        outlines = list(_OUTLINES.values())
        for box, label in zip(self.boxes, self.labels, strict=True):
            colour = colorsys.hsv_to_rgb(*rng.uniform((0, 0.3, 160), (1, 1, 255 - _NOISE)))
            # OpenCV puts whole coordinates at pixel centres.
            corners = box[:2] + outlines[label] * (box[2:] - box[:2]) - 0.5
            fixed_point = np.round(corners * 2**_SUBPIXEL_BITS).astype(np.int32)
            cv2.fillConvexPoly(image, fixed_point, colour, cv2.LINE_8, _SUBPIXEL_BITS)
        return image + rng.integers(0, _NOISE, image.shape, np.uint8)


def _example(index: int) -> Example:
    rng = generator(0, Stream.SHAPES, index)
    size = np.exp(rng.uniform(np.log(_MIN_SIZE), np.log(_MAX_SIZE), (_MAX_OBJECTS, 1)))
    aspect = _MAX_ASPECT ** rng.uniform(-1, 1, (_MAX_OBJECTS, 1))
    sides = size * aspect ** np.array([0.5, -0.5])
    corner = rng.uniform(0, _SIDE - sides)
    offered = np.concatenate([corner, corner + sides], axis=1).astype(np.float32)

    # A box that touches an earlier one is left out, so that no shape hides another.
    starts_before_end = (offered[:, None, :2] < offered[None, :, 2:]).all(axis=-1)
    boxes = offered[~np.tril(starts_before_end & starts_before_end.T, -1).any(axis=1)]
    labels = rng.integers(len(_OUTLINES), size=len(boxes), dtype=np.int32)
    scene = Scene(boxes, labels, texture_seed=int(rng.integers(2**63)))
    unflagged = np.zeros(len(boxes), bool)
    name = f"shapes-{index:04d}"
    return Example(name, index, scene, boxes, labels, unflagged, unflagged, box_areas(boxes))


def _read(numbers: range, reading: Reading) -> Part:
    return Part(tuple(_OUTLINES), tuple(range(len(_OUTLINES))), list(map(_example, numbers)))


SPLITS: dict[str, SplitReader] = {name: partial(_read, each) for name, each in _NUMBERS.items()}
