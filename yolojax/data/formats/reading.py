"""What the reader of a split is asked for, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from yolojax.data.records import Example, Identifier

Pixels = Literal["needed", "if_present", "unused"]
"""Images that are not opened must have their sizes stated in the labels."""


@dataclass
class Reading:
    images: Path | None = None
    """Where the user says that the images are."""
    pixels: Pixels = "needed"
    every_class: bool = False
    """Whether the classes must include those that only other splits have."""
    notes: list[str] = field(default_factory=list)

    def count(self, finding: str, places: Sequence[str], total: int | None = None) -> None:
        if places:
            self.notes.append(f"{finding}: {total or len(places):,}, such as {places[0]}")


class Part(NamedTuple):
    """One stored split, with the classes that its labels count in."""

    classes: tuple[str, ...]
    category_ids: tuple[Identifier, ...] | None
    examples: list[Example]


SplitReader = Callable[[Reading], Part]
