"""The pairs of boxes that `check_loss` tries, in the pixels of a 416 x 416 image."""

import numpy as np
from jaxtyping import Float

from yolojax.geometry import around, corners, intersection

Boxes = Float[np.ndarray, "pairs 4"]

_UNIT = 29 / 32  # Exact in float32, and keeps errors off the whole numbers where formulas bend.
_TARGET = (100, 120, 180, 160)
_REPORTED = (-0.460935, -3.429195, 3.320315, 3.941895)  # Made a peer's CIoU NaN against itself.

AWKWARD = {
    "a perfect match": (_TARGET, _TARGET),
    "a perfect match of squares": ((8, 8, 24, 24),) * 2,
    "a perfect match off the pixel grid": (_REPORTED, _REPORTED),
    "a perfect match of one pixel": ((7, 7, 8, 8),) * 2,
    "equal centres": ((130, 100, 150, 180), _TARGET),
    "equal centres and shapes": ((120, 130, 160, 150), _TARGET),
    "equal sizes": ((110, 125, 190, 165), _TARGET),
    "boxes in one row": ((130, 120, 230, 160), _TARGET),
    "boxes in one column": ((100, 135, 180, 200), _TARGET),
    "touching edges": ((180, 120, 220, 160), _TARGET),
    "touching corners": ((180, 160, 200, 190), _TARGET),
    "a prediction nested in its target": ((110, 125, 130, 140), _TARGET),
    "a target nested in its prediction": ((60, 90, 300, 210), _TARGET),
    "disjoint boxes": ((300, 330, 400, 380), _TARGET),
    "a prediction collapsed to no height": ((110, 130, 150, 130), _TARGET),
    "a prediction collapsed to no width": ((150, 110, 150, 150), _TARGET),
    "a prediction collapsed to a point": ((150, 130, 150, 130), _TARGET),
    "a prediction collapsed to the target's centre": ((140, 140, 140, 140), _TARGET),
    "a prediction collapsed to nearly a point": ((0, 0, 7.3e-8, 5.9e-7), _TARGET),
    "a prediction far larger than the image": ((-4e4, -3e4, 4e4, 5e4), _TARGET),
}


def ordinary(count: int = 1024) -> tuple[Boxes, Boxes]:
    """Overlapping and disjoint pairs on a grid, with no edge, centre or side in common."""
    rng = np.random.default_rng(0)
    centre, size = rng.integers(140, 276, (2, count)), 2 * rng.integers(16, 50, (2, count))
    reach = rng.choice([8, 30, 100], count)
    shift, growth = rng.integers(-reach, reach + 1, (2, 2, count))
    pred = around(*(centre + shift), *np.maximum(size + 2 * growth, 12)).xyxy
    target = around(*centre, *size).xyxy
    errors = pred - target
    near, far = errors[:, :2], errors[:, 2:]
    gaps = [errors, near + far, near - far, pred - np.roll(target, 2, axis=1)]
    is_smooth = np.hstack(gaps).all(axis=1)
    return pred[is_smooth] * _UNIT, target[is_smooth] * _UNIT


def disjoint() -> tuple[Boxes, Boxes]:
    pred, target = ordinary()
    apart = intersection(corners(pred), corners(target)).area == 0
    return pred[apart], target[apart]


def rivals() -> tuple[Boxes, Boxes]:
    """For targets of many sizes, predictions from barely to wholly wrong."""
    rng = np.random.default_rng(0)
    sizes = np.array([(1, 1), (6, 3), (10, 40), (32, 32), (80, 40), (300, 200)], float)
    size = np.repeat(sizes, 500, axis=0).T
    spread = 10 ** rng.uniform(-2.5, 0.5, size.shape[1])
    # Half of the numbers stay right, so that a loss cannot hide one fault behind another error.
    shift, stretch = (
        spread * rng.normal(size=(2, *size.shape)) * rng.integers(2, size=(2, *size.shape))
    )
    centre = np.full_like(size, 208)
    pred = around(*(centre + shift * size), *(size * np.exp(stretch.clip(-3, 3))))
    return pred.xyxy, around(*centre, *size).xyxy
