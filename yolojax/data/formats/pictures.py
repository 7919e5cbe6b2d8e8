"""From the image paths in a list or a label file to opened pictures."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from yolojax import limits
from yolojax.data.formats import folders
from yolojax.data.formats.folders import Listing, folder_and_name
from yolojax.data.formats.reading import Reading
from yolojax.data.image_files import IMAGE_SUFFIXES, ImageFile, Inspection, inspect_files
from yolojax.errors import InputError, repeats

Size = tuple[float, float]


class NoImages(InputError):
    """The labels were found, but none of their images."""


class ImageList(NamedTuple):
    source: Path
    split: str
    paths: Sequence[str]
    """As stated in `source`."""
    bases: Iterable[Path]
    """Where to look, best first, unless the user names a folder."""
    are_stems: bool = False


def find_images(listed: ImageList, reading: Reading) -> list[str]:
    """The files that the paths mean. Those of one stated folder must lie in one."""
    bases = folders.split_images(reading.images, listed.split) if reading.images else listed.bases
    bases = [base for base in dict.fromkeys(bases) if base.is_dir()]
    paths = list(map(folder_and_name, listed.paths))
    by_folder: dict[str, list[str]] = {}
    for folder, name in paths:
        by_folder.setdefault(folder, []).append(name)
    found = {
        folder: _best_match(names, [*folders.relocations(folder, bases), *bases], listed.are_stems)
        for folder, names in by_folder.items()
    }
    files = [found[folder].get(name, "") for folder, name in paths]
    if missing := [path for path, file in zip(listed.paths, files, strict=True) if not file]:
        raise (NoImages if len(missing) == len(files) else InputError)(
            f"{listed.source} lists {missing[0]!r}, but there is no such image "
            f"({len(missing):,} of {len(files):,} are missing). Add the files, name their "
            "folder with --images, or take them off the list."
        )
    if repeated := repeats(files):
        raise InputError(f"{listed.source} lists {repeated[0]!r} twice. List each image once.")
    return files


def _best_match(names: Sequence[str], places: Iterable[Path], are_stems: bool) -> dict[str, str]:
    """The files of the first folder that has all the names, or else of the one with the most."""
    best: dict[str, str] = {}
    for listing in (Listing(folder, IMAGE_SUFFIXES) for folder in dict.fromkeys(places)):
        found = {
            name: file
            for name in names
            if (file := (are_stems and listing.with_stem(name)) or listing.named(name))
        }
        if len(found) == len(set(names)):
            return found
        best = max(best, found, key=len)
    return best


def open_listed(
    listed: ImageList, sizes: Sequence[Size | None], place: Callable[[int], str], reading: Reading
) -> list[ImageFile]:
    """The listed images, held to any sizes that their labels, at `place`, state."""

    def unopened() -> list[ImageFile]:
        longest = limits.STATED_SIDE.most
        for number, size in enumerate(filter(None, sizes)):
            if not (1 <= size[0] <= longest and 1 <= size[1] <= longest):
                raise InputError(
                    f"{place(number)}: the size is {size[0]:g} x {size[1]:g}, but a side is from 1 "
                    f"to {longest:,} pixels. {limits.STATED_SIDE.mend}"
                )
        known = zip(listed.paths, filter(None, sizes), strict=True)
        return [ImageFile(path, round(width), round(height)) for path, (width, height) in known]

    if reading.pixels == "unused" and all(sizes):
        return unopened()
    try:
        pictures = open_files(find_images(listed, reading), reading)
    except NoImages as error:
        if reading.pixels == "needed" or not all(sizes):
            raise
        reading.notes.append(f"Only the labels were checked. {error}")
        return unopened()
    for number, (size, picture) in enumerate(zip(sizes, pictures, strict=True)):
        if size and size != (picture.width, picture.height):
            raise InputError(
                f"{place(number)}: the size is {size[0]:g} x {size[1]:g}, but the upright "
                f"image is {picture.width} x {picture.height}. If {picture.place} was resized, "
                "or turned by its EXIF tag, after labelling, do the same to its boxes; if not, "
                "correct the size."
            )
    return pictures


def open_files(files: Sequence[str], reading: Reading) -> list[ImageFile]:
    inspections = inspect_files(files)
    count_conversions(files, inspections, reading)
    return [ImageFile(file, *each[:3]) for file, each in zip(files, inspections, strict=True)]


def count_conversions(
    places: Sequence[str], inspections: Sequence[Inspection], reading: Reading
) -> None:
    both = list(zip(places, inspections, strict=True))
    reading.count("Images turned upright", [place for place, each in both if each.is_turned])
    reading.count("Images converted to RGB", [place for place, each in both if not each.is_rgb])
