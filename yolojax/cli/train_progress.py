"""What `train` shows, and profiles, while it runs."""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import jax

from yolojax.cli import console
from yolojax.metrics.scoring import HEADLINE_SCORES
from yolojax.training.run import ProgressCallback

_PROFILED = range(10, 20)
"""Steps of a launch: late enough for compilation to be over."""


@contextmanager
def watching(steps: int, profile: Path | None) -> Iterator[ProgressCallback]:
    waits: list[float] = []
    taken = 0

    def on_progress(step: int, line: dict[str, Any] | None) -> None:
        nonlocal taken
        console.advance(bars, bar, step)
        if line is None:
            taken += 1
            if profile and taken == _PROFILED.start:
                tracing.enter_context(jax.profiler.trace(profile))
            elif taken == _PROFILED.stop:
                tracing.close()
            return
        waits.append(line["input_wait"])
        bars.update(bar, description=f"loss {line['loss']:.2f}")
        if "AP" in line:
            scores = console.format_scores({name: line[name] for name in HEADLINE_SCORES})
            console.say(f"step {step}: {scores}")

    with console.progress_bars() as bars, ExitStack() as tracing:
        bar = bars.add_task("training", total=steps, start=False)
        yield on_progress
    if waits:
        console.say(f"Share of the time spent waiting for input: {statistics.median(waits):.0%}")
    if profile:
        too_few = f"No profile was written: it begins after {_PROFILED.start} steps"
        console.say(too_few if taken < _PROFILED.start else f"Wrote a profile to {profile}")
