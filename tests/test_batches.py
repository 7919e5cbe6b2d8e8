import colorsys
import hashlib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import TINY, random_boxes, read

from yolojax.config import AugmentConfig, override
from yolojax.data.augmentation import augment
from yolojax.data.batches import TrainingBatches, prefetch
from yolojax.data.placement import letterbox
from yolojax.data.records import Example, box_areas

PLAIN = AugmentConfig(flip=0, jitter=0, scale=(1, 1), hue=0, saturation=1, value=1)


def painted(width, height, boxes, label=0, colour=(255, 255, 255)):
    pixels = np.zeros((height, width, 3), np.uint8)
    boxes = np.array(boxes, np.float32).reshape(-1, 4)
    for x1, y1, x2, y2 in boxes.astype(int):
        pixels[y1:y2, x1:x2] = colour
    picture = SimpleNamespace(width=width, height=height, pixels=lambda: pixels)
    labels, no = np.full(len(boxes), label), np.zeros(len(boxes), bool)
    return Example("", 0, picture, boxes, labels, no, no, box_areas(boxes))


def bounds(mask):
    rows, columns = mask.nonzero()
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


def test_letterbox_moves_boxes_as_it_moves_pixels_and_is_undone_exactly():
    example = painted(3775, 1571, [(1000, 1200, 3000, 1500)])
    placement = letterbox(example.picture, 1280)
    assert (placement.resized, placement.offset) == ((1280, 533), (0, 373))
    canvas = placement.paste(placement.resize(example.picture.pixels()))
    boxes = placement.to_canvas(example.boxes)
    assert_allclose(boxes[0], bounds(canvas[..., 0] > 128), atol=0.5)
    assert bounds(canvas[..., 0] != 128) == (0, 373, 1280, 906)
    assert_allclose(placement.to_original(boxes), example.boxes, atol=0.01)


@pytest.mark.parametrize("seed", range(30))
def test_augmented_boxes_stay_on_their_pixels(seed):
    example = painted(200, 120, [(30, 20, 120, 70)])
    config = AugmentConfig(saturation=1, value=1)
    image, boxes, _ = augment(
        example, example.picture.pixels(), 96, config, np.random.default_rng(seed)
    )
    if (image > 128).any():
        assert_allclose(boxes, [bounds(image[..., 0] > 128)], atol=0.51)
    else:
        assert all(min(x2 - x1, y2 - y1) <= 0.5 for x1, y1, x2, y2 in boxes)


def test_a_crop_moves_each_edge_on_its_own_and_stretches_the_rest_over_black():
    example = painted(200, 100, [(70, 35, 130, 65)])
    config, rng = replace(PLAIN, geometry="crop", jitter=0.3), np.random.default_rng(0)
    moves = []
    for _ in range(300):
        image, (box,), _ = augment(example, example.picture.pixels(), 400, config, rng)
        assert_allclose(box, bounds(image[..., 0] >= 128), atol=1)
        span = 400 * 0.3 / (box[2:] - box[:2])  # Of the crop, as a share of the image.
        start = 0.35 - box[:2] / 400 * span
        moves.append([*start, *(1 - start - span)])
    assert_allclose([np.min(moves, 0), np.max(moves, 0)], [[-0.3] * 4, [0.3] * 4], atol=0.02)
    assert_allclose(np.corrcoef(np.transpose(moves)), np.eye(4), atol=0.2)


def test_without_augmentation_pixels_are_untouched_and_difficult_objects_unlabelled():
    example = painted(64, 64, [(1, 2, 30, 40), (40, 40, 60, 60)], colour=(201, 13, 77))
    example = replace(example, difficult=np.array([False, True]))
    pixels, rng = example.picture.pixels(), np.random.default_rng(0)
    image, boxes, _ = augment(example, pixels, 64, PLAIN, rng)
    assert_array_equal(image, pixels)
    assert boxes.tolist() == [[1, 2, 30, 40]]
    assert augment(example, pixels, 64, replace(PLAIN, flip=1), rng).boxes.tolist() == [
        [34, 2, 63, 40]
    ]


def test_a_mostly_hidden_object_is_unlabelled():
    example = painted(32, 32, [(0, 0, 32, 32)])  # A quarter of it fits on the canvas.
    for min_visible, kept in ((0.2, 1), (0.3, 0)):
        config = replace(PLAIN, scale=(2, 2), min_visible=min_visible)
        sample = augment(example, example.picture.pixels(), 32, config, np.random.default_rng(0))
        assert len(sample.boxes) == kept


