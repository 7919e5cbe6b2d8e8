"""Every shipped loss in plain float64, from the papers' formulas and sharing no yolojax code.

`held` is the prediction at which anything with a stopped gradient is taken, so finite differences
in `p` alone give the intended gradient.
"""

import math
from types import SimpleNamespace

import numpy as np
import oracles


def _pair(p, t):
    g = SimpleNamespace(w=p[2] - p[0], h=p[3] - p[1], wt=t[2] - t[0], ht=t[3] - t[1])
    g.x, g.y, g.xt, g.yt = p[0] + g.w / 2, p[1] + g.h / 2, t[0] + g.wt / 2, t[1] + g.ht / 2
    g.dx, g.dy = g.x - g.xt, g.y - g.yt
    g.cw, g.ch = max(p[2], t[2]) - min(p[0], t[0]), max(p[3], t[3]) - min(p[1], t[1])
    g.rho2, g.c2, g.iou = g.dx**2 + g.dy**2, g.cw**2 + g.ch**2, oracles.measure("iou", p, t)
    g.hull_share = g.iou - oracles.measure("giou", p, t)
    g.v = 4 / math.pi**2 * (math.atan(g.wt / g.ht) - math.atan(g.w / g.h)) ** 2
    g.alpha = oracles.measure("alpha", p, t)
    return g


def _shape(g, along=1, across=1, theta=4):
    errors = along * abs(g.w - g.wt) / max(g.w, g.wt), across * abs(g.h - g.ht) / max(g.h, g.ht)
    return sum((1 - math.exp(-error)) ** theta for error in errors)


def _resized(box, ratio):
    centre, size = np.add(box[:2], box[2:]) / 2, np.subtract(box[2:], box[:2]) * ratio
    return [*(centre - size / 2), *(centre + size / 2)]


