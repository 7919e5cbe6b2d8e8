"""A run's metrics, written as JSON lines and as TensorBoard events."""

import json
import shutil
from typing import Any

from tensorboard.summary import Writer

from yolojax import storage
from yolojax.errors import InputError
from yolojax.training.run_folder import RunFolder


class Logbook:
    """Opens the log as it stood at `step`, so that steps that are redone appear once."""

    def __init__(self, folder: RunFolder, step: int) -> None:
        self.lines = [line for line in folder.metrics() if line["step"] <= step]
        if step and step not in (line["step"] for line in self.lines):
            raise InputError(
                f"{folder.metrics_file} stops before the checkpoint at step {step}. "
                "Restore it, or use another --out."
            )
        storage.write_text(folder.metrics_file, "".join(map(_as_text, self.lines)))
        self._file = folder.metrics_file.open("a", encoding="utf-8", buffering=1)
        shutil.rmtree(folder.tensorboard, ignore_errors=True)
        self._events = Writer(str(folder.tensorboard))
        for line in self.lines:
            self._add_events(line)

    def write(self, line: dict[str, Any]) -> None:
        self.lines.append(line)
        self._file.write(_as_text(line))
        self._add_events(line)
        self._events.flush()

    def close(self) -> None:
        self._file.close()
        self._events.close()

    def _add_events(self, line: dict[str, Any]) -> None:
        for name, value in line.items():
            if isinstance(value, list):
                for number, share in enumerate(value):
                    self._events.add_scalar(f"{name}/{number / len(value):g}", share, line["step"])
            elif name != "step" and value is not None:
                self._events.add_scalar(name, value, line["step"])


def _as_text(line: dict[str, Any]) -> str:
    return json.dumps(line, allow_nan=False) + "\n"
