"""Check a GPU's results against the CPU's, then time YOLOv3 on it beside PyTorch.

    python benchmarks/gpu.py DATA [--toy]

DATA is a dataset of JPEGs. Every compilation cache starts empty. It needs torch and torchvision.
"""

import os
import time
from functools import partial
from pathlib import Path

import tyro
from contest import Measure, cold_caches
from network_contest import Setup, detect_all, timed_config, train_all

from yolojax.cli.console import show_table
from yolojax.config import Config, override
from yolojax.recipes import SMALL

TOY = {"size": 64, "model.width": 1 / 16, "model.depth": (0, 0, 1, 0, 0), "model.neck_depth": 1}


def checking(config: Config) -> Measure:
    from gpu_check import checks

    return iter([{"checks": [tuple(each) for each in checks(config)]}])


def main(data: Path, /, toy: bool = False) -> None:
    """With --toy, a tiny network runs on the CPU. That tests this script, and measures nothing."""
    began = time.perf_counter()
    os.environ["JAX_PLATFORMS"] = "cpu" if toy else "cuda,cpu"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Several processes share the GPU.
    with cold_caches() as folder:
        if toy:
            config = timed_config(data, TOY | {"batch_size": 2, "steps": 100})
            setup, small = Setup(config, folder / "run", (64,), "cpu"), override(SMALL, TOY)
        else:
            config = timed_config(data, {"steps": 400})
            setup, small = Setup(config, folder / "run", (320, 416, 608), "cuda"), SMALL
        figures = train_all(setup, with_compiled=True, others={"checks": partial(checking, small)})
        checks = figures["checks"]["checks"]
        rows = [[what, f"{error:.1e}", f"{allowed:.0e}"] for what, error, allowed in checks]
        show_table(["Against the CPU", "Relative error", "Allowed"], rows)
        detect_all(setup, figures, with_compiled=True)
    print(f"This took {time.perf_counter() - began:.0f} s.")
    if not all(error <= allowed for _, error, allowed in checks):
        raise SystemExit("A result differs from the CPU's by more than is allowed.")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
