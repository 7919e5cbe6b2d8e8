"""The error that bad input raises."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """Something the user can mend. The message names the place, the fault and the mend."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """One sentence offering the nearest choice, or all of them when none is near."""
    choices = list(choices)
    if nearest := difflib.get_close_matches(word, choices, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}."
