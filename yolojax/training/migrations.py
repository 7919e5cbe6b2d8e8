"""Records of older formats, as the current one has them."""

from dataclasses import asdict

from yolojax.config import from_dict
from yolojax.models.architecture import Architecture
from yolojax.storage import Migrations, Record


def _add_architecture(record: Record) -> Record:
    """Format 1 had no pretrained weights or .cfg files, so its settings told the whole network."""
    model, classes = from_dict(record["config"]).model, len(record["data"]["classes"])
    return record | {"architecture": asdict(Architecture.of(model, classes)), "files": {}}


RUN: Migrations = {1: _add_architecture}
RESULT: Migrations = {1: lambda record: record | {"measure": "iou"}}
