"""Optimisers, weight penalties and freezing."""

import dataclasses
from collections.abc import Collection
from typing import Any

import jax
import optax

from bearingjax.errors import InputError
from bearingjax.models.tiles import is_tiled

Params = dict[str, Any]
_STATISTICS = ("mean", "var")  # A pretrained network's batch-norm statistics never train.


@dataclasses.dataclass(frozen=True)
class Rule:
    """The structure of an optimiser. Its numbers come separately, so they cost no compilation.

    Attributes:
        kind: "adam", or "sgd" with momentum 0.9.
        frozen: Layers that stay as they are.
        output_boost: The last layer's learning rate relative to the others'.
        penalise_output: Whether the weight penalty covers the last layer's kernel too.
    """

    kind: str = "adam"
    frozen: tuple[str, ...] = ()
    output_boost: float = 1.0
    penalise_output: bool = False


def layer_of(name: str) -> str:
    """ "conv1" covers the parameter groups conv1 and conv1_anything."""
    return name.partition("_")[0]


def labels(params: Params, frozen: Collection[str]) -> Params:
    """ "frozen", "output" or "tuned" for each leaf."""
    known = {layer_of(name) for name in params}
    if unknown := sorted(set(frozen) - known):
        raise InputError(f"Cannot freeze {unknown}: this model's layers are {sorted(known)}.")

    def label(path: tuple[Any, ...], _: Any) -> str:
        layer = layer_of(path[0].key)
        if layer in frozen or path[-1].key in _STATISTICS:
            return "frozen"
        return "output" if layer == "output" else "tuned"

    return jax.tree.map_with_path(label, params, is_leaf=is_tiled)


def count_trainable(params: Params, frozen: Collection[str] = ()) -> int:
    pairs = zip(jax.tree.leaves(params), jax.tree.leaves(labels(params, frozen)), strict=True)
    return sum(leaf.size for leaf, label in pairs if label != "frozen")


def stop_frozen(params: Params, frozen: Collection[str]) -> Params:
    """Keeps the backward pass out of frozen layers, whatever reads the gradients later."""
    return jax.tree.map(
        lambda label, leaf: jax.lax.stop_gradient(leaf) if label == "frozen" else leaf,
        labels(params, frozen),
        params,
    )


def make_optimizer(
    rule: Rule, params: Params, learning_rate: jax.typing.ArrayLike, l2: jax.typing.ArrayLike
) -> optax.GradientTransformation:
    """Minimises the loss plus `l2` Σw² over kernels.

    The penalty's gradient, 2 `l2` w, is added before the optimiser sees it. That is the same
    as a term in the loss (and unlike AdamW), but saves a pass over the weights.
    """

    def kernels(tree: Params) -> Params:
        return jax.tree.map_with_path(
            lambda path, _: path[-1].key == "kernel", tree, is_leaf=is_tiled
        )

    def descend(rate: Any, penalty: Any) -> optax.GradientTransformation:
        base = optax.adam(rate, eps=1e-7) if rule.kind == "adam" else optax.sgd(rate, momentum=0.9)
        return optax.chain(optax.add_decayed_weights(2 * penalty, kernels), base)

    transforms = {
        "tuned": descend(learning_rate, l2),
        "output": descend(learning_rate * rule.output_boost, l2 * rule.penalise_output),
        "frozen": optax.set_to_zero(),
    }
    return optax.multi_transform(transforms, labels(params, rule.frozen))
