"""Run a network over pictures and collect what it finds."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PyTree, UInt8

from yolojax.boxes.suppression import Survivors, nms
from yolojax.config import Config, NmsConfig
from yolojax.data.batches import loader_threads, prefetch
from yolojax.data.placement import letterbox
from yolojax.data.records import Picture
from yolojax.detection.coding import BOX, class_scores, decode
from yolojax.detection.slots import all_slots
from yolojax.metrics.tables import Detections
from yolojax.models.tracing import Variables
from yolojax.models.yolov3 import YOLOv3
from yolojax.training.parallel import Devices, map_images
from yolojax.training.step import to_unit_range


class Predictions(NamedTuple):
    detections: Detections
    truncated: Bool[np.ndarray, " images"]
    """Those that had more detections than `nms.max_detections`."""
    is_finite: bool
    """Whether every raw output was; NMS would pass over the others without a sign."""


def predict(
    model: YOLOv3,
    variables: Variables,
    anchors: Float[np.ndarray, "anchors 2"],
    pictures: Sequence[Picture],
    config: Config,
    devices: Devices,
    images_per_device: int,
    on_progress: Callable[[int], None] = lambda images: None,
) -> Predictions:
    """Detections in each picture's own pixels. Batch size and device count do not change them."""
    side, batch_size = config.size, len(devices) * images_per_device
    placements = [letterbox(picture, side) for picture in pictures]

    def load(first: int) -> UInt8[np.ndarray, "batch side side 3"]:
        images = np.zeros((batch_size, side, side, 3), np.uint8)
        rows = slice(first, first + batch_size)
        for image, picture, placement in zip(
            images, pictures[rows], placements[rows], strict=False
        ):
            image[:] = placement.paste(placement.resize(picture.pixels()))
        return images

    detect, outputs = _detector(model, config.nms, devices), []
    for images in prefetch(load, range(0, len(pictures), batch_size), loader_threads(config)):
        outputs.append(detect((variables, anchors), images))
        on_progress(min(len(outputs) * batch_size, len(pictures)))
    # The blank images that fill the last batch are cut off here.
    kept, is_finite = jax.tree.map(lambda *parts: np.concatenate(parts)[: len(pictures)], *outputs)
    boxes = np.stack([p.to_original(each) for p, each in zip(placements, kept.boxes, strict=True)])
    detections = Detections(
        kept.mask.nonzero()[0], boxes[kept.mask], kept.labels[kept.mask], kept.scores[kept.mask]
    )
    return Predictions(detections, kept.truncated, bool(is_finite.all()))


@functools.cache
def _detector(
    model: YOLOv3, config: NmsConfig, devices: Devices
) -> Callable[[PyTree, np.ndarray], PyTree]:
    def detect(
        shared: tuple[Variables, Float[Array, "anchors 2"]], images: UInt8[Array, "batch h w 3"]
    ) -> tuple[Survivors, Bool[Array, " batch"]]:
        variables, anchors = shared
        raw = jnp.asarray(model.apply(variables, to_unit_range(images)))
        slots = all_slots(anchors, (images.shape[2], images.shape[1]), model.architecture.scales)

        def in_one_image(raw: Float[Array, "slots channels"]) -> Survivors:
            boxes = decode(raw[:, BOX], slots, model.config.centres)
            return nms(boxes, class_scores(raw, model.config.classes), **vars(config))

        return jax.vmap(in_one_image)(raw), jnp.isfinite(raw).all(axis=(1, 2))

    return map_images(detect, devices)
