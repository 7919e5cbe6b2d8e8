"""Train Ultralytics' YOLOv3 at a quarter of its width and depth, from scratch, at 160 px.

    python benchmarks/ultralytics_run.py DATA.yaml OUT SETTINGS_AS_JSON SEEDS...

It has every core that it may use, yolojax's malloc settings and its images in memory. It does not
plot, score or save on the way.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import torch
import yaml

from yolojax.process import keep_freed_memory, usable_cores

_COMMON = {"imgsz": 160, "device": "cpu", "plots": False, "verbose": False}
_TRAINING = {"cache": "ram", "val": False, "save": False}


def main(data: Path, out: Path, settings: dict[str, Any], seeds: list[int]) -> None:
    """With a `split` among the settings, its validator only writes trained seeds' detections."""
    (out / "Ultralytics").mkdir(parents=True, exist_ok=True)
    (out / "Ultralytics/Arial.ttf").touch()  # Or it would be downloaded; nothing is drawn.
    os.environ.update(YOLO_OFFLINE="true", YOLO_CONFIG_DIR=str(out), YOLO_AUTOINSTALL="false")
    keep_freed_memory()
    import ultralytics

    shipped = Path(ultralytics.__file__).parent / "cfg/models/v3/yolov3.yaml"
    layers = yaml.safe_load(shipped.read_bytes()) | {"depth_multiple": 0.25, "width_multiple": 0.25}
    (out / "quarter.yaml").write_text(yaml.safe_dump(layers))
    cores, options = len(usable_cores()), {"data": data, "project": out, **_COMMON}
    for seed in seeds:
        if "split" in settings:
            trained = ultralytics.YOLO(out / f"{seed}/weights/last.pt")
            trained.val(name=f"{seed}/{settings['split']}", save_json=True, **options, **settings)
            continue
        model = ultralytics.YOLO(out / "quarter.yaml", task="detect")
        model.add_callback("on_train_start", lambda _: torch.set_num_threads(cores))
        model.train(name=str(seed), seed=seed, **_TRAINING, **options, **settings)


if __name__ == "__main__":
    data, out, settings, *seeds = sys.argv[1:]
    main(Path(data), Path(out), json.loads(settings), list(map(int, seeds)))
