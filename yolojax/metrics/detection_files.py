"""Files of detections, in either format."""

from pathlib import Path
from typing import Any

from yolojax import storage
from yolojax.errors import InputError
from yolojax.metrics.coco_results import format_coco_results, read_coco_results
from yolojax.metrics.comp4 import format_comp4, read_comp4
from yolojax.metrics.identities import Identities
from yolojax.metrics.tables import Detections


def read_detections(path: Path, known: Identities) -> Detections:
    """COCO results JSON, one comp4 file, or a folder that holds either kind."""
    if not path.exists():
        raise InputError(f"There is no file or folder {str(path)!r}. Correct --detections.")
    below = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
    if texts := [file for file in below if file.suffix.lower() == ".txt"]:
        return read_comp4(texts, known)
    if len(jsons := [file for file in below if file.suffix.lower() == ".json"]) == 1:
        return read_coco_results(jsons[0], known)
    raise InputError(f"{path} holds no comp4 .txt files, and no single .json file. Name one.")


class EvaluationFolder:
    """One model's detections on one split, in both formats. A later evaluation replaces them."""

    def __init__(self, path: Path) -> None:
        self.path, self.record_file = path, path / "evaluation.json"
        self.coco_file, self.comp4 = path / "detections.json", path / "comp4"
        storage.require_replaceable(self.record_file, [self.coco_file, self.comp4])

    def write(self, detections: Detections, known: Identities, record: dict[str, Any]) -> None:
        coco, comp4 = format_coco_results(detections, known), format_comp4(detections, known)
        with storage.exclusive(self.path):
            storage.write_record(self.record_file, record)
            storage.write_text(self.coco_file, coco)
            self.comp4.mkdir(exist_ok=True)
            for earlier in self.comp4.glob("comp4_det_*.txt"):
                earlier.unlink()
            for name, text in comp4.items():
                storage.write_text(self.comp4 / name, text)
