"""Writes timm.npz: the tensors that timm's backbones have, and what they compute from seeded ones.

Needs timm and PyTorch. The file in the repository is from timm 1.0.32 and PyTorch 2.14.1.
"""

import json
from pathlib import Path

import numpy as np
import seeded
import timm
import torch

arrays = {}
for name in ("darknet53", "resnet18", "resnet34", "resnet50", "resnet101", "resnet152"):
    model = timm.create_model(name).eval()
    shapes = {key: list(value.shape) for key, value in model.state_dict().items()}
    model.load_state_dict({k: torch.tensor(seeded.tensor(k, shape)) for k, shape in shapes.items()})
    mean, std = (np.float32(model.pretrained_cfg[key]) for key in ("mean", "std"))
    with torch.no_grad():
        images = torch.tensor((seeded.IMAGE - mean) / std).permute(0, 3, 1, 2)
        features = model.forward_features(images).permute(0, 2, 3, 1)
    arrays |= {f"{name}/shapes": json.dumps(shapes).encode(), name: features[..., :128].numpy()}
np.savez_compressed(Path(__file__).with_name("timm.npz"), **arrays)
