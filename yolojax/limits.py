"""The most that an input may hold. docs/limits.md gives the reason for each number."""

from typing import NamedTuple

from yolojax.errors import InputError

_MB = 10**6


class Limit(NamedTuple):
    most: int
    unit: str
    mend: str

    def check(self, count: float, place: object) -> None:
        """Call it before taking the memory that `count` stands for."""
        if count > self.most:
            raise InputError(
                f"{place} has {count:,} {self.unit}, and the limit is {self.most:,}. {self.mend}"
            )


_RIGHT_FILE = "Check that it is the right file."

TEXT_FILE = Limit(16 * _MB, "bytes", _RIGHT_FILE)
LIST_FILE = Limit(500 * _MB, "bytes", "Check that it is the right file, or shorten it.")
IMAGE_FILE = Limit(1000 * _MB, "bytes", "Compress the image, or leave it out.")
JSON_FILE = Limit(4000 * _MB, "bytes", "Leave out its segmentations, or some of its images.")
BINARY_FILE = Limit(4000 * _MB, "bytes", _RIGHT_FILE)

PIXELS = Limit(150_000_000, "pixels", "Cut the image into tiles, or shrink it.")
STATED_SIDE = Limit(1_000_000, "pixels on a side", "Correct the size.")
OBJECTS = Limit(20_000, "objects", "Cut the image into tiles.")
CLASSES = Limit(20_000, "classes", "Merge some, or leave some out.")

RUNS = Limit(10_000, "runs", "Give fewer seeds, values or weights.")

INPUT_SIDE = Limit(4096, "pixels on a side", "Give a smaller width and height.")
LAYERS = Limit(1000, "layers", "Make it shallower.")
CHANNELS = Limit(65_536, "channels", "Make it narrower.")
KERNEL = Limit(64, "cells on a side", "Make it smaller.")
ANCHORS = Limit(256, "anchors", "Use fewer.")
WIDTH = Limit(4, "times the published width", "Lower model.width.")
PARAMETERS = Limit(10**9, "weights", "Make it narrower or shallower.")
ACTIVATIONS = Limit(10_000, "activations for each pixel", "Make its early layers narrower.")
