"""What the commands show. Results go to stdout; all else goes to stderr."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table

from yolojax.config import Config, settings
from yolojax.data.records import Dataset
from yolojax.metrics.scoring import PRECISIONS
from yolojax.studies.tables import Summary
from yolojax.training.run_folder import Result

BAD_INPUT = 2
"""The exit status."""

# Names and paths are the user's text, never rich's markup.
_stderr = Console(stderr=True, markup=False, emoji=False, highlight=False)
# So wide that a table never breaks a number across lines.
stdout = Console(markup=False, emoji=False, highlight=False, width=10_000)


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


@contextmanager
def counting(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """One bar, and the function that tells it how many are done."""
    with progress_bars() as bars:
        bar = bars.add_task(description, total=total, start=False)
        yield lambda done: advance(bars, bar, done)


def show_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    figures = (Column(name, justify="right") for name in header[1:])
    table = Table(header[0], *figures, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    stdout.print(table)


def show_summary(summary: Summary) -> None:
    show_table(summary.header, summary.rows)
    stdout.print(*summary.notes, sep="\n", soft_wrap=True)


def show_truncation(images: int) -> None:
    if images:
        say(f"Images that reached nms.max_detections: {images:,}")


def show_dataset(source: str, dataset: Dataset) -> None:
    say(f"{source}: {dataset.summary()}")
    if dataset.places:
        say(f"  Read as {dataset.format} from {' and '.join(map(str, dataset.places))}")
    for note in dataset.notes:
        say(f"  {note}")


def show_settings(config: Config) -> None:
    groups: dict[str, dict[str, Any]] = {}
    for name, value in settings(config).items():
        group, _, field = name.rpartition(".")
        groups.setdefault(group or "run", {})[field] = value
    for group, fields in groups.items():
        say(f"  {group}: {format_fields(fields)}")


def format_fields(fields: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in fields.items())


def format_scores(scores: Mapping[str, float | None]) -> str:
    return "  ".join(f"{name} {score:.3f}" for name, score in scores.items() if score is not None)


def last_line(error: str) -> str:
    """Of a traceback, the one that says what went wrong."""
    return error.strip().rpartition("\n")[2]


def describe(result: Result) -> str:
    if result.status == "diverged":
        return f"diverged at step {result.step}: {result.non_finite} is not finite"
    return format_scores(
        {name: score for name, score in result.scores.items() if name in PRECISIONS}
    )
