"""The networks that take windows, by `model.name`."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp

from bearingjax.models.arithmetic import Arithmetic
from bearingjax.models.compact import Compact
from bearingjax.models.fused_cnn import FusedCNN


def build(name: str, classes: int, precision: str = "auto") -> nn.Module:
    """The compact network is too small to gain from bfloat16, and ignores `precision`."""
    if name == "compact":
        return Compact(classes)
    return FusedCNN(classes, Arithmetic.choose(precision))


@functools.partial(jax.jit, static_argnames=("model", "sensors", "window"))
def initial_params(model: nn.Module, seed: int, sensors: int, window: int) -> dict:
    inputs = jnp.zeros((1, sensors, window)), jnp.zeros((1, 5))
    return dict(model.init(jax.random.key(seed), *inputs)["params"])
