"""Train several runs in step, so that each batch passes through a frozen backbone only once."""

from collections.abc import Generator, Iterator, Mapping

from yolojax.interruptions import Interrupted

Turns = Generator[int]
"""A run that pauses before each step, and tells its number."""


def take_turns[Key](runs: Mapping[Key, Turns]) -> Iterator[tuple[Key, Exception | None]]:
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
