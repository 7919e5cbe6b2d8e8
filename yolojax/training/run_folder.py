"""What a run leaves on disk; docs/runs.md describes each file. Reading it does not import JAX."""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from yolojax import storage
from yolojax.config import Config, MeasureName, ProtocolName, decisive_settings, from_dict, to_dict
from yolojax.data.records import Dataset
from yolojax.errors import InputError
from yolojax.metrics.scoring import Rules, Scores
from yolojax.models.architecture import Architecture
from yolojax.training import migrations


@dataclass(frozen=True)
class Result:
    """How a run ended. One that diverged scores 0, so that it lowers any mean it belongs to."""

    status: Literal["finished", "diverged"]
    step: int
    protocol: ProtocolName
    measure: MeasureName
    scores: Scores
    non_finite: str | None
    """The first quantity to diverge."""
    collisions: int
    """Truths, over the whole run, that lost their slot to a different box."""
    truncated_images: int
    """Scored images that had more detections than `nms.max_detections`."""
    seconds: float

    @property
    def rules(self) -> Rules:
        return Rules(self.protocol, self.measure)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def record_file(self) -> Path:
        return self.path / "run.json"

    @property
    def result_file(self) -> Path:
        return self.path / "result.json"

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def error_file(self) -> Path:
        return self.path / "error.txt"

    @property
    def scored_file(self) -> Path:
        return self.path / "scored.npz"

    @property
    def diagnostics_file(self) -> Path:
        return self.path / "diagnostics.png"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    def record(self) -> dict[str, Any]:
        return storage.read_record(self.record_file, migrations.RUN)

    def config(self) -> Config:
        return from_dict(self.record()["config"])

    def architecture(self) -> Architecture:
        stored = self.record().get("architecture")
        try:
            return TypeAdapter(Architecture).validate_python(stored)
        except (InputError, ValidationError) as error:
            fault = error if isinstance(error, InputError) else "Restore the file."
            raise InputError(f"{self.record_file} has no usable network. {fault}") from None

    def fingerprint(self) -> str:
        return self.record()["data"]["fingerprint"]

    def has_same_test_as(self, other: RunFolder) -> bool:
        """Whether two runs that have ended were scored on the same images, by the same rules."""
        own, theirs = self.record()["data"], other.record()["data"]
        keys = own.keys() & theirs.keys() & {"fingerprint", "scored_fingerprint"}
        rules = {result.rules for result in (self.result(), other.result()) if result}
        return len(rules) == 1 and any(own[key] == theirs[key] for key in keys)

    def result(self) -> Result | None:
        if not self.result_file.exists():
            return None
        return Result(**storage.read_record(self.result_file, migrations.RESULT))

    def metrics(self) -> list[dict[str, Any]]:
        """The logged lines. A last line that an interruption cut short is left out."""
        if not self.metrics_file.exists():
            return []
        *lines, _ = self.metrics_file.read_bytes().split(b"\n")
        try:
            return [json.loads(line) for line in lines if line.strip()]
        except ValueError:
            raise InputError(
                f"{self.metrics_file} has a line that is not JSON. Restore it."
            ) from None

    def has_work(self) -> bool:
        """False for a run that left nothing to continue from, whose folder may be reused."""
        return self.result_file.exists() or bool(saved_steps(self.checkpoints))

    def require_same(
        self,
        config: Config,
        dataset: Dataset,
        digests: Mapping[str, str],
        free: Collection[str] = (),
    ) -> None:
        """Refuse to mix in work that was done differently, apart from the `free` settings."""
        outputs = self.result_file, self.metrics_file, self.tensorboard, self.checkpoints
        storage.refuse_foreign(
            self.record_file, [*outputs, self.scored_file, self.diagnostics_file]
        )
        if not self.has_work():
            return
        before, now = decisive_settings(self.config()), decisive_settings(config)
        digests_before = self.record()["files"]
        # What a file holds decides, not where it lies.
        differences = [
            _difference(name, before[name], value, name in digests and name in digests_before)
            for name, value in now.items()
            if name not in free
            and digests.get(name, value) != digests_before.get(name, before[name])
        ]
        if self.fingerprint() != dataset.fingerprint:
            differences.append("the data's images or labels differ")
        if differences:
            raise InputError(
                f"{self.path} holds a different run: {'; '.join(differences)}. "
                "Use another --out, or restore the settings to continue it."
            )

    def begin(
        self,
        config: Config,
        dataset: Dataset,
        digests: Mapping[str, str],
        architecture: Architecture,
        anchors: list[list[float]],
        launch: dict[str, Any],
    ) -> None:
        """Record what is about to run. A resumed run keeps its earlier launches."""
        earlier = self.record()["launches"] if self.has_work() else []
        scored = {"scored": dataset.splits[config.eval_split]}
        record = {
            "config": to_dict(config),
            "data": {
                "fingerprint": dataset.fingerprint,
                "scored_fingerprint": replace(dataset, splits=scored).fingerprint,
                "classes": dataset.classes,
                "images": {split: len(examples) for split, examples in dataset.splits.items()},
                "notes": dataset.notes,
            },
            "architecture": asdict(architecture),
            "files": digests,
            "anchors": anchors,
            "batch_norm_images": config.batch_norm_images,
            "launches": [*earlier, launch],
        }
        storage.write_record(self.record_file, record)
        self.error_file.unlink(missing_ok=True)

    def finish(self, result: Result) -> None:
        storage.write_record(self.result_file, asdict(result))

    def fail(self, reason: str) -> None:
        """Unlike a result, this does not stop the run from being tried again."""
        storage.write_text(self.error_file, reason)


def saved_steps(checkpoints: Path) -> list[int]:
    """Newest first. Orbax gives a checkpoint its name only when it is whole."""
    names = (each.name for each in checkpoints.glob("*"))
    return sorted(map(int, filter(str.isdecimal, names)), reverse=True)


def _difference(name: str, before: Any, now: Any, in_content: bool) -> str:
    if name == "loss" and in_content and before == now:
        return f"the loss {now} has changed since, or a new JAX or yolojax traces it differently"
    return f"{name} was {before!r} and is now {now!r}{', with other content' * in_content}"
