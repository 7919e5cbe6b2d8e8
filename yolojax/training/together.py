"""Train several runs in step, so that each batch passes through a frozen backbone only once."""

from collections.abc import Generator, Iterator, Mapping
from typing import TypeVar

from yolojax.interruptions import Interrupted

_Key = TypeVar("_Key")

Turns = Generator[int, None, None]
"""A run that pauses before each step, and tells its number."""


def take_turns(runs: Mapping[_Key, Turns]) -> Iterator[tuple[_Key, Exception | None]]:
    """Always advance the run that is furthest behind. Yields each as it ends or fails.

    An interruption is passed on only once every run has met it, and saved.
    """
    next_step, interruption = dict.fromkeys(runs, -1), None
    while next_step:
        key = min(next_step, key=next_step.__getitem__)
        try:
            next_step[key] = next(runs[key])
        except Interrupted as ending:
            del next_step[key]
            interruption = ending
        except Exception as ending:
            del next_step[key]
            yield key, None if isinstance(ending, StopIteration) else ending
    if interruption:
        raise interruption
