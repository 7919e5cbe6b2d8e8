"""A sweep's progress: a bar for the whole, one for each run under way, a line as each ends."""

from collections.abc import Sequence

from rich.progress import Progress, TaskID

from yolojax.cli import console
from yolojax.studies.plan import PlannedRun
from yolojax.studies.sweep_folder import SweepFolder
from yolojax.studies.workers import Advanced, Ended


class SweepProgress:
    def __init__(self, bars: Progress, folder: SweepFolder, runs: Sequence[PlannedRun]) -> None:
        self._bars, self._folder = bars, folder
        self._total = sum(run.config.steps for run in runs)
        self._whole = bars.add_task("all runs", total=self._total)
        self._run_bars: dict[str, TaskID] = {}
        self._steps: dict[str, int] = {}

    def __call__(self, news: Advanced | Ended) -> None:
        run = news.run
        before = self._steps.get(run.name)
        if isinstance(news, Ended):
            self._total -= run.config.steps - (before or 0)
            if before is not None:
                self._bars.remove_task(self._run_bars[run.name])
            console.say(f"{run.name}: {self._outcome(news)}")
        else:
            if before is None:
                self._run_bars[run.name] = self._bars.add_task(run.name, False, run.config.steps)
                self._total -= news.step  # Steps from an earlier launch are not speed.
            else:
                self._bars.advance(self._whole, news.step - before)
            self._steps[run.name] = news.step
            console.advance(self._bars, self._run_bars[run.name], news.step)
        self._bars.update(self._whole, total=self._total)

    def _outcome(self, news: Ended) -> str:
        folder = self._folder.folder_of(news.run)
        if result := folder.result():
            return console.describe(result)
        return f"failed: {console.last_line(news.error or '')} (see {folder.error_file})"
