"""Take a step with the paper's network at 416 px on one device and on four, and compare them.

    JAX_NUM_CPU_DEVICES=4 python benchmarks/full_size_update.py

float32 round-off grows through 75 layers. Its size is shown by a control: one device, with the
images of the batch in reverse order. The tests make this comparison on a tiny network.
"""

from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Float

from yolojax.config import Config, override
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
RATE = 1e-5


def first_update(
    config: Config, devices: Sequence[jax.Device], *, reverse: bool = False
) -> tuple[float, Float[np.ndarray, " parameters"]]:
    """The first batch's loss, and the change that it makes to the weights."""
    examples = StoredDataset(config.source).read(["val"]).splits["val"]
    model = YOLOv3(Architecture.of(config.model, CLASSES), config.model)
    objective = make_objective(config, choose_anchors(config, StartingPoint(model, {}), examples))
    start, layout = initial_state(config, model, objective.box_term), plan_layout(config, devices)
    batch = Batch(*(part[:: -1 if reverse else 1] for part in TrainingBatches(examples, config)(0)))
    rates = rates_at(config.optimizer, 0, config.steps)._replace(learning_rate=RATE)
    state, metrics = parallel_train_step(model, config.optimizer.name, layout)(
        replicate(start, layout.devices), layout.split(batch), objective, rates
    )
    before, after = (
        np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(each.variables["params"])])
        for each in (start, state)
    )
    return float(metrics.terms.total), after.astype(np.float64) - before


def relative_error(found: float | np.ndarray, wanted: float | np.ndarray) -> float:
    return float(np.linalg.norm(np.subtract(found, wanted)) / np.linalg.norm(np.ravel(wanted)))


if __name__ == "__main__":
    if len(devices := jax.local_devices()) < 4:
        raise SystemExit("This needs four devices. On a CPU, set JAX_NUM_CPU_DEVICES=4.")
    loss, one = first_update(CONFIG, devices[:1])
    print(f"One device: loss {loss:.3f}")
    others = {
        "Four devices": first_update(CONFIG, devices[:4]),
        "The control": first_update(CONFIG, devices[:1], reverse=True),
    }
    for name, (loss, update) in others.items():
        error = relative_error(update, one)
        print(f"{name}: loss {loss:.3f}; the update differs by {error:.1e} of its norm.")
