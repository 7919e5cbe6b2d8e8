"""Small inputs that several test files use."""

import cv2
import numpy as np

from yolojax.config import override
from yolojax.recipes import SMALL

TINY = override(
    SMALL,
    {
        "size": 32,
        "steps": 6,
        "batch_size": 4,
        "model.width": 1 / 32,
        "model.depth": (0, 0, 0, 0, 0),
        "model.neck_depth": 1,
        "runtime.log_every": 2,
        "runtime.evaluations": 1,
    },
)


def random_boxes(rng, count, side=100, smallest=2, largest=50):
    size = rng.uniform(smallest, largest, (count, 2))
    corner = rng.uniform(0, side - size)
    return np.concatenate([corner, corner + size], axis=1).astype(np.float32)


def voc_object(name="cat", box=(11, 21, 30, 40), extra=""):
    tags = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    corners = "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags)
    return f"<object>\n<name>{name}</name>{extra}<bndbox>{corners}</bndbox>\n</object>\n"


def voc_xml(*objects, size=(64, 48)):
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>\n{sides}\n{''.join(objects)}</annotation>\n"


def write_voc(root, train=8, val=5):
    """64 x 48 images named train0, ..., val0, ..., each with a red cat and a green dog."""
    rng = np.random.default_rng(0)
    for folder in ("Annotations", "JPEGImages", "ImageSets/Main"):
        (root / folder).mkdir(parents=True)
    for split, count in (("train", train), ("val", val)):
        names = [f"{split}{number}" for number in range(count)]
        (root / f"ImageSets/Main/{split}.txt").write_text("\n".join(names) + "\n")
        for name in names:
            image, objects = rng.integers(0, 60, (48, 64, 3), np.uint8), []
            for label, left, colour in (("cat", 0, (0, 0, 255)), ("dog", 32, (0, 255, 0))):
                x, y, w, h = rng.integers((left, 0, 14, 14), (left + 8, 16, 24, 32))
                image[y : y + h, x : x + w] = colour
                objects.append(voc_object(label, (x + 1, y + 1, x + w, y + h)))
            cv2.imwrite(str(root / f"JPEGImages/{name}.png"), image)
            (root / f"Annotations/{name}.xml").write_text(voc_xml(*objects))
    return root
