"""`yolojax anchors`"""

import json
from dataclasses import dataclass

from yolojax.cli import console
from yolojax.cli.overrides import AnchorFlags, given
from yolojax.config import Config, override
from yolojax.data.fitness import require_objects
from yolojax.data.sources import StoredDataset
from yolojax.data.splits import role


@dataclass(frozen=True, kw_only=True)
class Anchors:
    """Fit nine anchors to a dataset's boxes by k-means under the IoU distance."""

    data: str
    """A dataset in Pascal VOC, COCO, YOLO or TFDS format, or builtin:shapes."""
    split: str = "train"
    """The split whose boxes to fit."""
    size: int = 416
    """Side of the network's input; the anchors are in its pixels."""
    json: bool = False
    """Print the result as one JSON object."""
    overrides: AnchorFlags

    def execute(self) -> int:
        changes = {
            "data": self.data,
            "train_split": "train" if role(self.split) == "val" else self.split,
            "size": self.size,
            "augment.sizes": (),
        }
        config = override(Config(), given(self.overrides) | changes)
        stored, size = StoredDataset(config.source), config.size
        # Images that training would hold out are left out here too.
        dataset = stored.read([self.split, *filter(stored.holds_out, ["val"])])
        require_objects(dataset, self.split)
        console.show_dataset(self.data, dataset)
        from yolojax.detection.anchors import YOLOV3_ANCHORS, fit_anchors, mean_best_iou
        from yolojax.training.setup import letterboxed_shapes

        shapes = letterboxed_shapes(dataset.splits[self.split], size)
        anchors = fit_anchors(shapes)
        fitted, published = (mean_best_iou(shapes, each) for each in (anchors, YOLOV3_ANCHORS))
        if self.json:
            print(json.dumps({"size": size, "anchors": anchors.tolist(), "mean_iou": fitted}))
        else:
            console.say(f"Mean IoU with the best anchor: {fitted:.3f} (YOLOv3's: {published:.3f})")
            print(f"--size {size} --anchors", *(f"{side:.4g}" for side in anchors.flat))
        return 0
