"""Parts of a network's variables: those that train, and putting a part back."""

import jax
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import PyTree

from yolojax.models.layers import ConvUnit, Output
from yolojax.models.tracing import Variables, trace
from yolojax.models.yolov3 import YOLOv3


def merge(variables: Variables, part: Variables) -> Variables:
    return variables | unflatten_dict(flatten_dict(variables) | flatten_dict(part))


def count(tree: PyTree) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(tree))


def backbone_of(variables: Variables) -> Variables:
    return {collection: {"backbone": own["backbone"]} for collection, own in variables.items()}


def unfrozen(model: YOLOv3, variables: Variables) -> Variables:
    calls = trace(model).calls
    frozen = {path for layer, path, _ in calls if isinstance(layer, ConvUnit) and layer.frozen}
    return _without(variables, frozen)


def without_outputs(model: YOLOv3, variables: Variables) -> Variables:
    """What does not depend on the classes."""
    return _without(variables, {c.path for c in trace(model).calls if isinstance(c.layer, Output)})


def _without(variables: Variables, layers: set[tuple[str, ...]]) -> Variables:
    # A key is the collection, the backbone or head, the layer, and what lies within that.
    kept = {key: value for key, value in flatten_dict(variables).items() if key[1:3] not in layers}
    return {collection: {} for collection in variables} | unflatten_dict(kept)
