"""Writes every_section.weights, and in opencv.npy what OpenCV's Darknet reader predicts from it.

Needs OpenCV 4; version 5 has no such reader. The files in the repository are from 4.14.
"""

from pathlib import Path

import cv2
import numpy as np
import seeded

HERE = Path(__file__).parent
# Each convolution's kernel, and whether it has batch norm.
CONVOLUTIONS = [
    ((8, 3, 3, 3), True),
    ((8, 1, 5, 5), True),
    ((8, 2, 3, 3), False),
    ((6, 8, 1, 1), True),
    ((7, 6, 3, 3), False),
    ((10, 14, 3, 3), True),
    ((14, 10, 1, 1), False),
]

with (HERE / "every_section.weights").open("wb") as file:
    np.int32([0, 2, 0, 0, 0]).tofile(file)
    for number, (shape, has_norm) in enumerate(CONVOLUTIONS):
        for name in ("bias", "weight", "mean", "var") if has_norm else ("bias",):
            seeded.tensor(f"{number}.{name}", shape[:1]).tofile(file)
        seeded.tensor(f"{number}.kernel", shape).tofile(file)

net = cv2.dnn.readNetFromDarknet(*(str(HERE / f"every_section.{s}") for s in ("cfg", "weights")))
net.setInput(seeded.IMAGE.transpose(0, 3, 1, 2))
# A row is the centre and size in fractions of the image, then objectness.
np.save(HERE / "opencv.npy", np.concatenate(net.forward(net.getUnconnectedOutLayersNames()))[:, :5])
