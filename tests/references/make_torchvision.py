"""Writes torchvision.npz: its four IoU losses and their gradients, in float64.

Run it from this folder, with torchvision installed. The stored file is from version 0.29.1.
"""

import numpy as np
import torch
from torchvision import ops

LOSSES = {
    "iou": lambda pred, target: 1 - ops.box_iou(pred, target).diagonal(),
    "giou": ops.generalized_box_iou_loss,
    "diou": ops.distance_box_iou_loss,
    "ciou": ops.complete_box_iou_loss,
}

rng = np.random.default_rng(0)
corner, size = rng.uniform(0, 50, (2, 64, 2)), rng.uniform(4, 60, (2, 64, 2))
pred, target = np.concatenate([corner, corner + size], axis=-1).astype(np.float32)
pred[:8, 0], pred[4:12, 3] = target[:8, 0], target[4:12, 3]  # Shared edges share their gradient.
pred[:, 2:] = np.maximum(pred[:, 2:], pred[:, :2] + 1)
stored = {"pred": pred, "target": target}
for name, loss in LOSSES.items():
    moving = torch.tensor(pred, dtype=torch.float64, requires_grad=True)
    values = loss(moving, torch.tensor(target, dtype=torch.float64))
    values.sum().backward()
    stored |= {name: values.detach().numpy(), f"{name}/gradient": moving.grad.numpy()}
np.savez("torchvision.npz", **stored)
