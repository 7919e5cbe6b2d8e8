"""`yolojax report`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import tyro

from yolojax.cli import console
from yolojax.studies.results import open_results


@dataclass(frozen=True, kw_only=True)
class Report:
    """Write a sweep's or a run's tables and figures as HTML, Markdown, LaTeX, CSV and PDF."""

    folder: tyro.conf.Positional[Path]
    """The --out of run or train."""
    baseline: str | None = None
    """The variant that the others are compared with. Unset: the sweep's."""
    score: Literal["AP", "AP50", "AP75"] = "AP"
    """What they are compared by."""
    data: str | None = None
    """Where the data is now, if it has moved. Only the drawn detections need it."""
    out: Path | None = None
    """Unset: FOLDER/report."""

    def execute(self) -> int:
        results = open_results(self.folder)
        from yolojax.reports.report import ReportFolder, make_report  # Slow to import.

        folder = ReportFolder(self.out or self.folder / "report")
        with console.counting("resampling", len(results.runs)) as on_progress:
            report = make_report(results, self.baseline, self.score, self.data, on_progress)
        folder.write(report)
        for summary in report.main_tables:
            console.show_summary(summary)
        for omission in report.omissions:
            console.say(omission)
        console.say(f"Wrote {folder.path / 'report.html'}, and the tables and figures beside it")
        return 0
