"""The Pascal VOC layout: Annotations/, JPEGImages/ and the split lists in ImageSets/Main/."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from yolojax.data.image_files import IMAGE_SUFFIXES, open_image
from yolojax.data.records import Dataset, Example
from yolojax.data.voc_xml import VocObject, read_objects
from yolojax.errors import InputError, suggest


def read_voc(path: Path, splits: Sequence[str]) -> Dataset:
    """Read the named splits. The classes are the names that occur in them, sorted."""
    root = _find_root(path)
    images = _FilesByStem(root / "JPEGImages", IMAGE_SUFFIXES)
    annotations = _FilesByStem(root / "Annotations", (".xml",))
    names = {split: _read_split(root / "ImageSets" / "Main", split) for split in splits}

    split_of = {name: split for split in splits for name in names[split]}
    with ThreadPoolExecutor() as pool:
        opened = pool.map(open_image, [images.only(*entry) for entry in split_of.items()])
        pictures = dict(zip(split_of, opened, strict=True))
    repairs = Counter[str]()
    objects = {
        name: read_objects(annotations.only(name, split), pictures[name], repairs)
        for name, split in split_of.items()
    }
    classes = _class_names([each for found in objects.values() for each in found])
    index_of = {name: index for index, name in enumerate(classes)}

    def example(name: str) -> Example:
        found = objects[name]
        return Example(
            name,
            pictures[name],
            boxes=np.array([each.box for each in found], np.float32).reshape(-1, 4),
            labels=np.array([index_of[each.name] for each in found], np.int32),
            difficult=np.array([each.difficult for each in found], bool),
        )

    return Dataset(
        classes,
        {split: [example(name) for name in names[split]] for split in splits},
        notes=tuple(f"{repair}: {count:,}" for repair, count in repairs.items()),
    )


def _find_root(path: Path) -> Path:
    """`path` itself, or the one dataset up to two folders below it, as in VOCdevkit/VOC2007."""
    for pattern in ("Annotations", "*/Annotations", "*/*/Annotations"):
        roots = sorted(folder.parent for folder in path.glob(pattern) if folder.is_dir())
        if len(roots) > 1:
            raise InputError(
                f"{path} holds several datasets: {', '.join(map(str, roots))}. Name one of them."
            )
        if roots:
            return roots[0]
    raise InputError(
        f"{path} is not a Pascal VOC dataset. Name a folder that holds "
        "Annotations/, JPEGImages/ and ImageSets/Main/."
    )


class _FilesByStem:
    def __init__(self, folder: Path, suffixes: Sequence[str]) -> None:
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}, which a Pascal VOC dataset needs.")
        self._folder, self._suffixes = folder, suffixes
        self._files: dict[str, list[Path]] = {}
        for file in sorted(folder.glob("*")):
            if file.suffix.lower() in suffixes:
                self._files.setdefault(file.stem, []).append(file)

    def only(self, name: str, split: str) -> Path:
        listed = f"Split {split!r} lists {name!r}"
        match self._files.get(name, []):
            case [file]:
                return file
            case [] if Path(name).stem in self._files:
                raise InputError(f"{listed}. List the name alone, with no folder or extension.")
            case []:
                raise InputError(
                    f"{listed}, but {self._folder} has no file of that name ending in "
                    f"{' or '.join(self._suffixes)}. Add one, or remove the line."
                )
            case several:
                raise InputError(
                    f"{listed}, which could be {' or '.join(map(str, several))}. Keep only one."
                )


def _read_split(folder: Path, split: str) -> list[str]:
    """The split's image names, sorted, so that the order of the lines does not matter."""
    file = folder / f"{split}.txt"
    if not file.is_file():
        # VOC's per-class lists, such as cat_val.txt, are not splits.
        others = sorted(each.stem for each in folder.glob("*.txt") if "_" not in each.stem)
        mend = suggest(split, others) if others else "Write it with one image name on each line."
        raise InputError(f"There is no split {split!r}: {file} is missing. {mend}")
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    counts = Counter(filter(None, map(str.strip, lines)))
    if not counts:
        raise InputError(f"{file} is empty. List one image name on each line.")
    name, count = counts.most_common(1)[0]
    if count > 1:
        raise InputError(f"{file} lists {name!r} {count} times. List each image once.")
    return sorted(counts)


def _class_names(objects: Sequence[VocObject]) -> tuple[str, ...]:
    first_seen: dict[str, VocObject] = {}
    for each in objects:
        first = first_seen.setdefault(each.name.casefold(), each)
        if first.name != each.name:
            raise InputError(
                f"{each.file} has the class {each.name!r} and {first.file} has {first.name!r}. "
                "Spell them alike, or rename one if they are different classes."
            )
    return tuple(sorted(each.name for each in first_seen.values()))
