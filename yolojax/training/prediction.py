"""Run a network over pictures and collect what it finds."""

import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PyTree, UInt8

from yolojax.boxes.suppression import Survivors, nms
from yolojax.config import Config, NmsConfig
from yolojax.data.batches import loader_threads
from yolojax.data.placement import letterbox
from yolojax.data.records import Picture
from yolojax.detection.coding import BOX, class_scores, decode
from yolojax.detection.slots import all_slots
from yolojax.metrics.tables import Detections
from yolojax.models.tracing import Variables
from yolojax.models.yolov3 import YOLOv3
from yolojax.training.inputs import Inputs, canvas_of, forward
from yolojax.training.parallel import Devices, map_inputs, own_devices


class Predictions(NamedTuple):
    detections: Detections
    truncated: Bool[np.ndarray, " images"]
    """Those that had more detections than `nms.max_detections`."""
    is_finite: bool
    """Whether every raw output was; NMS would pass over the others without a sign."""


def letterboxed_batches(
    pictures: Sequence[Picture], config: Config, devices: Devices, images_per_device: int
) -> Iterator[UInt8[np.ndarray, "devices images side side 3"]]:
    """Of each batch, the part that this process's devices take. Blank images fill the last."""
    side, own = config.size, own_devices(devices)

    def fill(image: UInt8[np.ndarray, "side side 3"], picture: Picture) -> None:
        placement = letterbox(picture, side)
        image[:] = placement.paste(placement.resize(picture.pixels()))

    # The threads share each batch, so that an accelerator does not wait long for the first.
    with ThreadPoolExecutor(loader_threads(config)) as pool:
        for first in range(0, len(pictures), len(devices) * images_per_device):
            images = np.zeros((len(own), images_per_device, side, side, 3), np.uint8)
            starts = (first + device * images_per_device for device in own)
            shares = [
                pool.map(fill, share, pictures[start : start + images_per_device])
                for share, start in zip(images, starts, strict=True)
            ]
            deque(chain(*shares), maxlen=0)
            yield images


def predict(
    model: YOLOv3,
    variables: Variables,
    anchors: Float[np.ndarray, "anchors 2"],
    pictures: Sequence[Picture],
    config: Config,
    devices: Devices,
    images_per_device: int,
    on_progress: Callable[[int], None] = lambda images: None,
    batches: Iterable[Inputs] | None = None,
) -> Predictions:
    """Detections in each picture's own pixels. Batch size and device count do not change them.

    `batches` stands in for `letterboxed_batches`, where they have been worked on already.
    """
    batches = batches or letterboxed_batches(pictures, config, devices, images_per_device)
    detect, outputs = _detector(model, config.nms, devices), []
    for inputs in batches:
        outputs.append(detect((variables, anchors), inputs))
        # Fetching only the batch before keeps one queued.
        outputs[-2:-1] = jax.device_get(outputs[-2:-1])
        on_progress(min(len(outputs) * len(devices) * images_per_device, len(pictures)))
    placements = [letterbox(picture, config.size) for picture in pictures]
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
) -> Callable[[PyTree, Inputs], PyTree]:
    def detect(
        shared: tuple[Variables, Float[Array, "anchors 2"]], inputs: Inputs
    ) -> tuple[Survivors, Bool[Array, " batch"]]:
        variables, anchors = shared
        raw = forward(model, variables, inputs)
        slots = all_slots(anchors, canvas_of(inputs), model.architecture.scales)

        def in_one_image(raw: Float[Array, "slots channels"]) -> Survivors:
            boxes = decode(raw[:, BOX], slots, model.config.centres)
            return nms(boxes, class_scores(raw, model.config.classes), **vars(config))

        return jax.vmap(in_one_image)(raw), jnp.isfinite(raw).all(axis=(1, 2))

    return map_inputs(detect, devices)
