"""`yolojax data`"""

import json
from dataclasses import dataclass
from pathlib import Path

import tyro

from yolojax import storage
from yolojax.cli import console
from yolojax.cli.overrides import DataFlags, given
from yolojax.config import Config, override
from yolojax.data.formats.folders import SAMPLES
from yolojax.data.records import Dataset
from yolojax.data.survey import PERCENTILES, Statistics, open_everything, shared_images, statistics
from yolojax.recipes import RecipeName, recipe

_ROWS = {
    "images": "Images",
    "empty_images": "  with no object",
    "boxes": "Boxes",
    "difficult": "  difficult",
    "crowds": "  crowds",
    "most_boxes": "  most in one image",
    "image_side": "Image's long side",
    "box_side": "Root of box area",
    "box_aspect": "Box width / height",
}


@dataclass(frozen=True, kw_only=True)
class Data:
    """Check a dataset, summarise it, and draw some of its augmented training samples."""

    path: tyro.conf.Positional[str]
    """A dataset in Pascal VOC, COCO, YOLO or TFDS format, or builtin:shapes."""
    out: Path = Path("runs/data")
    """The folder for the contact sheet, DATASET.samples.jpg."""
    recipe: RecipeName = "quick"
    """Whose size and augmentation the samples have."""
    labels_only: bool = False
    """Leave the images unopened where the labels state their sizes, and draw nothing."""
    json: bool = False
    """Print the result as one JSON object."""
    overrides: DataFlags

    def execute(self) -> int:
        config = override(recipe(self.recipe, 1), given(self.overrides) | {"data": self.path})
        dataset = open_everything(config.source, self.labels_only)
        console.show_dataset(self.path, dataset)
        splits = {name: statistics(each, dataset.classes) for name, each in dataset.splits.items()}
        shared = shared_images(dataset)
        for (first, second), images in shared:
            console.say(
                f"  Images in both {first} and {second}: {len(images):,}, "
                f"such as {images[0][0]!r} and {images[0][1]!r}"
            )
        sheet = self._draw(dataset, config)
        if self.json:
            record = {
                "format": dataset.format,
                "classes": dataset.classes,
                "splits": {name: each._asdict() for name, each in splits.items()},
                "shared": [each._asdict() for each in shared],
                "notes": dataset.notes,
                "contact_sheet": sheet and str(sheet),
            }
            print(json.dumps(record))
        else:
            _show(splits, dataset.classes)
        return 0

    def _draw(self, dataset: Dataset, config: Config) -> Path | None:
        split = min(dataset.splits, key=lambda name: name != config.train_split)
        if self.labels_only or not dataset.splits[split][0].picture.digest:
            return None
        from yolojax.data.contact_sheet import contact_sheet  # OpenCV is slow to import.

        file = self.out / f"{Path(self.path.replace(':', '-')).resolve().stem}{SAMPLES}.jpg"
        storage.write_image(file, contact_sheet(dataset.splits[split], dataset.classes, config))
        console.say(f"Drew augmented samples of {split} in {file}")
        return file


def _show(splits: dict[str, Statistics], classes: tuple[str, ...]) -> None:
    def cell(value: int | list[float]) -> str:
        if isinstance(value, int):
            return f"{value:,}"
        return " ".join(f"{each:.0f}" if each >= 10 else f"{each:.2g}" for each in value)

    every = splits.values()
    rows = [[title, *(cell(getattr(each, n)) for each in every)] for n, title in _ROWS.items()]
    console.show_table(["", *splits], rows)
    print(f"  The last three rows are the percentiles {PERCENTILES}, and lengths are in pixels.")
    rows = [[name, *(cell(each.per_class[name]) for each in every)] for name in classes]
    console.show_table(["Boxes of the class", *splits], rows)
