"""`yolojax detect`"""

import json
from dataclasses import dataclass
from pathlib import Path

import tyro

from yolojax import storage
from yolojax.cli import console
from yolojax.cli.model_flags import ModelFlags
from yolojax.cli.overrides import DetectFlags, given
from yolojax.data.formats.folders import real_places
from yolojax.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Detect(ModelFlags):
    """List the objects in images, and draw them."""

    images: tyro.conf.Positional[tuple[Path, ...]]
    """Image files, and folders of them."""
    out: Path = Path("runs/detect")
    """The folder for the drawings; NAME.jpg becomes NAME.boxes.jpg."""
    min_score: float = 0.5
    """Objectness times class probability must be above this."""
    json: bool = False
    """Print the result as one JSON object."""
    overrides: DetectFlags

    def execute(self) -> int:
        if not self.images:
            raise InputError("Name an image or a folder after the model.")
        detector = self.load(given(self.overrides))
        from yolojax.data.batches import loader_threads, prefetch
        from yolojax.inference.found import drawing_files
        from yolojax.inference.pictures import open_pictures

        named = open_pictures(self.images)
        places = real_places(each.place for each in named)
        pictures = list(dict(zip(places, named, strict=True)).values())
        files = drawing_files(pictures, self.out)
        with console.counting("detecting", len(pictures)) as on_progress:
            found = detector.find(pictures, self.min_score, on_progress)

        def save(number: int) -> None:
            storage.write_image(files[number], found[number].draw())

        list(prefetch(save, range(len(found)), loader_threads(detector.trained.config)))
        rows = [(each.picture.place, detection) for each in found for detection in each.detections]
        if self.json:
            print(json.dumps({"detections": [{"image": i, **d._asdict()} for i, d in rows]}))
        for image, (label, score, box) in [] if self.json else rows:
            print(f"{image}: {label} {score:.3f} ({', '.join(f'{side:.1f}' for side in box)})")
        console.show_truncation(sum(each.truncated for each in found))
        console.say(f"{len(rows):,} detections in {len(found):,} images, drawn in {self.out}")
        return 0
