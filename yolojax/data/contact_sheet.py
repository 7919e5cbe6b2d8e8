"""The first samples that a run would train on, side by side with their labels."""

from collections.abc import Sequence

from PIL import Image

from yolojax.config import Config, override
from yolojax.data.batches import TrainingBatches
from yolojax.data.drawing import draw_boxes
from yolojax.data.records import Example

_COLUMNS, _ROWS, _GAP = 5, 3, 4
_LEAST_SIDE = 320  # Smaller samples are enlarged, to leave room for the captions.


def contact_sheet(
    examples: Sequence[Example], classes: Sequence[str], config: Config
) -> Image.Image:
    one_batch = {"batch_size": _COLUMNS * _ROWS, "micro_batches": 1, "model.batch_norm_group": 0}
    batch = TrainingBatches(examples, override(config, one_batch))(0)
    zoom = -(-_LEAST_SIDE // batch.images.shape[1])
    pitch = zoom * batch.images.shape[1] + _GAP
    sheet = Image.new("RGB", (_COLUMNS * pitch - _GAP, _ROWS * pitch - _GAP), "white")
    for number, (image, boxes, labels, mask) in enumerate(zip(*batch, strict=True)):
        pixels, shown = image.repeat(zoom, 0).repeat(zoom, 1), labels[mask].tolist()
        tile = draw_boxes(pixels, zoom * boxes[mask], shown, [classes[label] for label in shown])
        sheet.paste(tile, (number % _COLUMNS * pitch, number // _COLUMNS * pitch))
    return sheet
