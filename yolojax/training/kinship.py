"""Which work two runs on one dataset have in common. Importing this does not import JAX."""

import json
from collections.abc import Mapping

from yolojax.config import Config, decisive_settings

# Both lists name what does not matter, so a new setting keeps runs apart until it is listed.
_SCORING = ("protocol", "measure", "nms.")
_AFTER_THE_BACKBONE = (
    *_SCORING,
    *("loss", "anchors", "objective.", "optimizer."),
    *("model.head", "model.centres", "model.classes", "model.width", "model.neck_depth"),
    *("model.initial_gain", "model.objectness_bias", "model.batch_norm_momentum"),
)


def scoring_settings(config: Config) -> set[str]:
    """Those that have no effect on its weights."""
    trains_at_size = not config.augment.sizes or config.anchors in ("auto", "fit")
    scoring = {name for name in decisive_settings(config) if name.startswith(_SCORING)}
    return scoring if trains_at_size else scoring | {"size"}


def training_key(config: Config) -> str:
    """Equal for runs that train the same weights, and may differ in how they are scored."""
    free = scoring_settings(config)
    return json.dumps({k: v for k, v in decisive_settings(config).items() if k not in free})


def weights_key(config: Config, fingerprint: str, digests: Mapping[str, str]) -> str:
    """Likewise, for runs whose data and files may differ too."""
    return json.dumps([training_key(config), fingerprint, digests], sort_keys=True)


def input_key(config: Config) -> str:
    """Equal for runs that see the same batches, and any frozen backbone's same maps of them."""
    decisive = decisive_settings(config)
    return json.dumps({k: v for k, v in decisive.items() if not k.startswith(_AFTER_THE_BACKBONE)})
