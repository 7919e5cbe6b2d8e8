"""A network with its weights, read from a run folder or from Darknet's files."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from yolojax.config import Config, override
from yolojax.data.class_names import read_names
from yolojax.errors import InputError
from yolojax.models.architecture import Architecture
from yolojax.models.darknet import sections
from yolojax.models.darknet.cfg import parse_cfg, read_cfg
from yolojax.models.darknet.weights import read_weights
from yolojax.models.tracing import Variables, trace
from yolojax.models.yolov3 import YOLOv3
from yolojax.training import checkpoints
from yolojax.training.run_folder import RunFolder


class Trained(NamedTuple):
    model: YOLOv3
    variables: Variables
    anchors: Float[np.ndarray, "anchors 2"]
    classes: tuple[str, ...]
    config: Config
    """A run's own settings; for Darknet's files, the defaults."""
    notes: tuple[str, ...] = ()
    fingerprint: str = ""
    """Of the data that a run trained on and scored."""


def read_run(path: Path) -> Trained:
    """The weights that the run scored: their average, at the newest checkpoint."""
    folder = RunFolder(path)
    if not folder.record_file.exists():
        runs = sorted(file.parent for file in path.glob(f"*/*/{folder.record_file.name}"))
        mend = f"Name one of its runs, such as {runs[0]}" if runs else "Name train's --out"
        raise InputError(f"{path} is not a run folder. {mend}.")
    record, config, result = folder.record(), folder.config(), folder.result()
    if result and result.status == "diverged":
        raise InputError(f"{path} diverged at step {result.step}. Name another run.")
    model = YOLOv3(folder.architecture(), config.model)
    step, variables = checkpoints.restore_averaged(folder.checkpoints, trace(model).shapes)
    unfinished = f"The run is unfinished: these are the weights of step {step} of {config.steps}"
    return Trained(
        model,
        variables,
        np.array(record["anchors"], np.float32),
        tuple(record["data"]["classes"]),
        override(config, {"augment.sizes": ()}),
        notes=(unfinished,) if step < config.steps else (),
        fingerprint=folder.fingerprint(),
    )


def read_darknet(weights: Path, cfg_file: Path, names: Path, size: int | None) -> Trained:
    text, classes = read_cfg(cfg_file), read_names(names)
    cfg = parse_cfg(text)
    if len(classes) != cfg.classes:
        raise InputError(
            f"{names} has {len(classes)} names, but {cfg_file} has {cfg.classes} classes. "
            "Use the files that came together."
        )
    width, height = cfg.canvas
    if size is None and (width != height or width % 32):
        raise InputError(
            f"{cfg_file} has width={width} and height={height}, but only a square whose side is a "
            "multiple of 32 is supported. Choose one with --size."
        )
    kinds = {
        each.section.nms_kind for each in cfg.layers if isinstance(each.section, sections.Yolo)
    }
    model = YOLOv3(Architecture(cfg.classes, cfg=text))
    return Trained(
        model,
        read_weights(weights, model),
        model.architecture.own_anchors,
        classes,
        override(Config(), {"size": width if size is None else size, "augment.sizes": ()}),
        notes=tuple(
            f"The .cfg's nms_kind={kind} is not read; the nms settings decide"
            for kind in sorted(kinds - {"default"})
        ),
    )
