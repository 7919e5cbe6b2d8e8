"""Slow float64 versions of the formulas, written from the papers and sharing no yolojax code."""

import math

import numpy as np

ANCHORS = [(10, 13), (16, 30), (33, 23), (30, 61), (62, 45), (59, 119), (116, 90), (156, 198)]
ANCHORS += [(373, 326)]


def measure(name, p, t, alpha=None):
    p, t = [float(x) for x in p], [float(x) for x in t]
    pw, ph, tw, th = p[2] - p[0], p[3] - p[1], t[2] - t[0], t[3] - t[1]
    both = max(0, min(p[2], t[2]) - max(p[0], t[0])) * max(0, min(p[3], t[3]) - max(p[1], t[1]))
    either = pw * ph + tw * th - both
    iou = both / either
    if name == "iou":
        return iou
    cw, ch = max(p[2], t[2]) - min(p[0], t[0]), max(p[3], t[3]) - min(p[1], t[1])
    if name == "giou":
        return iou - 1 + either / (cw * ch)
    rho = math.dist((p[0] + pw / 2, p[1] + ph / 2), (t[0] + tw / 2, t[1] + th / 2))
    diou = iou - (rho / math.hypot(cw, ch)) ** 2
    if name == "diou":
        return diou
    v = (2 / math.pi * (math.atan(tw / th) - math.atan(pw / ph))) ** 2
    own_alpha = v / (1 - iou + v) if v else 0
    if name == "alpha":
        return own_alpha
    return diou - (own_alpha if alpha is None else alpha) * v


def finite_differences(function, point, step=1e-6):
    point = np.array(point, np.float64)
    steps = step * np.eye(len(point))
    return np.array([function(point + each) - function(point - each) for each in steps]) / step / 2


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def cross_entropy(logit, target):
    return math.log1p(math.exp(logit)) - target * logit


