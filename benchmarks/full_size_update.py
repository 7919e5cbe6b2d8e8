"""Take steps with the paper's network at 416 px on one device and on four, and compare them.

    JAX_NUM_CPU_DEVICES=4 python benchmarks/full_size_update.py

The tests make this comparison on a tiny network; at full size it takes minutes on a CPU.
"""

import time

import jax
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Float

from yolojax.config import override
from yolojax.data.batches import TrainingBatches
from yolojax.data.sources import open_dataset
from yolojax.models.yolov3 import YOLOv3
from yolojax.recipes import DARKNET
from yolojax.training.optimizer import rates_at
from yolojax.training.parallel import parallel_train_step, plan_layout, replicate
from yolojax.training.setup import choose_anchors, make_objective
from yolojax.training.state import initial_state

CONFIG = override(DARKNET, {"batch_size": 4, "micro_batches": 1, "augment.sizes": ()})
CLASSES = 80
STEPS = 3
RATE = 1e-5


def first_update(device_count: int) -> Float[np.ndarray, " parameters"]:
    examples = open_dataset(CONFIG.data, ["val"]).splits["val"]
    model, devices = YOLOv3(CLASSES, CONFIG.model), tuple(jax.local_devices()[:device_count])
    objective = make_objective(CONFIG, choose_anchors(CONFIG, examples))
    start = initial_state(CONFIG, model, objective.box_term)
    before, _ = ravel_pytree(start.variables["params"])
    train_step = parallel_train_step(model, CONFIG.optimizer.name, plan_layout(CONFIG, devices))
    rates = rates_at(CONFIG.optimizer, 0, STEPS)._replace(learning_rate=RATE)
    state, batches = replicate(start, devices), TrainingBatches(examples, CONFIG)
    for step in range(STEPS):
        began = time.perf_counter()
        state, metrics = jax.block_until_ready(train_step(state, batches(step), objective, rates))
        seconds = time.perf_counter() - began
        print(
            f"{len(devices)} device(s), step {step + 1}: loss {metrics.terms.total:.3f}, {seconds:.1f} s"
        )
        if step == 0:
            after, _ = ravel_pytree(state.variables["params"])
    return np.asarray(after, np.float64) - np.asarray(before)


if __name__ == "__main__":
    if jax.local_device_count() < 4:
        raise SystemExit("This needs four devices. On a CPU, set JAX_NUM_CPU_DEVICES=4.")
    one, four = first_update(1), first_update(4)
    difference = np.linalg.norm(one - four) / np.linalg.norm(one)
    print(f"The first updates of {len(one):,} parameters differ by {difference:.1e} of their norm.")
