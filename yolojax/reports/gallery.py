"""Each variant's detections on the same few images, beside the labels."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from yolojax.config import override
from yolojax.data.drawing import draw_boxes
from yolojax.data.fitness import open_for_training
from yolojax.data.records import Example
from yolojax.errors import InputError
from yolojax.metrics.scored import read_scored
from yolojax.metrics.tables import Detections
from yolojax.studies.sweep_folder import Run

MIN_SCORE = 0.3

_IMAGES, _SIDE, _MOST_VARIANTS = 3, 360, 12


class Strip(NamedTuple):
    title: str
    pictures: list[Image.Image]


def draw_gallery(runs: Sequence[Run], data: str | None) -> list[Strip]:
    """Of each variant's first run that has detections. The images are evenly spaced, not picked."""
    usable = [run for run in runs if run.has_detections]
    if not usable:
        return []
    first = usable[0].folder
    config = override(first.config(), {"data": data} if data else {})
    dataset = open_for_training(config.source, config.eval_split)
    if dataset.fingerprint != first.fingerprint():
        raise InputError(f"{config.data} is not the data that {first.path} was scored on.")
    examples = dataset.splits[config.eval_split]
    labelled = np.flatnonzero([len(each.boxes) for each in examples])
    chosen = labelled[np.unique(np.linspace(0, len(labelled) - 1, _IMAGES).astype(int))]

    def labels(example: Example) -> Image.Image:
        captions = [dataset.classes[label] for label in example.labels]
        return _draw(example, example.boxes, example.labels, captions)

    def found(number: int, detections: Detections) -> Image.Image:
        own = detections.take(
            np.flatnonzero((detections.image == number) & (detections.scores > MIN_SCORE))
        )
        captions = [
            f"{dataset.classes[n]} {s:.2f}" for n, s in zip(own.labels, own.scores, strict=True)
        ]
        return _draw(examples[number], own.boxes, own.labels, captions)

    firsts: dict[str, Run] = {}
    for run in (run for run in usable if run.folder.fingerprint() == dataset.fingerprint):
        firsts.setdefault(run.variant, run)
    strips = [Strip("Labels", [labels(examples[number]) for number in chosen])]
    for run in list(firsts.values())[:_MOST_VARIANTS]:
        detections = read_scored(run.folder.scored_file).detections
        strips.append(
            Strip(f"{run.variant}, seed {run.seed}", [found(n, detections) for n in chosen])
        )
    return strips


def _draw(
    example: Example, boxes: np.ndarray, labels: np.ndarray, captions: list[str]
) -> Image.Image:
    picture = example.picture
    scale = _SIDE / max(picture.width, picture.height)
    size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
    pixels = cv2.resize(picture.pixels(), size, interpolation=cv2.INTER_AREA)
    return draw_boxes(pixels, boxes * scale, labels.tolist(), captions)
