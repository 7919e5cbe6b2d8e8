"""What says where a YOLO dataset's parts are: data.yaml, Darknet's .data, or the folders alone."""

import itertools
import os
import posixpath
import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from yolojax.data import class_names
from yolojax.data.formats import folders
from yolojax.data.splits import is_role
from yolojax.errors import InputError
from yolojax.text_files import numbered_lines, peek, read_text

_YAML = (".yaml", ".yml")
_NOTHING: tuple[Any, ...] = ("", "null", "~", [])
NAME_FILES = (".names", "classes.txt", "_darknet.labels")


class Index(NamedTuple):
    file: Path
    classes: tuple[str, ...]
    splits: dict[str, list[str]]
    """The folders or list files of images, as stated."""
    bases: list[Path]
    """What the stated paths may be relative to: its own folder, and perhaps the one above."""
    has_keypoints: bool = False

    def locate(self, stated: str) -> Path | None:
        spellings = [stated, *(re.sub(r"\bval(id)?\b", word, stated) for word in ("val", "valid"))]
        options = zip(*(folders.relocations(each, self.bases) for each in spellings), strict=True)
        # Unlike Path's, this takes a name that is too long.
        found = list(filter(os.path.exists, itertools.chain(*options)))
        inside = [place for place in found if _is_inside(place, self.bases[0])]
        if inside and not inside[0].samefile(found[0]):
            raise InputError(
                f"{self.file}: {stated!r} leads to {found[0]}, but its own folder has "
                f"{inside[0]}. If you mean that one, write "
                f"{inside[0].relative_to(self.bases[0])}; if not, move this file out of the folder."
            )
        return next(iter(found), None)


def _is_inside(place: Path, folder: Path) -> bool:
    absolute, around = (Path(os.path.normpath(each.absolute())) for each in (place, folder))
    return absolute.is_relative_to(around)


def recognise(path: Path) -> list[Path]:
    if path.is_file():
        return [path] if path.suffix.lower() in (*_YAML, ".data") else []
    stated = [file for file in folders.files(path, *_YAML, ".data") if _states_splits(file)]
    return stated or ([path] if _name_files(path) and _folders_by_split(path) else [])


def read_index(path: Path) -> Index:
    if path.is_dir():
        (classes, file), *others = {class_names.read_names(f): f for f in _name_files(path)}.items()
        if others:
            raise InputError(f"{file} and {others[0][1]} name different classes. Keep only one.")
        return Index(file, classes, _folders_by_split(path), [path])
    entries = _read_yaml(path) if path.suffix.lower() in _YAML else _read_darknet_data(path)
    entries = {key.lower(): value for key, value in entries.items() if value not in _NOTHING}
    root = _as_list(entries.get("path", ""), "path", path)[0]
    splits = {
        key: [posixpath.join(root, each) for each in _as_list(value, key, path)]
        for key, value in entries.items()
        if is_role(key)
    }
    if not splits:
        raise InputError(f"{path} names no split. Add a line such as `train: images/train`.")
    index = Index(path, (), splits, [path.parent], "kpt_shape" in entries)
    # The folder above holds other datasets too, so it is tried only if this one's holds no split.
    places = (index.locate(each) for own in splits.values() for each in own)
    bases = [path.parent, path.absolute().parent.parent]
    if not any(place and _is_inside(place, path.parent) for place in places):
        index = index._replace(bases=bases)
    classes = _classes(entries.get("names"), path, bases)
    count = entries.get("nc", entries.get("classes", str(len(classes))))
    if not isinstance(count, str):  # YAML's aliases can make it too large to print.
        raise InputError(f"{path} has a list for its count of classes. Give a number.")
    if count != str(len(classes)):
        raise InputError(f"{path} counts {count} classes but names {len(classes)}. Correct one.")
    return index._replace(classes=classes)


def _states_splits(file: Path) -> bool:
    content = peek(file)[0].lower()
    keys = (rb"\bnames\W?\s*[:=]", rb"\b(train|val|valid|test)\W?\s*[:=]")
    return file.stem == "data" or all(re.search(key, content) for key in keys)


def _name_files(root: Path) -> list[Path]:
    holders = [root, *folders.split_folders(root)]
    holders += [each for holder in holders for each in folders.subfolders(holder, ["labels"])]
    return [file for holder in holders for file in folders.files(holder, *NAME_FILES)]


def _folders_by_split(root: Path) -> dict[str, list[str]]:
    images = folders.subfolders(root, folders.IMAGE_FOLDERS)
    named = [each for parent in (root, *images) for each in folders.split_folders(parent)]
    if not named and (lists := folders.split_lists(root)):
        return {file.stem: [file.name] for file in lists}
    by_split = {each.name: each for each in named} or {"train": next(iter(images), root)}
    return {
        name: [str(folder.relative_to(root))]
        for name, folder in by_split.items()
        if folders.images_below(folder)
    }


def _read_yaml(file: Path) -> dict[str, Any]:
    try:
        # Every value stays text: a class may be called `no`, `null` or `007`.
        entries = yaml.load(read_text(file), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        problem = " ".join(str(error).split())
        raise InputError(f"{file} cannot be read as YAML: {problem}. Correct it.") from None
    if not isinstance(entries, dict):
        raise InputError(f"{file} has no entries. It needs `names` and `train`.")
    return entries


def _read_darknet_data(file: Path) -> dict[str, Any]:
    lines = (line.partition("=") for _, line in numbered_lines(read_text(file)))
    return {key.strip(): value.strip() for key, _, value in lines if not key.startswith("#")}


def _classes(names: Any, file: Path, bases: list[Path]) -> tuple[str, ...]:
    if isinstance(names, str):
        if found := next(filter(os.path.isfile, folders.relocations(names, bases)), None):
            return class_names.read_names(found)
        raise InputError(f"{file}: names is {names!r}, but there is no such file. Correct it.")
    if isinstance(names, dict):
        if set(names) != set(map(str, range(len(names)))):
            raise InputError(f"{file}: the names' numbers have gaps. Count them from 0.")
        names = [names[str(label)] for label in range(len(names))]
    return class_names.checked(_as_list(names or [], "names", file), file)


def _as_list(value: Any, key: str, file: Path) -> list[str]:
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in values):
        raise InputError(f"{file}: {key} is nested. Give a plain list.")
    return values
