"""A trained network, ready to use."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from yolojax.config import override
from yolojax.data.records import Picture
from yolojax.errors import InputError
from yolojax.inference.found import Detection, Found
from yolojax.inference.pictures import ImageSource, open_pictures
from yolojax.training.parallel import replicate
from yolojax.training.prediction import Predictions, predict
from yolojax.training.trained import Trained, read_darknet, read_run

MIN_SCORE = 0.5

_CPU_BATCH, _ACCELERATOR_BATCH = 4, 32

OnProgress = Callable[[int], None]
"""Told how many images are done."""


class Detector:
    def __init__(self, trained: Trained, min_score: float = MIN_SCORE) -> None:
        self._devices, self._min_score = tuple(jax.local_devices()), min_score
        self.trained = trained._replace(variables=replicate(trained.variables, self._devices))

    @property
    def classes(self) -> tuple[str, ...]:
        return self.trained.classes

    def detect(self, image: ImageSource, *, min_score: float | None = None) -> Found:
        """The objects in an image file, or in a uint8 RGB array."""
        if isinstance(image, str | Path) and Path(image).is_dir():
            raise InputError(f"{image} is a folder. Pass it to detect_all.")
        return self.detect_all([image], min_score=min_score)[0]

    def detect_all(
        self,
        images: ImageSource | Iterable[ImageSource],
        *,
        min_score: float | None = None,
    ) -> list[Found]:
        """Likewise for several images and folders, in batches."""
        pictures = open_pictures([images] if isinstance(images, str | Path) else images)
        return self.find(pictures, min_score, lambda images: None) if pictures else []

    def find(
        self, pictures: Sequence[Picture], min_score: float | None, on_progress: OnProgress
    ) -> list[Found]:
        changes = {"nms.score_threshold": self._min_score if min_score is None else min_score}
        (image, boxes, labels, scores), truncated, _ = self.predict(pictures, changes, on_progress)
        names = (self.classes[label] for label in labels)
        detections = list(
            map(Detection, names, scores.tolist(), map(tuple, boxes.tolist()), strict=True)
        )
        ends = np.searchsorted(image, np.arange(len(pictures) + 1))
        return [
            Found(picture, detections[start:end], self.classes, bool(is_cut))
            for picture, is_cut, start, end in zip(
                pictures, truncated, ends, ends[1:], strict=False
            )
        ]

    def predict(
        self, pictures: Sequence[Picture], changes: Mapping[str, Any], on_progress: OnProgress
    ) -> Predictions:
        model, variables, anchors, _, config, *_ = self.trained
        most = _CPU_BATCH if self._devices[0].platform == "cpu" else _ACCELERATOR_BATCH
        each = min(most, -(-len(pictures) // len(self._devices)))
        config = override(config, changes)
        found = predict(
            model, variables, anchors, pictures, config, self._devices, each, on_progress
        )
        if not found.is_finite:
            raise InputError("The network's outputs are not finite. Its weights are unusable.")
        return found


def load(
    model: str | Path,
    *,
    cfg: str | Path | None = None,
    names: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Detector:
    """A run folder, or a Darknet .weights file; its .cfg and .names are looked for beside it.

    `settings` may change `size` and the `nms` group.
    """
    settings = settings or {}
    for name in (name for name in settings if name != "size" and not name.startswith("nms.")):
        raise InputError(f"{name} cannot change in a trained network. Only size and nms.* can.")
    trained = read_model(Path(model), cfg, names, settings.get("size"))
    trained = trained._replace(config=override(trained.config, settings))
    return Detector(trained, settings.get("nms.score_threshold", MIN_SCORE))


def read_model(
    path: Path, cfg: str | Path | None, names: str | Path | None, size: int | None
) -> Trained:
    if path.is_dir():
        if cfg or names:
            raise InputError(f"{path} is a run, with its own network. Leave --cfg and --names out.")
        return read_run(path)
    if not path.exists():
        raise InputError(
            f"There is no run folder or .weights file {str(path)!r}. Correct the path."
        )

    def companion(given: str | Path | None, kind: str) -> Path:
        if given is None and not path.with_suffix(f".{kind}").is_file():
            raise InputError(f"{path} has no .{kind} file of its own name. Give one with --{kind}.")
        return Path(given or path.with_suffix(f".{kind}"))

    return read_darknet(path, companion(cfg, "cfg"), companion(names, "names"), size)