def loss(name, p, t, held, image, mean, **options):
    g, fixed, option = _pair(p, t), _pair(held, t), options.get
    edges, sides = np.abs(np.subtract(p, t)), np.tile(image, 2)

    def other(name):
        return loss(name, p, t, held, image, mean)

    match name.split("_"):
        case ["iou" | "giou" | "diou" | "ciou"]:
            return 1 - oracles.measure(name, p, t, fixed.alpha)
        case ["ciou", "gated"]:
            return other("ciou" if fixed.iou > 0.5 else "diou")
        case ["ciou", "rescaled"]:
            factor = (fixed.w / image[0]) ** 2 + (fixed.h / image[1]) ** 2
            return other("diou") + fixed.alpha * (fixed.v + factor * (g.v - fixed.v))
        case [base, "gdarknet" | "ddarknet" as code]:
            x1, y1, x2, y2 = np.subtract(p, held)
            moved = (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1
            return (
                1 - oracles.measure(base, held, t) - direction(base, held, t, code, image) @ moved
            )
        case ["mse"]:
            shares = np.divide([(g.x, g.y), (g.xt, g.yt)], image)
            own, wanted = np.hstack([shares, 1 - shares])
            sizes = (math.log(g.w / g.wt) ** 2 + math.log(g.h / g.ht) ** 2) / 2
            return (2 - g.wt * g.ht / math.prod(image)) * (wanted @ np.log(wanted / own) + sizes)
        case ["l1"]:
            return sum(edges / sides)
        case ["smooth", "l1"]:
            beta = option("beta", 1)
            return sum([e * e / 2 / beta if e < beta else e - beta / 2 for e in edges] / sides)
        case ["nwd"]:
            distance = math.dist((g.x, g.y, g.w / 2, g.h / 2), (g.xt, g.yt, g.wt / 2, g.ht / 2))
            return 1 - math.exp(-distance / option("constant", 12.8))
        case ["eiou"]:
            return other("diou") + (g.w - g.wt) ** 2 / g.cw**2 + (g.h - g.ht) ** 2 / g.ch**2
        case ["focal", "eiou"]:
            return fixed.iou ** option("gamma", 0.5) * other("eiou")
        case ["siou"]:  # With the angle cost as its paper writes it.
            sine = min(abs(g.dx), abs(g.dy)) / math.sqrt(g.rho2)
            gamma = 2 - (1 - 2 * math.sin(math.asin(sine) - math.pi / 4) ** 2)
            distance = sum(1 - math.exp(-gamma * d**2) for d in (g.dx / g.cw, g.dy / g.ch))
            return 1 - g.iou + (distance + _shape(g, theta=option("theta", 4))) / 2
        case ["shape", "iou"]:
            scale = option("scale", 0)
            ww, hh = (2 * side**scale / (g.wt**scale + g.ht**scale) for side in (g.wt, g.ht))
            return 1 - g.iou + (hh * g.dx**2 + ww * g.dy**2) / g.c2 + _shape(g, hh, ww) / 2
        case ["mpdiou"]:
            corners = math.dist(p[:2], t[:2]) ** 2 + math.dist(p[2:], t[2:]) ** 2
            return 1 - g.iou + corners / math.hypot(*image) ** 2
        case ["piou", version]:
            error = np.mean(edges / (g.wt, g.ht, g.wt, g.ht))
            z = option("gain", 1.3) * math.exp(-error)
            weight = 1 if version == "v1" else 3 * z * math.exp(-z * z)
            return weight * (2 - g.iou - math.exp(-(error**2)))
        case ["wiou", version]:
            beta, delta = (1 - fixed.iou) / mean, option("delta", 3)
            weights = {
                "v1": 1,
                "v2": beta ** option("gamma", 0.5),
                "v3": beta / delta / option("alpha", 1.9) ** (beta - delta),
            }
            return weights[version] * math.exp(g.rho2 / fixed.c2) * (1 - g.iou)
        case ["alpha", base]:
            distance = g.rho2 / g.c2
            penalties = {"iou": [], "giou": [abs(g.hull_share)], "diou": [distance]}
            penalties["ciou"] = [distance, fixed.alpha * g.v]
            power = option("power", 3)
            return 1 - g.iou**power + sum(each**power for each in penalties[base])
        case ["inner", base]:
            inner = (_resized(box, option("ratio", 0.7)) for box in (p, t))
            return other(base) + g.iou - oracles.measure("iou", *inner)
        case ["focaler", base]:
            return (
                other(base)
                + g.iou
                - np.interp(g.iou, (option("low", 0), option("high", 0.95)), (0, 1))
            )
    raise KeyError(name)


def direction(name, p, t, code, image=(1, 1)):
    """What the papers' code adds to x, y, w, h, edge by edge: gdarknet, ddarknet or simulation."""
    g, sign = _pair(p, t), np.array([-1, -1, 1, 1])
    outside = sign * np.subtract(p, t) > 0
    iw, ih = min(p[2], t[2]) - max(p[0], t[0]), min(p[3], t[3]) - max(p[1], t[1])
    both, d_both = iw * ih, sign * ~outside * (ih, iw, ih, iw)
    union, d_union = g.w * g.h + g.wt * g.ht - both, sign * (g.h, g.w, g.h, g.w) - d_both
    is_unclamped = code == "gdarknet" or (code, name) == ("ddarknet", "iou")
    edges = (d_both * union - both * d_union) / union**2
    edges *= union > 0 if is_unclamped else iw > 0 and ih > 0
    if name == "giou":
        hull, d_hull = g.cw * g.ch, sign * outside * (g.ch, g.cw, g.ch, g.cw)
        edges += (d_union * hull - union * d_hull) / hull**2
    step = np.hstack([edges[:2] + edges[2:], (edges[2:] - edges[:2]) / (1 + (code == "gdarknet"))])
    if name in ("diou", "ciou"):
        for axis, (offset, own, other) in enumerate([(g.dx, g.cw, g.ch), (g.dy, g.ch, g.cw)]):
            left, right = outside[axis::2].astype(int)
            k = (left + right) / 2
            own_k, other = (-1 if k == 1 else k, other) if code == "simulation" else (k, 0)
            step[axis] += (
                -2 * offset * g.c2 - 2 * (own + other) * (right - left) * g.rho2
            ) / g.c2**2
            step[axis + 2] += 2 * (own * own_k + other * k) * g.rho2 / g.c2**2
    if name == "ciou":
        alpha = g.alpha if code == "simulation" else g.v / (1 - both / union + g.v + 1e-6)
        angle = math.atan(g.wt / g.ht) - math.atan(g.w / g.h)
        units = ((g.w / image[0]) ** 2 + (g.h / image[1]) ** 2) / (g.w**2 + g.h**2)
        step[2:] += alpha * 8 / math.pi**2 * angle * units * np.array([g.h, -g.w])
    return step
