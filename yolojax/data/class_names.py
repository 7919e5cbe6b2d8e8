"""Lists of class names, and one class under the spellings that published files give it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from yolojax.errors import InputError
from yolojax.text_files import numbered_lines, read_text

# Darknet's coco.names keeps Pascal VOC's words for these.
_COCO_WORDS = {
    "aeroplane": "airplane",
    "motorbike": "motorcycle",
    "sofa": "couch",
    "tvmonitor": "tv",
}
_COCO_CLASSES = """person bicycle car motorcycle airplane bus train truck boat trafficlight
firehydrant - stopsign parkingmeter bench bird cat dog horse sheep cow elephant bear zebra giraffe -
backpack umbrella - - handbag tie suitcase frisbee skis snowboard sportsball kite baseballbat
baseballglove skateboard surfboard tennisracket bottle - wineglass cup fork knife spoon bowl banana
apple sandwich orange broccoli carrot hotdog pizza donut cake chair couch pottedplant bed -
diningtable - - toilet - tv laptop mouse remote keyboard cellphone microwave oven toaster sink
refrigerator - book clock vase scissors teddybear hairdrier toothbrush"""
_COCO_IDS = {name: n for n, name in enumerate(_COCO_CLASSES.split(), start=1) if name != "-"}


def tidy(name: str) -> str:
    """An accent typed two ways must not make two classes."""
    return unicodedata.normalize("NFC", name.strip())


def checked(names: Sequence[str], file: str | Path) -> tuple[str, ...]:
    names = tuple(map(tidy, names))
    if not names or not all(names):
        raise InputError(f"{file} lacks a class name. Give each class one.")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{file} has the class {name!r} {count} times. Give each its own name.")
    return names


def read_names(file: Path) -> tuple[str, ...]:
    """One name on each line, as in Darknet's .names files."""
    return checked([name for _, name in numbered_lines(read_text(file))], file)


def _plain(name: str) -> str:
    plain = re.sub(r"[\s_-]", "", tidy(name).casefold())
    return _COCO_WORDS.get(plain, plain)


def find_classes(names: Sequence[str], classes: Sequence[str]) -> list[int | None]:
    """Each name's place in `classes`: spelt alike, or else the only one that is nearly so."""
    exact = {name: label for label, name in enumerate(classes)}
    unclaimed = exact.keys() - set(names)
    counts = Counter(map(_plain, [*unclaimed, *set(names) - exact.keys()]))
    near = {_plain(name): exact[name] for name in unclaimed if counts[_plain(name)] == 2}
    return [exact.get(tidy(name), near.get(_plain(name))) for name in names]


def is_coco(classes: Sequence[str]) -> bool:
    return sorted(map(_plain, classes)) == sorted(_COCO_IDS)


def numbered_ids(classes: Sequence[str]) -> tuple[int, ...]:
    """Category ids for labels that count from 0. COCO's 80 classes get their official ids back."""
    if is_coco(classes):
        return tuple(_COCO_IDS[_plain(name)] for name in classes)
    return tuple(range(len(classes)))
