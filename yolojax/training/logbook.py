"""A run's metrics, written as JSON lines and as TensorBoard events."""

import json
import os
import shutil
import time
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from yolojax import storage
from yolojax.errors import InputError
from yolojax.training.run_folder import RunFolder


class Logbook:
    """Opens the log as it stood at `step`, so that steps that are redone appear once.

    Without a folder it writes nothing.
    """

    def __init__(self, folder: RunFolder | None, step: int) -> None:
        self._folder, self.lines = folder, list[dict[str, Any]]()
        if folder is None:
            return
        self.lines = [line for line in folder.metrics() if line["step"] <= step]
        if step and step not in (line["step"] for line in self.lines):
            raise InputError(
                f"{folder.metrics_file} stops before the checkpoint at step {step}. "
                "Restore it, or use another --out."
            )
        storage.write_text(folder.metrics_file, "".join(map(_as_text, self.lines)))
        shutil.rmtree(folder.tensorboard, ignore_errors=True)
        # A TensorBoard that is watching reads on only in a file with a later name.
        self._events_file = folder.tensorboard / f"events.out.tfevents.{time.time_ns()}"
        with storage.writing(self._events_file) as stream:
            for event in (Event(file_version="brain.Event:2"), *map(_as_event, self.lines)):
                RecordWriter(stream).write(event.SerializeToString())

    def write(self, line: dict[str, Any]) -> None:
        self.lines.append(line)
        if self._folder:
            with storage.appending(self._folder.metrics_file) as stream:
                stream.write(_as_text(line).encode())
            # Not TensorBoard's `Writer`, whose thread dies unseen on a full disk.
            with storage.appending(self._events_file) as stream:
                RecordWriter(stream).write(_as_event(line).SerializeToString())

    def sync(self) -> None:
        if self._folder:
            with storage.appending(self._folder.metrics_file) as stream:
                os.fsync(stream)


def _as_event(line: dict[str, Any]) -> Event:
    scalars: dict[str, float] = {}
    for name, value in line.items():
        if isinstance(value, list):
            scalars |= {f"{name}/{n / len(value):g}": share for n, share in enumerate(value)}
        elif name != "step" and value is not None:
            scalars[name] = value
    values = [scalar_pb(name, value).value[0] for name, value in scalars.items()]
    return Event(wall_time=time.time(), step=line["step"], summary=Summary(value=values))


def _as_text(line: dict[str, Any]) -> str:
    return json.dumps(line, allow_nan=False) + "\n"
