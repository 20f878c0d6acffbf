"""The first paper's network: a two-layer CNN a sensor, fused by a wide dense layer."""

from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp

from bearingjax.models import branches, tiles
from bearingjax.models.arithmetic import Arithmetic


class SensorFilters(nn.Module):
    """The width-3 filters of every sensor's branch, each initialised as Keras would."""

    inputs: int
    outputs: int

    @nn.compact
    def __call__(self, sensors: int) -> tuple[jax.Array, jax.Array]:
        init = nn.initializers.glorot_uniform(batch_axis=(0,))
        kernel = self.param("kernel", init, (sensors, 3, self.inputs, self.outputs))
        return kernel, self.param("bias", nn.initializers.zeros, (sensors, self.outputs))


class WideDense(nn.Module):
    """A dense layer stored as `[out, in]`: with the long axis last, all three products stream."""

    outputs: int
    arithmetic: Arithmetic

    @nn.compact
    def __call__(self, features: jax.Array) -> jax.Array:
        init = nn.initializers.glorot_uniform(in_axis=-1, out_axis=-2)
        shape = (self.outputs, features.shape[-1])
        # Unlike `param`, this accepts the kernel in tiles.
        kernel = self.variable("params", "kernel", lambda: init(self.make_rng("params"), shape))
        bias = self.param("bias", nn.initializers.zeros, (self.outputs,))
        sums = (self._product(*pair) for pair in tiles.paired(kernel.value, features))
        # Adding the bias before transposing keeps XLA from swapping, and repacking, the operands.
        return sum(sums, bias[:, None]).T

    @nn.nowrap
    def _product(self, kernel: jax.Array, features: jax.Array) -> jax.Array:
        pieces = 1
        if self.arithmetic.half_on_cpu:
            # The product is padded to 16 columns. A small batch fills them with pieces of its rows.
            pieces = max(16 >> (len(features) - 1).bit_length(), 1)
        left, right = (each.reshape(len(each) * pieces, -1) for each in (kernel, features))
        blocks = self.arithmetic.dense(left, right, turned=True)
        if pieces == 1:
            return blocks
        return jnp.einsum("opbp->ob", blocks.reshape(self.outputs, pieces, -1, pieces))


class FusedCNN(nn.Module):
    """Windows `[batch, sensor, time]` to logits."""

    classes: int
    arithmetic: Arithmetic = Arithmetic()
    front_layers: ClassVar[tuple[str, ...]] = ("conv1", "conv2")
    large_layers: ClassVar[tuple[str, ...]] = ("hidden",)
    tiled_layers: ClassVar[tuple[str, ...]] = ("hidden",)
    loops_well: ClassVar[bool] = True
    inference_batch: ClassVar[int] = 64  # Each batch reads all of the wide layer.

    def setup(self) -> None:
        self.conv1 = SensorFilters(1, branches.FIRST)
        self.conv2 = SensorFilters(branches.FIRST, branches.SECOND)
        self.hidden = WideDense(100, self.arithmetic)
        self.output = nn.Dense(self.classes, kernel_init=nn.initializers.glorot_uniform())

    def __call__(
        self, windows: jax.Array, cues: jax.Array | None = None, *, train: bool = False
    ) -> jax.Array:
        return self.head(*self.front(windows), train=train)

    def front(self, windows: jax.Array, cues: jax.Array | None = None) -> tuple[jax.Array]:
        """Features `[batch, sensor * length * 64]`, flattened as (sensor, time, channel)."""
        first, second = (layer(windows.shape[1]) for layer in (self.conv1, self.conv2))
        return (branches.features(windows, first, second, self.arithmetic),)

    def head(self, features: jax.Array, *, train: bool = False) -> jax.Array:
        return self.output(nn.relu(self.hidden(features)))
