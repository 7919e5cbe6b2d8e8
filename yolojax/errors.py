"""The error that bad input raises, and helpers for its messages."""

import difflib
from collections import Counter
from collections.abc import Hashable, Iterable


class InputError(Exception):
    """Something the user can mend. The message names the place, the fault and the mend."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """One sentence offering the nearest choice, or all of them when none is near."""
    choices = list(choices)
    if nearest := difflib.get_close_matches(word, choices, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}."


def repeats[Value: Hashable](values: Iterable[Value]) -> list[Value]:
    return [value for value, count in Counter(values).items() if count > 1]
