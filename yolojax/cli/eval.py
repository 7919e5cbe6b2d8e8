"""`yolojax eval`"""

import json
from dataclasses import dataclass
from pathlib import Path

from yolojax.cli import console, scores
from yolojax.cli.model_flags import ModelFlags
from yolojax.cli.overrides import EvalFlags, given
from yolojax.config import to_dict
from yolojax.data.fitness import labels_to_find, require_objects
from yolojax.metrics.detection_files import EvaluationFolder
from yolojax.metrics.identities import Identities
from yolojax.metrics.relabelling import Relabelling
from yolojax.metrics.scoring import Rules, evaluate
from yolojax.metrics.tables import ground_truth


@dataclass(frozen=True, kw_only=True)
class Eval(ModelFlags):
    """Score a trained network on a split. A run's own settings are the defaults."""

    split: str | None = None
    """Unset: the one that the run scored; or else the dataset's only one, or val."""
    threshold: float | None = None
    """Match at this one overlap, not at 0.50 to 0.95."""
    out: Path | None = None
    """A folder for the detections, as COCO results JSON and as VOC comp4 files."""
    json: bool = False
    """Print the result as one JSON object."""
    overrides: EvalFlags

    def execute(self) -> int:
        changes = given(self.overrides)
        folder = self.out and EvaluationFolder(self.out)
        detector = self.load({k: v for k, v in changes.items() if k.startswith(("size", "nms."))})
        from yolojax.inference.scored_split import open_scored_split

        config, dataset, split = open_scored_split(detector.trained, changes, self.split)
        rules = Rules(config.protocol, config.measure, self.threshold)
        if not folder:
            require_objects(dataset, split, "Give --out to write its detections without a score.")
        relabel = Relabelling(detector.classes, dataset, split)
        dataset, examples = relabel.dataset, dataset.splits[split]
        console.show_dataset(config.data, dataset)
        console.say(f"At {config.size} px; nms: {console.format_fields(to_dict(config)['nms'])}")

        with console.counting("detecting", len(examples)) as on_progress:
            found = detector.predict([each.picture for each in examples], {}, on_progress)
        detections, evaluation = relabel(found.detections), None
        console.show_truncation(truncated := int(found.truncated.sum()))
        if labels_to_find(examples):
            evaluation = evaluate(detections, ground_truth(examples), dataset.classes, rules)
        record = {
            **(scores.as_record(evaluation) if evaluation else {}),
            "model": str(self.model),
            "data": config.data,
            "split": split,
            "images": len(examples),
            "size": config.size,
            "nms": to_dict(config)["nms"],
            "truncated_images": truncated,
            "notes": [*detector.trained.notes, *dataset.notes],
        }
        if folder:
            folder.write(detections, Identities(dataset, split), record)
            console.say(f"Wrote {folder.coco_file} and {folder.comp4}")
        if not evaluation:
            console.say(f"Split {split!r} has no labels, so it has no score")
        if self.json:
            print(json.dumps(record))
        elif evaluation:
            scores.show(evaluation, split, len(examples))
        return 0
