"""`yolojax score`"""

import json
from dataclasses import dataclass
from pathlib import Path

from yolojax.cli import console, scores
from yolojax.cli.overrides import ScoreFlags, given
from yolojax.config import Config, override
from yolojax.data.fitness import require_objects
from yolojax.data.sources import StoredDataset
from yolojax.metrics.detection_files import read_detections
from yolojax.metrics.identities import Identities
from yolojax.metrics.scoring import Rules, evaluate
from yolojax.metrics.tables import ground_truth


@dataclass(frozen=True, kw_only=True)
class Score:
    """Score any tool's detections against a dataset's labels."""

    data: str
    """The dataset. Only YOLO labels need their images, for the sizes."""
    detections: Path
    """A COCO results JSON file, or a folder of VOC comp4 files."""
    split: str | None = None
    """The split that the detections are for. Unset: the dataset's only one, or else val."""
    threshold: float | None = None
    """Match at this one overlap, not at 0.50 to 0.95."""
    first_class: int | None = None
    """Take category ids as the dataset's classes in order, counted from this: 0 or 1."""
    json: bool = False
    """Print the result as one JSON object."""
    overrides: ScoreFlags

    def execute(self) -> int:
        config = override(Config(), given(self.overrides) | {"data": self.data})
        rules, stored = (
            Rules(config.protocol, config.measure, self.threshold),
            StoredDataset(config.source),
        )
        split = self.split or stored.usual_split
        dataset = stored.read([split], pixels="unused", every_class=True)
        require_objects(dataset, split)
        examples, known = dataset.splits[split], Identities(dataset, split, self.first_class)
        detections = read_detections(self.detections, known)

        console.show_dataset(self.data, dataset)
        console.say(
            f"{self.detections}: {len(detections.image):,} detections, in "
            f"{len(set(detections.image.tolist())):,} of the {len(examples):,} images"
        )
        console.say("  Images joined by {images}, classes by {classes}".format(**known.joined_by))
        evaluation = evaluate(detections, ground_truth(examples), dataset.classes, rules)
        if self.json:
            print(
                json.dumps(scores.as_record(evaluation) | {"split": split, "images": len(examples)})
            )
        else:
            scores.show(evaluation, split, len(examples))
        return 0