def slot_list(width, height):
    """(stride, row, column, anchor number) for each prediction, in Darknet's order of heads."""
    return [
        (stride, row, column, anchor)
        for stride, mask in ((32, (6, 7, 8)), (16, (3, 4, 5)), (8, (0, 1, 2)))
        for row in range(height // stride)
        for column in range(width // stride)
        for anchor in mask
    ]


def decode(raw, slot):
    stride, row, column, anchor = slot
    x, y = (column + sigmoid(raw[0])) * stride, (row + sigmoid(raw[1])) * stride
    w, h = ANCHORS[anchor][0] * math.exp(raw[2]), ANCHORS[anchor][1] * math.exp(raw[3])
    return x - w / 2, y - h / 2, x + w / 2, y + h / 2


def yolo_terms(raw, boxes, labels, loss, width, height, ignore_threshold):
    """(box, objectness, classes, collisions) for one image."""
    raw, slots, claims = np.asarray(raw, np.float64), slot_list(width, height), {}
    for box, label in zip(np.asarray(boxes, np.float64), labels, strict=True):
        shape = (0, 0, box[2] - box[0], box[3] - box[1])
        fits = [measure("iou", shape, (0, 0, *anchor)) for anchor in ANCHORS]
        anchor = int(np.argmax(fits))
        stride = (8, 16, 32)[anchor // 3]
        slot = (stride, (box[1] + box[3]) / 2 // stride, (box[0] + box[2]) / 2 // stride, anchor)
        claims.setdefault(slot, []).append((-max(fits), tuple(box), label))

    box_term = objectness = classes = collisions = 0
    for output, slot in zip(raw, slots, strict=True):
        predicted = decode(output, slot)
        if slot not in claims:
            if all(measure("iou", predicted, box) <= ignore_threshold for box in boxes):
                objectness += cross_entropy(output[4], 0)
            continue
        _, truth, _ = min(claims[slot])
        collisions += sum(box != truth for _, box, _ in claims[slot])
        present = {label for _, _, label in claims[slot]}
        objectness += cross_entropy(output[4], 1)
        classes += sum(cross_entropy(x, c in present) for c, x in enumerate(output[5:]))
        if loss == "mse":
            box_term += coordinate_loss(output, slot, truth, width, height)
        else:
            box_term += 1 - measure(loss, predicted, truth)
    return box_term, objectness, classes, collisions


def coordinate_loss(raw, slot, truth, width, height):
    stride, row, column, anchor = slot
    w, h = truth[2] - truth[0], truth[3] - truth[1]
    offsets = (truth[0] + w / 2) / stride - column, (truth[1] + h / 2) / stride - row
    total = 0
    for logit, offset in zip(raw[:2], offsets, strict=True):
        for p, q in ((offset, sigmoid(logit)), (1 - offset, sigmoid(-logit))):
            total += p * math.log(p / q) if p else 0
    for logit, side, prior in zip(raw[2:4], (w, h), ANCHORS[anchor], strict=True):
        total += (logit - math.log(side / prior)) ** 2 / 2
    return (2 - w * h / width / height) * total


def greedy_nms(boxes, scores, iou_threshold, score_threshold):
    """(box number, class) of the survivors, best first."""
    kept = []
    for label in range(scores.shape[1]):
        own = []
        for index in np.argsort(-scores[:, label], kind="stable"):
            overlaps = (measure("iou", boxes[index], boxes[other]) for other in own)
            if scores[index, label] > score_threshold and all(x <= iou_threshold for x in overlaps):
                own.append(index)
        kept += [(index, label) for index in own]
    return sorted(kept, key=lambda pair: -scores[pair])


def rescoring_nms(boxes, scores, method, iou_threshold, score_threshold, exponent, sigma):
    """(box number, final score) of one class's survivors, best first."""
    live = {index: float(score) for index, score in enumerate(scores)}
    kept = []
    while live := {index: score for index, score in live.items() if score > score_threshold}:
        best = max(live, key=live.get)
        kept.append((best, live.pop(best)))
        for index in live:
            iou, diou = (measure(name, boxes[index], boxes[best]) for name in ("iou", "diou"))
            if method == "diou":
                live[index] *= iou - (iou - diou) ** exponent <= iou_threshold
            elif method == "soft":
                live[index] *= math.exp(-iou * iou / sigma)
            elif iou > iou_threshold:
                live[index] *= 1 - iou
    return kept


def coco_giou(p, t, is_crowd):
    """For a crowd, the detection's area stands for the union in both terms."""
    if not is_crowd:
        return measure("giou", p, t)
    both = max(0, min(p[2], t[2]) - max(p[0], t[0])) * max(0, min(p[3], t[3]) - max(p[1], t[1]))
    hull = (max(p[2], t[2]) - min(p[0], t[0])) * (max(p[3], t[3]) - min(p[1], t[1]))
    own = (p[2] - p[0]) * (p[3] - p[1])
    return both / own - 1 + own / hull


def voc_ap(detections, truths, label, threshold, overlap_name, protocol):
    own = np.flatnonzero(truths.labels == label)
    wanted, claimed, hits, curve = (~truths.difficult[own]).sum(), set(), 0, []
    rows = np.flatnonzero(detections.labels == label)
    for row in sorted(rows, key=lambda row: -detections.scores[row]):
        near = [truth for truth in own if truths.image[truth] == detections.image[row]]
        overlaps = [measure(overlap_name, detections.boxes[row], truths.boxes[t]) for t in near]
        if near and max(overlaps) > threshold:
            truth = near[np.argmax(overlaps)]
            if truths.difficult[truth]:
                continue
            hits += truth not in claimed
            claimed.add(truth)
        curve.append((hits / wanted, hits / (len(curve) + 1)))

    def best_from(recall):
        return max([precision for reached, precision in curve if reached >= recall], default=0)

    if protocol == "voc07":
        return np.mean([best_from(recall) for recall in np.arange(0, 1.1, 0.1)])
    return sum(best_from(count / wanted) for count in range(1, wanted + 1)) / wanted
