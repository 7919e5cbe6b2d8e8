"""Take steps with the paper's network at 416 px on one device and on four, and compare them.

    JAX_NUM_CPU_DEVICES=4 python benchmarks/full_size_update.py

float32 round-off grows through 75 layers. Its size is shown by a control: one device, with the
images of the batch in reverse order. The tests make this comparison on a tiny network.
"""

import time

import jax
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Float

from yolojax.config import override
from yolojax.data.batches import Batch, TrainingBatches
from yolojax.data.sources import StoredDataset
from yolojax.models.architecture import Architecture
from yolojax.models.yolov3 import YOLOv3
from yolojax.recipes import DARKNET
from yolojax.training.optimizer import rates_at
from yolojax.training.parallel import parallel_train_step, plan_layout, replicate
from yolojax.training.setup import choose_anchors, make_objective
from yolojax.training.starting_point import StartingPoint
from yolojax.training.state import initial_state

CONFIG = override(DARKNET, {"batch_size": 4, "micro_batches": 1, "augment.sizes": ()})
CLASSES = 80
STEPS = 3
RATE = 1e-5


def first_update(device_count: int, *, reverse: bool = False) -> Float[np.ndarray, " parameters"]:
    examples = StoredDataset(CONFIG.source).read(["val"]).splits["val"]
    model = YOLOv3(Architecture(CLASSES), CONFIG.model)
    devices = tuple(jax.local_devices()[:device_count])
    objective = make_objective(CONFIG, choose_anchors(CONFIG, StartingPoint(model, {}), examples))
    start = initial_state(CONFIG, model, objective.box_term)
    before, _ = ravel_pytree(start.variables["params"])
    layout = plan_layout(CONFIG, devices)
    train_step = parallel_train_step(model, CONFIG.optimizer.name, layout)
    rates = rates_at(CONFIG.optimizer, 0, STEPS)._replace(learning_rate=RATE)
    state, batches = replicate(start, devices), TrainingBatches(examples, CONFIG)
    for step in range(STEPS):
        batch = Batch(*(part[::-1] if reverse else part for part in batches(step)))
        began = time.perf_counter()
        state, metrics = jax.block_until_ready(
            train_step(state, layout.split(batch), objective, rates)
        )
        seconds = time.perf_counter() - began
        print(f"{len(devices)} device(s): loss {metrics.terms.total:.3f}, {seconds:.1f} s")
        if step == 0:
            after, _ = ravel_pytree(state.variables["params"])
    return np.asarray(after, np.float64) - np.asarray(before)


if __name__ == "__main__":
    if jax.local_device_count() < 4:
        raise SystemExit("This needs four devices. On a CPU, set JAX_NUM_CPU_DEVICES=4.")
    one = first_update(1)
    others = {"Four devices": first_update(4), "The control": first_update(1, reverse=True)}
    for name, update in others.items():
        difference = np.linalg.norm(update - one) / np.linalg.norm(one)
        print(f"{name}: the first update differs by {difference:.1e} of its norm.")
