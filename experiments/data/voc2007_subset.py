"""Make the subset of Pascal VOC 2007 that docs/studies.md uses.

    python experiments/data/voc2007_subset.py VOCdevkit/VOC2007 OUT

It has all of `train` and a fixed draw of 1,000 images of `val`, with long sides of at most 320 px.
"""

import random
from pathlib import Path
from xml.etree import ElementTree

import tyro
from PIL import Image

LONG_SIDE, JPEG_QUALITY, SEED = 320, 75, 0


def shrink(voc: Path, out: Path, name: str) -> None:
    with Image.open(voc / f"JPEGImages/{name}.jpg") as image:
        scale = min(1, LONG_SIDE / max(image.size))
        width, height = (round(side * scale) for side in image.size)
        small = image.convert("RGB").resize((width, height), Image.Resampling.LANCZOS)
    small.save(out / f"JPEGImages/{name}.jpg", quality=JPEG_QUALITY)
    labels = ElementTree.parse(voc / f"Annotations/{name}.xml")
    for side in labels.findall("size/*") + labels.findall(".//bndbox/*"):
        if side.tag != "depth":
            first = int(side.tag.endswith("min"))  # Pixels count from 1.
            side.text = str(round((float(side.text or 0) - first) * scale) + first)
    labels.write(out / f"Annotations/{name}.xml")


def main(voc: Path, out: Path, /, scored: int = 1000) -> None:
    train, val = ((voc / f"ImageSets/Main/{s}.txt").read_text().split() for s in ("train", "val"))
    out.mkdir(parents=True)
    for folder in ("Annotations", "JPEGImages", "ImageSets/Main"):
        (out / folder).mkdir(parents=True)
    drawn = sorted(random.Random(SEED).sample(sorted(val), scored))
    for split, names in (("train", train), ("val", drawn)):
        (out / f"ImageSets/Main/{split}.txt").write_text("\n".join(names) + "\n")
        for name in names:
            shrink(voc, out, name)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
