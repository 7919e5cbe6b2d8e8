"""One Pascal VOC annotation file."""

import math
import re
from typing import NamedTuple
from xml.etree import ElementTree

from yolojax import limits
from yolojax.data.class_names import tidy
from yolojax.data.formats.pictures import Size
from yolojax.errors import InputError
from yolojax.text_files import read_bytes

PIXEL_OFFSET = (1, 1, 0, 0)
"""VOC counts pixels from 1 and includes both ends, so only the minimum corner is one too high."""

_DECLARATION = re.compile(rb"<!(ENTITY|ATTLIST)")
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


class VocObject(NamedTuple):
    place: str
    name: str
    corners: list[float]
    difficult: bool


class Annotation(NamedTuple):
    size: Size | None
    objects: list[VocObject]


def read_annotation(file: str) -> Annotation | None:
    """None for an empty file."""
    if not (content := read_bytes(file, limits.TEXT_FILE)).strip():
        return None
    if _DECLARATION.search(content.replace(b"\0", b"")):  # The zero bytes are UTF-16's.
        raise InputError(
            f"{file} declares XML entities or attributes, which can expand to fill the memory. "
            "Remove its <!DOCTYPE>, and write their values out."
        )
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(
            f"{file} cannot be read as XML: {error}. Save it as well-formed XML in UTF-8."
        ) from None
    # A tag in another case or namespace would otherwise make its objects vanish unnoticed.
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise InputError(f"{file} starts with <{root.tag}>. A VOC file starts with <annotation>.")
    elements = root.findall("object")
    limits.OBJECTS.check(len(elements), file)
    placed = len(root.findall("object/bndbox")) + len(root.findall("object//part/bndbox"))
    if len(root.findall(".//bndbox")) > placed:
        raise InputError(
            f"{file} has a <bndbox> that is in no <object> directly under <annotation>. "
            "Give it an <object> of its own there."
        )
    objects = [
        _read_object(element, f"{file}, object {number}")
        for number, element in enumerate(elements, start=1)
    ]
    return Annotation(_read_size(root, file), objects)


def _read_size(root: ElementTree.Element, file: str) -> Size | None:
    """Labelling tools leave the size out, or write 0, when they do not know it."""
    size, tags = root.find("size"), ("width", "height")
    if size is None or not all(size.findtext(tag, "").strip() for tag in tags):
        return None
    width, height = (_number(size, tag, file) for tag in tags)
    return (width, height) if width and height else None


def _read_object(element: ElementTree.Element, place: str) -> VocObject:
    name = tidy(element.findtext("name", ""))
    if not name:
        raise InputError(f"{place}: <name> is missing or empty. Give the object's class.")
    flag = element.findtext("difficult", "").strip()
    if flag.lower() not in _FLAGS:
        raise InputError(f"{place}: <difficult> is {flag!r}. Write 0 or 1.")
    for tag in ("name", "bndbox"):
        if (count := len(element.findall(tag))) != 1:
            raise InputError(f"{place} has {count} <{tag}> elements. Give each object one.")

    (box,) = element.findall("bndbox")
    corners = [_number(box, tag, place) for tag in ("xmin", "ymin", "xmax", "ymax")]
    xmin, ymin, xmax, ymax = corners
    described = f"{place}: the box ({xmin:g}, {ymin:g}) to ({xmax:g}, {ymax:g})"
    if xmax < xmin or ymax < ymin:
        raise InputError(f"{described} ends before it starts. Swap its corners.")
    if max(corners) < 2 and not all(corner.is_integer() for corner in corners):
        raise InputError(f"{described} is in fractions of the image. VOC boxes are in pixels.")
    return VocObject(place, name, corners, _FLAGS[flag.lower()])


def _number(parent: ElementTree.Element, tag: str, place: str) -> float:
    text = parent.findtext(tag)
    try:
        number = float(text or "")
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        found = "missing" if text is None else repr(text.strip())
        raise InputError(f"{place}: <{tag}> is {found}. Write a number, such as 12 or 12.5.")
    return number
