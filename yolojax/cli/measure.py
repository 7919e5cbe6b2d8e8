"""`yolojax run`, for an experiment that trains nothing."""

from pathlib import Path

from yolojax import process
from yolojax.cli import console
from yolojax.studies.measurement import Measurement


def measure(
    measurement: Measurement,
    out: Path,
    models: tuple[str, ...],
    cfg: Path | None,
    names: Path | None,
    *,
    dry_run: bool,
) -> None:
    process.tune_for_jax()
    from yolojax.measuring.classifiers import classifiers
    from yolojax.measuring.detectors import detectors
    from yolojax.measuring.outcome import MeasurementFolder, draw_speeds, tabulate
    from yolojax.measuring.subjects import Files

    folder = MeasurementFolder(out)
    prepare = classifiers if measurement.backbones else detectors
    subjects = prepare(measurement, Files(models, cfg, names))
    if dry_run:
        for each in subjects:
            scoring = f"scored on {each.images:,} images" if each.images else "not scored"
            print(f"{each.name} at {each.size} px: {each.operations:.2g} FLOPs an image, {scoring}")
        operations = sum(each.images * each.operations for each in subjects)
        images = sum(each.images for each in subjects)
        print(f"Scoring: {images:,} images and about {operations:.2g} FLOPs")
        return

    records = []
    for subject in subjects:
        with console.counting(f"{subject.name}, {subject.size} px", subject.images) as on_progress:
            records.append(subject.measure(on_progress))
    table = tabulate(measurement, subjects, records)
    folder.write(records, table, draw_speeds(measurement, subjects, records))
    console.show_summary(table)
    console.say(f"Wrote the table into {folder.path}")
