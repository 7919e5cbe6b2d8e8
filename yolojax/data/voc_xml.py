"""One Pascal VOC annotation file."""

import math
import unicodedata
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from yolojax.data.records import Picture
from yolojax.errors import InputError

_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


class VocObject(NamedTuple):
    file: Path
    name: str
    box: tuple[float, float, float, float]
    difficult: bool


def read_objects(file: Path, picture: Picture, repairs: Counter[str]) -> list[VocObject]:
    """The file's objects, with boxes in continuous pixels. Repairs are counted into `repairs`."""
    try:
        root = ElementTree.parse(file).getroot()
    except (ElementTree.ParseError, OSError, ValueError, LookupError) as error:
        raise InputError(
            f"{file} cannot be read as XML: {error}. Save it as well-formed XML in UTF-8."
        ) from None
    # A tag in another case or namespace would otherwise make its objects vanish unnoticed.
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise InputError(f"{file} starts with <{root.tag}>. A VOC file starts with <annotation>.")
    elements = root.findall("object")
    placed = len(root.findall("object/bndbox")) + len(root.findall("object//part/bndbox"))
    if len(root.findall(".//bndbox")) > placed:
        raise InputError(
            f"{file} has a <bndbox> that is in no <object> directly under <annotation>. "
            "Give it an <object> of its own there."
        )
    _check_size(root, file, picture)
    objects = [
        _read_object(element, file, f"{file}, object {number}", picture, repairs)
        for number, element in enumerate(elements, start=1)
    ]
    if repeats := len(objects) - len(set(objects)):
        repairs["Objects listed twice, which scoring counts twice"] += repeats
    return objects


def _check_size(root: ElementTree.Element, file: Path, picture: Picture) -> None:
    """Labelling tools leave the size out, or write 0, when they do not know it."""
    tags = ("size/width", "size/height")
    if not all(root.findtext(tag, "").strip() for tag in tags):
        return
    width, height = (_number(root, tag, str(file)) for tag in tags)
    if width and height and (width, height) != (picture.width, picture.height):
        raise InputError(
            f"{file}: <size> is {width:g} x {height:g}, but the upright image is "
            f"{picture.width} x {picture.height}. If the image was resized or rotated after "
            "labelling, do the same to its boxes; if not, correct <size>."
        )


def _read_object(
    element: ElementTree.Element, file: Path, place: str, picture: Picture, repairs: Counter[str]
) -> VocObject:
    # An accent typed two ways must not make two classes.
    name = unicodedata.normalize("NFC", element.findtext("name", "").strip())
    if not name:
        raise InputError(f"{place}: <name> is missing or empty. Give the object's class.")
    flag = element.findtext("difficult", "").strip()
    if flag.lower() not in _FLAGS:
        raise InputError(f"{place}: <difficult> is {flag!r}. Write 0 or 1.")
    for tag in ("name", "bndbox"):
        if (count := len(element.findall(tag))) != 1:
            raise InputError(f"{place} has {count} <{tag}> elements. Give each object one.")

    corners = [_number(element, f"bndbox/{tag}", place) for tag in ("xmin", "ymin", "xmax", "ymax")]
    xmin, ymin, xmax, ymax = corners
    described = f"{place}: the box ({xmin:g}, {ymin:g}) to ({xmax:g}, {ymax:g})"
    if xmax < xmin or ymax < ymin:
        raise InputError(f"{described} ends before it starts. Swap its corners.")
    if max(corners) < 2 and not all(corner.is_integer() for corner in corners):
        raise InputError(f"{described} is in fractions of the image. VOC boxes are in pixels.")

    # VOC counts pixels from 1 and includes both ends, so only the minimum corner moves.
    box = (xmin - 1, ymin - 1, xmax, ymax)
    inside = (max(box[0], 0), max(box[1], 0), min(xmax, picture.width), min(ymax, picture.height))
    if inside[2] <= inside[0] or inside[3] <= inside[1]:
        raise InputError(
            f"{described} is outside the {picture.width} x {picture.height} image. "
            "Correct or remove it."
        )
    if inside != box:
        repairs["Boxes clipped to their image"] += 1
    return VocObject(file, name, inside, _FLAGS[flag.lower()])


def _number(parent: ElementTree.Element, tag: str, place: str) -> float:
    text = parent.findtext(tag)
    try:
        number = float(text or "")
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        found = "missing" if text is None else repr(text.strip())
        name = tag.rpartition("/")[2]
        raise InputError(f"{place}: <{name}> is {found}. Write a number, such as 12 or 12.5.")
    return number
