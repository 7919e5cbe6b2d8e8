"""YOLOv3's own box loss and the four IoU losses, from scratch on a dataset of your choice.

    yolojax run box_losses --data PATH --seeds 3

The losses are those of arXiv:1804.02767, 1902.09630 and 1911.08287, but the small network and
short schedule are no paper's. docs/results.md has its scores on BCCD, docs/speed.md its cost.
"""

from yolojax.config import override
from yolojax.recipes import QUICK
from yolojax.studies import Experiment

experiment = Experiment(
    base=override(QUICK, {"steps": 800}),
    axes={"loss": ["mse", "iou", "giou", "diou", "ciou"]},
    seeds=3,
    caption="Unless box weights were tuned, this table ranks nothing.",
)