def test_colour_changes_span_their_ranges_and_hue_wraps():
    example = painted(32, 32, [(0, 0, 32, 32)], colour=(150, 75, 75))
    config = replace(PLAIN, hue=0.1, saturation=1.5, value=1.5)
    rng, pixels = np.random.default_rng(0), example.picture.pixels()
    colours = [augment(example, pixels, 32, config, rng).image[0, 0] / 255 for _ in range(300)]
    hsv = np.array([colorsys.rgb_to_hsv(*colour) for colour in colours])
    changes = np.column_stack([(hsv[:, 0] + 0.5) % 1 - 0.5, hsv[:, 1:] / (0.5, 150 / 255)])
    assert_allclose(changes.min(axis=0), (-0.1, 1 / 1.5, 1 / 1.5), atol=0.02)
    assert_allclose(changes.max(axis=0), (0.1, 1.5, 1.5), atol=0.02)


@pytest.fixture(scope="module")
def shapes():
    return read("builtin:shapes", "train", "val")


def test_batches_depend_on_seed_and_step_and_not_on_loss_or_threads(shapes):
    def digest(changes, threads, first=0):
        make = TrainingBatches(shapes.splits["val"], override(TINY, changes))
        batches = list(prefetch(make, range(first, 6), threads))[-3:]
        return hashlib.sha256(b"".join(p.tobytes() for b in batches for p in b)).digest()

    assert len({digest({"seed": seed}, 2) for seed in (0, 1, 12345)}) == 3
    assert digest({}, 1) == digest({}, 3) == digest({"loss": "mse"}, 2) == digest({}, 1, first=3)


def test_each_epoch_visits_each_image_once_with_its_own_boxes():
    examples = [painted(32, 32, [(0, 0, 32, 32)] * (n % 3), n, (n, n, n)) for n in range(1, 7)]
    make = TrainingBatches(examples, replace(TINY, augment=replace(PLAIN, sizes=())))
    images, _, labels, mask = map(np.concatenate, zip(*map(make, range(3)), strict=True))
    shades = images[:, 0, 0, 0].tolist()
    assert sorted(shades[:6]) == sorted(shades[6:]) == [0, 0, 1, 2, 4, 5]
    assert shades[:6] != shades[6:]
    for shade, own, real in zip(shades, labels, mask, strict=True):
        assert own[real].tolist() == [shade] * (shade % 3)


def test_an_image_with_hundreds_of_objects_keeps_them_all():
    crowded = painted(32, 32, random_boxes(np.random.default_rng(0), 500, 32, 2, 9))
    make = TrainingBatches([crowded], replace(TINY, augment=replace(PLAIN, sizes=())))
    assert make(0).mask.sum(axis=1).tolist() == [500] * 4


def test_multi_scale_redraws_the_side_every_ten_steps(shapes):
    make = TrainingBatches(shapes.splits["val"], override(TINY, {"augment.sizes": (32, 64, 96)}))
    sides = np.array([make.side(step) for step in range(300)]).reshape(30, 10)
    assert (sides == sides[:, :1]).all()
    assert set(sides.flat) == {32, 64, 96}
    assert [make(10 * n).images.shape[1] for n in range(5)] == sides[:5, 0].tolist()


def test_the_last_steps_may_take_the_largest_side(shapes):
    config = override(TINY, {"steps": 60, "augment.sizes": (32, 64, 96), "augment.resize_every": 1})
    plain, ending = (
        [TrainingBatches(shapes.splits["val"], each).side(step) for step in range(60)]
        for each in (config, override(config, {"augment.largest_for": 20}))
    )
    assert ending == plain[:40] + [96] * 20 != plain


def test_shapes_fill_their_boxes_as_their_class_should(shapes):
    filled = {name: [] for name in shapes.classes}
    for example in shapes.splits["val"][:40]:
        bright = example.picture.pixels().max(axis=-1) >= 150
        for box, label in zip(example.boxes, example.labels, strict=True):
            x1, y1, x2, y2 = box.round().astype(int)
            filled[shapes.classes[label]].append(bright[y1:y2, x1:x2].mean())
            bright[max(y1 - 1, 0) : y2 + 1, max(x1 - 1, 0) : x2 + 1] &= False
        assert not bright.any()
    assert_allclose([np.mean(each) for each in filled.values()], [np.pi / 4, 1, 0.5], atol=0.04)


def test_shapes_splits_share_no_scene(shapes):
    digests = [each.picture.digest for split in shapes.splits.values() for each in split]
    assert len(set(digests)) == len(digests)
