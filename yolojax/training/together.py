"""Train several runs in step, so that each batch passes through a frozen backbone only once."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing
from typing import TypeVar

_Key = TypeVar("_Key")

Turns = Generator[int, None, None]
"""A run that pauses before each step, and tells its number."""


def take_turns(runs: Mapping[_Key, Turns]) -> Iterator[tuple[_Key, Exception | None]]:
    """Always advance the run that is furthest behind. Yields each as it ends or fails.

    If one is interrupted, all are closed.
    """
    next_step = dict.fromkeys(runs, -1)
    with ExitStack() as under_way:
        for run in runs.values():
            under_way.enter_context(closing(run))
        while next_step:
            key = min(next_step, key=next_step.__getitem__)
            try:
                next_step[key] = next(runs[key])
            except Exception as ending:
                del next_step[key]
                yield key, None if isinstance(ending, StopIteration) else ending
