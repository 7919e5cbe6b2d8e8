"""Images for classification, as ImageNet's are kept: one folder for each class."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from yolojax.data.formats.folders import images_below
from yolojax.data.image_files import ImageFile, inspect_files
from yolojax.errors import InputError


class ClassFolders(NamedTuple):
    path: Path
    pictures: list[ImageFile]
    folders: list[str]
    """The one that each picture lies in."""

    def labels(self, order: Sequence[str] | None, classes: int) -> Int[np.ndarray, " images"]:
        """`order` lists the folders' names by class. Without it, the names must tell the order."""
        names = sorted(set(self.folders))
        if order is None and all(name.isdecimal() for name in names):
            order = list(map(str, range(classes)))
        elif order is None and len(names) == classes and all(map(_is_synset, names)):
            order = names
        elif order is None:
            raise InputError(
                f"The {len(names)} folders of {self.path} are neither class numbers nor all "
                f"{classes} of ImageNet's synsets. List the network's classes with --names."
            )
        number = {name: label for label, name in enumerate(order[:classes])}
        for name in (name for name in names if name not in number):
            raise InputError(f"The folder {name!r} is none of the network's {classes} classes.")
        return np.array([number[name] for name in self.folders])


def read_class_folders(path: Path, most: int | None = None) -> ClassFolders:
    """Of `path`, or of the `val` in it. With `most`, that many evenly spaced images."""
    path = path / "val" if (path / "val").is_dir() else path
    files = images_below(path) if path.is_dir() else []
    parts = [Path(file).relative_to(path).parts for file in files]
    if not files or min(map(len, parts)) < 2:
        raise InputError(f"{path} must hold a folder of images for each class. Correct --data.")
    chosen = np.linspace(0, len(files) - 1, min(most or len(files), len(files))).round().astype(int)
    files = [files[n] for n in chosen]
    inspected = zip(files, inspect_files(files), strict=True)
    pictures = [ImageFile(file, *inspection[:3]) for file, inspection in inspected]
    return ClassFolders(path, pictures, [parts[n][0] for n in chosen])


def _is_synset(name: str) -> bool:
    return bool(re.fullmatch(r"n\d{8}", name))
