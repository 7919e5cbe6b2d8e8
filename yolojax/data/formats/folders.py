"""Finding files where exports really leave them, whatever paths their lists still hold."""

import functools
import itertools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from yolojax.data.image_files import IMAGE_SUFFIXES
from yolojax.data.splits import is_role, role
from yolojax.errors import InputError

IMAGE_FOLDERS = ("jpegimages", "images", "imgs", "img")

DRAWN, SAMPLES = ".boxes", ".samples"
"""These end the stems of the pictures that yolojax draws, which are nobody's data."""


def _entries(folder: Path, wanted: Callable[[str], object]) -> list[os.DirEntry[str]]:
    """In order of name. Asking the name first spares a folder of links a system call for each."""
    try:
        with os.scandir(folder) as entries:
            found = [each for each in entries if wanted(each.name.lower())]
    except OSError, ValueError:  # A damaged list may have a zero byte in a path.
        return []
    visible = (each for each in found if not each.name.startswith((".", "__MACOSX")))
    return sorted(visible, key=lambda each: each.name)


def _folders(folder: Path, wanted: Callable[[str], object]) -> list[Path]:
    return [folder / each.name for each in _entries(folder, wanted) if each.is_dir()]


def subfolders(folder: Path, named: Collection[str] | None = None) -> list[Path]:
    """All of them, or those with one of the lower-case names, in any case."""
    if named:
        return _folders(folder, named.__contains__)
    return _folders(folder, lambda name: not name.endswith(IMAGE_SUFFIXES))


def split_folders(folder: Path) -> list[Path]:
    return _folders(folder, is_role)


def file_names(folder: Path, suffixes: tuple[str, ...]) -> list[str]:
    """A link that leads nowhere counts, so that reading it gives a message."""
    entries = _entries(folder, lambda name: name.endswith(suffixes))
    return [each.name for each in entries if not each.is_dir(follow_symlinks=False)]


def files(folder: Path, *suffixes: str) -> list[Path]:
    return [folder / name for name in file_names(folder, suffixes)]


def files_below(folder: Path, suffixes: tuple[str, ...], above: Collection[Path] = ()) -> list[str]:
    if (real := Path(os.path.realpath(folder))) in above:  # A link to a folder that holds it.
        return []
    own = [f"{folder}{os.sep}{name}" for name in file_names(folder, suffixes)]
    below = (files_below(each, suffixes, [*above, real]) for each in subfolders(folder))
    return list(itertools.chain(own, *below))


def images_below(folder: Path) -> list[str]:
    found = files_below(folder, IMAGE_SUFFIXES)
    return [file for file in found if not stem(file).endswith((DRAWN, SAMPLES))]


def split_lists(folder: Path) -> list[Path]:
    """As in train.txt, unless that is the label file of an image called train."""
    names = (each.name for each in _entries(folder, lambda name: is_role(stem(name))))
    own = [folder / name for name in names]
    images = {each.stem for each in own if each.suffix.lower() in IMAGE_SUFFIXES}
    return [each for each in own if each.suffix.lower() == ".txt" and each.stem not in images]


def real_places(places: Iterable[str]) -> list[str]:
    """One spelling for each file, however its folder was reached."""
    real_folder = functools.cache(os.path.realpath)
    return [f"{real_folder(folder)}/{name}" for folder, name in map(os.path.split, places)]


def stem(name: str) -> str:
    """Without its extension."""
    return name.rpartition(".")[0] or name


def folder_and_name(path: str) -> tuple[str, str]:
    """Folder and name, of a path that was written on any system."""
    folder, _, name = path.replace("\\", "/").rpartition("/")
    return folder, name


def short_names(paths: Sequence[str]) -> list[str]:
    """The files' stems, with as much of their paths as it takes to tell them apart."""
    stems = [stem(folder_and_name(path)[1]) for path in paths]
    if len(set(stems)) == len(stems):
        return stems
    paths = [path.replace("\\", "/") for path in paths]
    shared = len(os.path.commonprefix(paths).rpartition("/")[0])  # noqa: RUF071 - Cut at a slash.
    relative = [path[shared:].lstrip("/") for path in paths]
    stems = list(map(stem, relative))
    return stems if len(set(stems)) == len(stems) else relative


class Listing:
    """A folder's files of some kind, by name or stem. Case matters only where two differ in it."""

    def __init__(self, folder: Path, suffixes: tuple[str, ...]) -> None:
        self.folder, self.names = folder, file_names(folder, suffixes)
        self._prefix, self._exact = f"{folder}{os.sep}", set(self.names)
        self._by_stem: dict[str, list[str]] = {}
        for name in self.names:
            self._by_stem.setdefault(stem(name).casefold(), []).append(name)

    def with_stem(self, wanted: str) -> str | None:
        names = self._by_stem.get(wanted.casefold(), [])
        if len(names) > 1:
            names = [name for name in names if stem(name) == wanted] or names
        if len(names) > 1:
            raise InputError(
                f"{wanted!r} could be {' or '.join(self._prefix + name for name in names)}. "
                "Keep only one."
            )
        return self._prefix + names[0] if names else None

    def named(self, name: str) -> str | None:
        """A list may have the wrong extension, or none."""
        if name in self._exact:
            return self._prefix + name
        return self.with_stem(stem(name) if name.lower().endswith(IMAGE_SUFFIXES) else name)


def relocations(stated: str, bases: Iterable[Path]) -> Iterator[Path]:
    """Where a path may lie now: as stated, or in a base with ever more of its start left off.

    A split's name, as in test/images, is never left off: what remains would be another split.
    """
    parts = PurePosixPath(stated.replace("\\", "/")).parts
    shortest = 2 if len(parts) > 1 and is_role(parts[-2]) and not role(parts[-1]) else 1
    tails = [parts[start:] for start in range(1, len(parts) - shortest + 1)]
    for base in bases:
        yield base.joinpath(*parts)
        yield from (base.joinpath(*tail) for tail in tails if ".." not in tail)


def split_images(holder: Path, split: str) -> Iterator[Path]:
    """Where a folder may keep a split's images. Another split's subfolder is never offered."""
    others = split_folders(holder)
    named = [each for each in others if each.name in split]
    alike = [each for each in others if role(each.name) == role(split)]
    for folder in (holder / split, *named, *alike):
        yield from (folder, *subfolders(folder, IMAGE_FOLDERS))
    yield holder


def image_folders(labels: Path, split: str) -> Iterator[Path]:
    """The usual places for the images of the labels in a folder, nearest first."""
    yield from subfolders(labels, ["data"])  # FiftyOne's name for them.
    for base in (labels, *labels.absolute().parents[:2]):
        for holder in (*subfolders(base, IMAGE_FOLDERS), base):
            yield from split_images(holder, split)
