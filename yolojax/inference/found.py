"""What a detector found in one image."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from yolojax.data.drawing import draw_boxes
from yolojax.data.formats.folders import DRAWN
from yolojax.data.image_files import IMAGE_SUFFIXES
from yolojax.data.records import Picture


class Detection(NamedTuple):
    label: str
    score: float
    box: tuple[float, float, float, float]
    """x1, y1, x2, y2 in the upright image's pixels."""


@dataclass(frozen=True)
class Found:
    picture: Picture
    detections: list[Detection]
    """Best first."""
    classes: tuple[str, ...]
    truncated: bool
    """Whether there were more than `nms.max_detections`."""

    def draw(self) -> Image.Image:
        return draw_boxes(
            self.picture.pixels(),
            np.reshape([each.box for each in self.detections], (-1, 4)),
            [self.classes.index(each.label) for each in self.detections],
            [f"{each.label} {each.score:.2f}" for each in self.detections],
        )


def drawing_files(pictures: Sequence[Picture], out: Path) -> list[Path]:
    """Where to save each drawing: in the images' own tree, under names that no original has."""
    files = [Path(os.path.normpath(Path(each.place).absolute())) for each in pictures]
    root = os.path.commonpath([file.parent for file in files])

    def drawn(file: Path) -> str:
        is_usual = file.suffix.lower() in IMAGE_SUFFIXES
        return f"{file.stem}{DRAWN}{file.suffix}" if is_usual else f"{file.name}{DRAWN}.png"

    return [out / file.relative_to(root).with_name(drawn(file)) for file in files]
