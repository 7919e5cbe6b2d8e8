"""Backbones as ImageNet classifiers, scored on one central crop."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import jax
import numpy as np
from jaxtyping import Array, Float, Int, UInt8

from yolojax.config import Config
from yolojax.data.batches import loader_threads, prefetch
from yolojax.data.class_folders import read_class_folders
from yolojax.data.class_names import read_names
from yolojax.data.records import Picture
from yolojax.errors import InputError, repeats
from yolojax.measuring.subjects import Files, OnProgress, Subject
from yolojax.models.classifier import (
    Classifier,
    Weights,
    logits,
    read_classifier,
    untrained_classifier,
)
from yolojax.models.pretrained_files import locate
from yolojax.models.yolov3 import YOLOv3
from yolojax.studies.measurement import Measurement
from yolojax.studies.reduction import MOST_SCORED
from yolojax.training.inputs import Images, to_unit_range

_BATCH = 16


def classifiers(measurement: Measurement, files: Files) -> list[Subject]:
    """Each file takes its backbone's row, or adds one. The other rows have random weights."""
    if files.cfg:
        raise InputError("A classifier's file tells its network. Leave --cfg out.")
    trained = [(file, read_classifier(file)) for file in map(locate, files.models)]
    for name in repeats(each.backbone.name for _, each in trained):
        raise InputError(f"Two of --models are a {name}. Measure them one at a time.")
    data, most = measurement.settings.get("data"), MOST_SCORED if measurement.is_reduced else None
    folders = read_class_folders(Path(data), most) if data else None

    by_name = {each.backbone.name: (file, each) for file, each in trained}
    subjects = []
    for name in dict.fromkeys([*measurement.backbones, *by_name]):
        file, classifier = by_name.get(name) or (None, untrained_classifier(name))
        for size in measurement.sizes:
            subject = Subject(
                name,
                size,
                classifier.parameters,
                classifier.operations(size),
                partial(_forward, classifier.model),
                classifier.weights,
                measurement.published.get(name, {}),
            )
            if file and folders:
                order = _class_order(file, files.names, [file for file, _ in trained])
                labels = folders.labels(order, len(classifier.weights.bias))
                score = partial(accuracy, classifier, folders.pictures, labels, size)
                subject = subject._replace(images=len(labels), score=score)
            subjects.append(subject)
    return subjects


def _class_order(file: Path, names: Path | None, everyone: Sequence[Path]) -> Sequence[str] | None:
    """Darknet and timm number ImageNet's classes differently, so one list never serves both."""
    if file.suffix == ".safetensors":
        is_ours = all(each.suffix == file.suffix for each in everyone)
        return read_names(names) if names and is_ours else None
    if names is None:
        raise InputError(
            f"Darknet has its own order of classes. To score {file}, "
            "give its imagenet.labels.list with --names."
        )
    return read_names(names)


def _forward(model: YOLOv3, weights: Weights, images: Images) -> Float[Array, "b classes"]:
    return logits(model, weights, to_unit_range(images))


def central_crop(picture: Picture, side: int) -> UInt8[np.ndarray, "side side 3"]:
    """The largest central square, resized bilinearly."""
    short = min(picture.width, picture.height)
    left, top = (picture.width - short) // 2, (picture.height - short) // 2
    square = picture.pixels()[top : top + short, left : left + short]
    return cv2.resize(square, (side, side), interpolation=cv2.INTER_LINEAR)


def accuracy(
    classifier: Classifier,
    pictures: Sequence[Picture],
    labels: Int[np.ndarray, " images"],
    side: int,
    on_progress: OnProgress,
) -> dict[str, float | None]:
    def load(first: int) -> UInt8[np.ndarray, "batch side side 3"]:
        images = np.zeros((_BATCH, side, side, 3), np.uint8)
        for image, picture in zip(images, pictures[first : first + _BATCH], strict=False):
            image[:] = central_crop(picture, side)
        return images

    forward, weights = (
        jax.jit(partial(_forward, classifier.model)),
        jax.device_put(classifier.weights),
    )
    outputs = []
    for images in prefetch(load, range(0, len(pictures), _BATCH), loader_threads(Config())):
        outputs.append(np.asarray(forward(weights, images)))
        on_progress(min(len(outputs) * _BATCH, len(pictures)))
    scores = np.concatenate(outputs)[: len(pictures)]
    if not np.isfinite(scores).all():
        raise InputError(f"The outputs of {classifier.backbone.name} are not finite.")
    # A tie counts against the right class.
    ranks = (scores >= scores[np.arange(len(labels)), labels, None]).sum(axis=1)
    return {f"Top-{k}": float((ranks <= k).mean()) for k in (1, 5)}
