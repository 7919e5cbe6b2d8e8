"""Time and memory at ten times the images, detections and runs, and memory over a long run.

    python benchmarks/scaling.py PHOTO.jpg

The network is tiny and already compiled, so that what grows is not hidden behind it.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from coco_size import write_dataset
from command_cost import Cost, cost_of

TINY = "--size 64 --batch-size 4 --model.width 0.0625 --model.depth 0 0 0 0 0 --model.neck-depth 1"
LONG = "--steps 30000 --augment.sizes 32 64 --runtime.evaluations 50 --runtime.checkpoint-seconds 2"


def main(photo: Path, scratch: Path) -> None:
    def cost(*arguments: object) -> Cost:
        return cost_of(arguments, scratch / "cache")

    def training(*arguments: object) -> Cost:
        return cost(*arguments, *TINY.split(), "--out", tempfile.mkdtemp(dir=scratch))

    def compare(what: str, once: Cost, tenfold: Cost) -> None:
        time, memory = tenfold.seconds / once.seconds, max(tenfold.gigabytes) / max(once.gigabytes)
        print(f"{what}: {once}; tenfold {tenfold}; x{time:.1f} and x{memory:.1f}", flush=True)

    small, large = scratch / "small", scratch / "large"
    write_dataset(small, photo, 0.1)
    write_dataset(large, photo)
    train = "train", "--steps", 100, "--runtime.evaluations", 1, "--data"
    for data in (small, large):
        training(*train, data)
    compare("train, 12,300 images", training(*train, small), training(*train, large))

    scores = (
        cost("score", "--data", d, "--detections", d / "results.json") for d in (small, large)
    )
    compare("score, 50,000 detections", *scores)

    sweep = "run", "box_losses", "--steps", 10, "--runtime.evaluations", 1, "--seeds"
    training(*sweep, 1)
    compare("run, 20 runs", training(*sweep, 4), training(*sweep, 40))

    training("train", *LONG.split(), "--steps", 100, "--runtime.evaluations", 1)
    long = training("train", *LONG.split())
    tenths = " ".join(f"{np.median(part):.3f}" for part in np.array_split(long.gigabytes, 10))
    print(f"A long run: {long}. The median GB in each tenth of it: {tenths}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
