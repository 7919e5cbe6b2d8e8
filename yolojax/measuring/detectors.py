"""Detectors at several input sizes."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from yolojax.data.fitness import require_objects
from yolojax.errors import InputError
from yolojax.inference import load
from yolojax.inference.scored_split import open_scored_split
from yolojax.measuring.subjects import Files, OnProgress, Subject
from yolojax.metrics.relabelling import Relabelling
from yolojax.metrics.scoring import Rules, evaluate
from yolojax.metrics.tables import ground_truth
from yolojax.models.architecture import Architecture
from yolojax.models.initial_weights import initial_variables
from yolojax.models.operations import count_network
from yolojax.models.tracing import Variables
from yolojax.models.variables import count
from yolojax.models.yolov3 import YOLOv3
from yolojax.recipes import SMALL
from yolojax.studies.measurement import Measurement
from yolojax.training.inputs import forward

_YOLOV3 = Architecture(classes=80)


def detectors(measurement: Measurement, files: Files) -> list[Subject]:
    """The named ones; or else YOLOv3 with random weights, which can only be timed."""
    if len(files.models) > 1 and files.cfg:
        raise InputError("One --cfg cannot serve several models. Give each a .cfg of its own name.")
    if files.models:
        return [each for model in files.models for each in _trained(measurement, model, files)]
    is_small = measurement.is_reduced
    model = YOLOv3(Architecture.of(SMALL.model, _YOLOV3.classes) if is_small else _YOLOV3)
    name, variables = "small YOLOv3" if is_small else "YOLOv3", initial_variables(model, 0)
    return [_unscored(measurement, name, model, variables, size) for size in measurement.sizes]


def _unscored(
    measurement: Measurement, name: str, model: YOLOv3, variables: Variables, size: int
) -> Subject:
    operations = count_network(model.architecture).forward(size)
    is_the_papers = operations == count_network(_YOLOV3).forward(size)
    published = measurement.published.get(size, {}) if is_the_papers else {}
    parameters = count(variables["params"])
    return Subject(
        name, size, parameters, operations, partial(forward, model), variables, published
    )


def _trained(measurement: Measurement, name: str, files: Files) -> Iterator[Subject]:
    changes = dict(measurement.settings)
    wanted_split = changes.pop("eval_split", measurement.split if "data" in changes else None)
    own = {setting: value for setting, value in changes.items() if setting.startswith("nms.")}
    own["size"] = measurement.sizes[0]
    detector = load(Path(name), cfg=files.cfg, names=files.names, settings=own)
    trained = detector.trained
    subjects = (
        _unscored(measurement, name, trained.model, trained.variables, size)
        for size in measurement.sizes
    )
    if "data" not in changes and not trained.fingerprint:
        yield from subjects
        return

    config, dataset, split = open_scored_split(trained, changes, wanted_split)
    require_objects(dataset, split)
    relabel, rules = (
        Relabelling(detector.classes, dataset, split),
        Rules(config.protocol, config.measure),
    )
    examples = relabel.dataset.splits[split]

    def score(size: int, on_progress: OnProgress) -> Mapping[str, float | None]:
        found = detector.predict([each.picture for each in examples], {"size": size}, on_progress)
        detections, truths = relabel(found.detections), ground_truth(examples)
        scores = evaluate(detections, truths, relabel.dataset.classes, rules).overall
        return scores | {"truncated_images": int(found.truncated.sum())}

    nms = ", ".join(f"{setting}={value}" for setting, value in vars(config.nms).items())
    notes = f"{rules} on {split} of {config.data}, with nms: {nms}", *trained.notes
    for subject in subjects:
        yield subject._replace(
            images=len(examples),
            score=partial(score, subject.size),
            notes=(*notes, *relabel.dataset.notes),
        )
