"""Where a Pascal VOC dataset keeps its lists, XML files and images."""

import re
from pathlib import Path

from yolojax import limits
from yolojax.data.formats import folders
from yolojax.data.image_files import IMAGE_SUFFIXES
from yolojax.data.splits import role
from yolojax.text_files import peek, read_bytes

XML = (".xml",)

_XML_FOLDERS = ("annotations", "annotation", "xml", "xmls", "labels")
_CLASS_LIST = re.compile(rb"(\S+[ \t]+-?[01]\s+)+")  # As in cat_val.txt, which is not a split.


def is_devkit(root: Path) -> bool:
    return bool(_image_sets(root) and xml_folder(root))


def recognise(path: Path) -> list[Path]:
    return [path] if xml_folder(path) or any(map(xml_folder, folders.split_folders(path))) else []


def split_lists(root: Path) -> list[Path]:
    """An empty test list, which splitting scripts leave, is no split."""
    lists = _image_sets(root) or ([] if _split_folders(root) else folders.split_lists(root))
    return [file for file in lists if role(file.stem) != "test" or peek(file)[0].strip()]


def folders_by_split(root: Path) -> dict[str, Path]:
    """Every folder of XML files is a split, so that none goes unseen."""
    by_split, own = _split_folders(root), xml_folder(root)
    holders = [root, *folders.subfolders(root, _XML_FOLDERS)] if by_split else [root]
    for folder in (each for holder in holders for each in folders.subfolders(holder)):
        if folder.name.lower() not in _XML_FOLDERS and (xml := xml_folder(folder)):
            by_split.setdefault(folder.name, xml)
    if own and xml_files(own):
        by_split["unsplit" if "train" in map(role, by_split) else "train"] = own
    return by_split


def xml_folder(root: Path) -> Path | None:
    for folder in (*folders.subfolders(root, _XML_FOLDERS), root):
        first = (xml_files(folder) or _files_of_splits(folder, root))[:8]
        # The zero bytes are UTF-16's.
        contents = (peek(file)[0].replace(b"\0", b"").lower() for file in first)
        if any(re.search(rb"[<:]annotation[\s>]", content) for content in contents):
            return folder
    return None


def xml_files(folder: Path) -> list[str]:
    """A folder that is named for XML files owns its subfolders, unless they are splits."""
    if folder.name.lower() in _XML_FOLDERS and not folders.split_folders(folder):
        return folders.files_below(folder, XML)
    return [str(file) for file in folders.files(folder, *XML)]


def image_folders(xml: Path, split: str) -> list[Path]:
    if devkits := folders.subfolders(xml.parent, ["jpegimages"]):
        return devkits
    usual = list(folders.image_folders(xml, split))
    others = folders.subfolders(xml.absolute().parent)
    others = [each for each in others if folders.file_names(each, IMAGE_SUFFIXES)]
    is_clear = len(others) == 1 and role(others[0].name) in (None, role(split))
    return usual + others if is_clear else usual


def _files_of_splits(folder: Path, root: Path) -> list[str]:
    splits = [] if folder == root else folders.split_folders(folder)
    return [file for split in splits for file in xml_files(split)]


def _image_sets(root: Path) -> list[Path]:
    return [
        file
        for sets in folders.subfolders(root, ["imagesets"])
        for main in folders.subfolders(sets, ["main"]) or [sets]
        for file in folders.files(main, ".txt")
        if not (role(file.stem.partition("_")[2]) and _is_class_list(file))
    ]


def _is_class_list(file: Path) -> bool:
    return bool(_CLASS_LIST.fullmatch(read_bytes(file, limits.LIST_FILE) + b"\n"))


def _split_folders(root: Path) -> dict[str, Path]:
    """As in train/ and valid/, or annotations/train/ and annotations/val/."""
    return {
        folder.name: xml
        for parent in (root, *folders.subfolders(root, _XML_FOLDERS))
        for folder in folders.split_folders(parent)
        if (xml := xml_folder(folder))
    }
