"""What the commands show. Results go to stdout; all else goes to stderr."""

from collections.abc import Mapping

from rich import progress
from rich.console import Console

from yolojax.config import Config, settings
from yolojax.data.records import Dataset
from yolojax.training.run_folder import Result

# Names and paths are the user's text, never rich's markup.
_stderr = Console(stderr=True, markup=False, emoji=False, highlight=False)
stdout = Console(markup=False, emoji=False, highlight=False)


def say(message: str) -> None:
    _stderr.print(message, soft_wrap=True)


def progress_bars() -> progress.Progress:
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        "ETA",
        progress.TimeRemainingColumn(),
        console=_stderr,
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=120,
        disable=not _stderr.is_terminal,
    )


def advance(bars: progress.Progress, bar: progress.TaskID, step: int) -> None:
    """A bar's clock starts at its first news, so that resumed steps do not count as speed."""
    if next(task for task in bars.tasks if task.id == bar).started:
        bars.update(bar, completed=step)
    else:
        bars.reset(bar, completed=step)


def show_dataset(source: str, dataset: Dataset) -> None:
    say(f"{source}: {dataset.summary()}")
    for note in dataset.notes:
        say(f"  {note}")


def show_settings(config: Config) -> None:
    groups: dict[str, list[str]] = {}
    for name, value in settings(config).items():
        group, _, field = name.rpartition(".")
        groups.setdefault(group or "run", []).append(f"{field}={value}")
    for group, fields in groups.items():
        say(f"  {group}: {', '.join(fields)}")


def format_scores(scores: Mapping[str, float | None]) -> str:
    return "  ".join(f"{name} {score:.3f}" for name, score in scores.items() if score is not None)


def describe(result: Result) -> str:
    if result.status == "diverged":
        return f"diverged at step {result.step}: {result.non_finite} is not finite"
    return format_scores(result.scores)
