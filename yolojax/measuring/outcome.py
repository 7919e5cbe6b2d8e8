"""A measurement's table, its plot of accuracy against time, and their folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
from matplotlib.figure import Figure

from yolojax import figures, storage
from yolojax.measuring.subjects import Subject
from yolojax.process import usable_cores
from yolojax.studies.measurement import FORMATS, Measurement
from yolojax.studies.table_formats import as_csv, as_latex, as_markdown
from yolojax.studies.tables import Summary, reduced_note, side_by_side, those_that_apply
from yolojax.training.provenance import software

Record = Mapping[str, Any]


def hardware() -> str:
    device = jax.local_devices()[0]
    cores = f"{len(usable_cores())} CPU core(s)"
    return cores if device.platform == "cpu" else f"one {device.device_kind}"


def tabulate(
    measurement: Measurement, subjects: Sequence[Subject], records: Sequence[Record]
) -> Summary:
    published = [subject.published for subject in subjects]
    columns = side_by_side(measurement.columns, published)
    rows = [
        [record["Network"], str(record["Size"]), *columns.row(_text(record), _text(theirs, "g"))]
        for record, theirs in zip(records, published, strict=True)
    ]
    scored = {subject.images for subject in subjects} - {0}
    counts = " and ".join(f"{images:,}" for images in sorted(scored))
    notes = {
        reduced_note(measurement.table): measurement.is_reduced,
        f"Times are the median forward pass of one image on {hardware()}, without NMS.": True,
        "A score needs trained weights (--models) and data (--data).": not all(
            subject.images for subject in subjects
        ),
        f"Scores are over {counts} images.": scored,
        f"They do not reproduce {measurement.table}, which takes {measurement.images:,}.": (
            scored - {measurement.images} and not measurement.is_reduced
        ),
        **{f"{note}.": True for subject in subjects for note in subject.notes},
        "Some images reached nms.max_detections.": any(r.get("truncated_images") for r in records),
    }
    caption = [measurement.caption] if measurement.caption and any(published) else []
    return Summary(["Network", "Size", *columns.header], rows, [those_that_apply(notes), *caption])


def _text(values: Record, style: str = "") -> dict[str, str]:
    known = (name for name in FORMATS if values.get(name) is not None)
    return {name: format(values[name], style or FORMATS[name]) for name in known}


def draw_speeds(
    measurement: Measurement, subjects: Sequence[Subject], records: Sequence[Record]
) -> Figure | None:
    """The published times are another machine's, so they get a panel of their own."""
    score = "Top-1" if any("Top-1" in record for record in records) else "AP"
    published: Sequence[Record] = [
        {**subject.published, "Network": subject.name, "Size": subject.size}
        for subject in subjects
        if subject.images == measurement.images  # A figure has no caption to say that data differ.
    ]
    sides = {
        title: points
        for title, own in ((f"Measured on {hardware()}", records), ("Published", published))
        if (points := [each for each in own if each.get(score) is not None and "FPS" in each])
    }
    if not any(record.get(score) is not None for record in records):
        return None
    names = list(dict.fromkeys(subject.name for subject in subjects))
    figure, (panels,) = figures.grid(1, len(sides), (4.6, 3.4), sharey=True)
    for panel, (title, points) in zip(panels, sides.items(), strict=True):
        for number, name in enumerate(names):
            own = [each for each in points if each["Network"] == name]
            places = [(each.get("ms", 1000 / each["FPS"]), each[score]) for each in own]
            panel.plot(*zip(*places, strict=True), marker="o", **figures.line_style(number))
            for each, place in zip(own, places, strict=True):
                panel.annotate(each["Size"], place, (4, -11), textcoords="offset points")
        panel.set(title=title, xlabel="Milliseconds for one image", ylabel=score)
        panel.margins(0.12)
        panel.grid(alpha=0.3)
    figures.add_legend(figure, names)
    return figure


class MeasurementFolder:
    """A later measurement replaces an earlier one."""

    def __init__(self, path: Path) -> None:
        self.path, self.record_file = path, path / "measurement.json"
        self._texts = [path / name for name in ("results.csv", "table.md", "table.tex")]
        self._figure = path / "speed.pdf"
        storage.require_replaceable(self.record_file, [*self._texts, self._figure])

    def write(self, records: Sequence[Record], table: Summary, figure: Figure | None) -> None:
        fields = dict.fromkeys(name for record in records for name in record)
        rows = [fields | dict(record) for record in records]
        with storage.exclusive(self.path):
            record = {"rows": rows, "notes": table.notes, "hardware": hardware(), **software()}
            storage.write_record(self.record_file, record)
            texts = as_csv(rows), as_markdown(table), as_latex(table)
            for file, text in zip(self._texts, texts, strict=True):
                storage.write_text(file, text)
            self._figure.unlink(missing_ok=True)
            if figure:
                figures.save(figure, self._figure)
