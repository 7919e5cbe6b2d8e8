"""Train Ultralytics' YOLOv3 at a quarter of its width and depth, from scratch, at 160 px.

    python benchmarks/ultralytics_run.py DATA.yaml OUT EPOCHS SEEDS...

It uses every core that it may, keeps the images in memory, and neither plots nor scores on the way.
Each seed's detections on val and test go to OUT, as COCO results.
"""

import json
import os
import sys
from pathlib import Path

import torch
import yaml

SIZE = 160


def main(data: Path, out: Path, epochs: int, seeds: list[int]) -> None:
    (out / "Ultralytics").mkdir(parents=True)
    (out / "Ultralytics/Arial.ttf").touch()  # Or it would be downloaded; nothing is drawn.
    os.environ.update(YOLO_OFFLINE="true", YOLO_CONFIG_DIR=str(out), YOLO_AUTOINSTALL="false")
    import ultralytics

    shipped = Path(ultralytics.__file__).parent / "cfg/models/v3/yolov3.yaml"
    layers = yaml.safe_load(shipped.read_bytes()) | {"depth_multiple": 0.25, "width_multiple": 0.25}
    (out / "quarter.yaml").write_text(yaml.safe_dump(layers))
    cores = len(os.sched_getaffinity(0))
    for seed in seeds:
        model = ultralytics.YOLO(out / "quarter.yaml", task="detect")
        model.add_callback("on_train_start", lambda _: torch.set_num_threads(cores))
        quiet = {"val": False, "plots": False, "verbose": False, "project": out, "device": "cpu"}
        model.train(data=data, epochs=epochs, imgsz=SIZE, seed=seed, cache="ram", **quiet)
        for split in ("val", "test"):
            rows = [
                {"image_id": 0, "file_name": Path(found.path).name, "score": score}
                | {"category_id": 0, "category_name": found.names[int(label)]}
                | {"bbox": [x1, y1, x2 - x1, y2 - y1]}
                for found in model.predict(data.parent / split, imgsz=SIZE, conf=0.001, batch=16)
                for x1, y1, x2, y2, score, label in found.boxes.data.tolist()
            ]
            (out / f"{split}-{seed}.json").write_text(json.dumps(rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), list(map(int, sys.argv[4:])))
