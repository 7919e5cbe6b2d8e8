"""Finding files where exports really leave them, whatever paths their lists still hold."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from yolojax.data.image_files import IMAGE_SUFFIXES
from yolojax.data.splits import is_role, role
from yolojax.errors import InputError

IMAGE_FOLDERS = ("jpegimages", "images", "imgs", "img")


def _entries(folder: Path, wanted: Callable[[str], object]) -> list[os.DirEntry[str]]:
    """In order of name. Asking the name first spares a folder of links a system call for each."""
    try:
        with os.scandir(folder) as entries:
            found = [each for each in entries if wanted(each.name.lower())]
    except OSError:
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


def images_below(folder: Path) -> list[str]:
    own = [f"{folder}{os.sep}{name}" for name in file_names(folder, IMAGE_SUFFIXES)]
    return own + [file for each in subfolders(folder) for file in images_below(each)]


def stem(name: str) -> str:
    return name.rpartition(".")[0] or name


def parted(path: str) -> tuple[str, str]:
    """Folder and name, of a path that was written on any system."""
    folder, _, name = path.replace("\\", "/").rpartition("/")
    return folder, name


def short_names(paths: Sequence[str]) -> list[str]:
    """The files' stems, with as much of their paths as it takes to tell them apart."""
    stems = [stem(parted(path)[1]) for path in paths]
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
    """Where a path may lie now: as stated, then with ever more of its start left off."""
    parts, bases = PurePosixPath(stated.replace("\\", "/")).parts, list(bases)
    for start in range(max(len(parts), 1)):
        for base in bases:
            yield base.joinpath(*parts[start:])


def image_folders(labels: Path, split: str) -> Iterator[Path]:
    """The usual places for the images of the labels in a folder, nearest first."""
    own_role = role(split)
    for base in (labels, *labels.absolute().parents[:2]):
        for holder in (*subfolders(base, IMAGE_FOLDERS), base):
            yield holder / split
            yield from (each for each in split_folders(holder) if each.name in split)
            yield from (each for each in split_folders(holder) if role(each.name) == own_role)
            yield holder
