"""The first paper's network: a two-layer CNN a sensor, fused by a wide dense layer.

Each convolution and its pooling are computed as one matrix product. A pooled output of the
second layer depends on four pooled outputs of the first, which depend on ten samples; so a frame
of samples times shifted copies of the filters gives both candidates of every pooling pair.
tests/models/test_fused_cnn.py holds this to the literal convolutions.
"""

import functools
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.ad_checkpoint import checkpoint_name

FIRST, SECOND = 32, 64


def feature_length(window: int) -> int:
    return ((window - 2) // 2 - 2) // 2


def _product(left: jax.Array, right: jax.Array, operands: jnp.dtype) -> jax.Array:
    """Results and gradients pass through memory as `operands`; the casts fuse with what follows."""
    return (left.astype(operands) @ right.astype(operands)).astype(jnp.float32)


@functools.partial(jax.custom_jvp, nondiff_argnums=(3,))
def _pool(even: jax.Array, odd: jax.Array, bias: jax.Array, keep: bool) -> jax.Array:
    """ReLU of the larger candidate. Keeping the choice spares the gradient a second product."""
    return jnp.maximum(jnp.maximum(even, odd) + bias, 0)


@_pool.defjvp
def _pool_change(keep: bool, values: tuple, changes: tuple) -> tuple[jax.Array, jax.Array]:
    pooled = _pool(*values, keep)
    choice = jnp.where(pooled > 0, jnp.where(values[0] >= values[1], 1, 2), 0).astype(jnp.int8)
    choice = checkpoint_name(choice, "choice") if keep else choice
    even, odd, bias = changes
    return pooled, jnp.where(choice == 1, even + bias, 0) + jnp.where(choice == 2, odd + bias, 0)


def _branch(frames: jax.Array, weights: tuple[jax.Array, ...], operands: jnp.dtype) -> jax.Array:
    """One sensor of one window: frames `[length, 12]` to features `[length, 64]`."""
    even, odd, first_bias, second, second_bias = weights
    pair = _product(frames, even, operands), _product(frames, odd, operands)
    both = _product(_pool(*pair, first_bias, False), second, operands)
    return _pool(both[:, :SECOND], both[:, SECOND:], second_bias, True).astype(operands)


def _shifted(kernel: jax.Array, offsets: range, rows: int) -> jax.Array:
    """Copies of `[sensor, tap, in, out]` side by side, as `[sensor, rows * in, copies * out]`."""
    copies = [jnp.pad(kernel, ((0, 0), (at, rows - 3 - at), (0, 0), (0, 0))) for at in offsets]
    return jnp.concatenate(copies, axis=-1).reshape(len(kernel), rows * kernel.shape[2], -1)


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
    operands: jnp.dtype

    @nn.compact
    def __call__(self, features: jax.Array) -> jax.Array:
        init = nn.initializers.glorot_uniform(in_axis=-1, out_axis=-2)
        kernel = self.param("kernel", init, (self.outputs, features.shape[-1]))
        bias = self.param("bias", nn.initializers.zeros, (self.outputs,))
        # Adding the bias before transposing keeps XLA from swapping, and repacking, the operands.
        return (_product(kernel, features.T, self.operands) + bias[:, None]).T


class FusedCNN(nn.Module):
    """Windows `[batch, sensor, time]` to logits.

    Attributes:
        accelerated: All windows in one product with bfloat16 operands, for a GPU or TPU.
            Otherwise float32, a window at a time, which keeps a CPU's work in its cache.
    """

    classes: int
    accelerated: bool = False
    front_layers: ClassVar[tuple[str, ...]] = ("conv1", "conv2")
    loops_well: ClassVar[bool] = True
    inference_batch: ClassVar[int] = 64  # Each batch reads all of the wide layer.

    @property
    def operands(self) -> jnp.dtype:
        return jnp.dtype(jnp.bfloat16 if self.accelerated else jnp.float32)

    def setup(self) -> None:
        self.conv1 = SensorFilters(1, FIRST)
        self.conv2 = SensorFilters(FIRST, SECOND)
        self.hidden = WideDense(100, self.operands)
        self.output = nn.Dense(self.classes, kernel_init=nn.initializers.glorot_uniform())

    def __call__(
        self, windows: jax.Array, cues: jax.Array | None = None, *, train: bool = False
    ) -> jax.Array:
        return self.head(*self.front(windows), train=train)

    def front(self, windows: jax.Array, cues: jax.Array | None = None) -> tuple[jax.Array]:
        """Features `[batch, sensor * length * 64]`, flattened as (sensor, time, channel)."""
        batch, sensors, window = windows.shape
        length = feature_length(window)
        first, first_bias = self.conv1(sensors)
        second, second_bias = self.conv2(sensors)
        weights = (
            _shifted(first, range(0, 8, 2), 12),
            _shifted(first, range(1, 8, 2), 12),
            jnp.tile(first_bias, 4),
            _shifted(second, range(2), 4),
            second_bias,
        )
        quads = jnp.pad(windows, ((0, 0), (0, 0), (0, 2)))[..., : 4 * (length + 2)]
        quads = quads.reshape(batch, sensors, length + 2, 4)

        def branch(quads: jax.Array, weights: tuple[jax.Array, ...]) -> jax.Array:
            frames = jnp.concatenate([quads[at : at + length] for at in range(3)], axis=-1)
            return _branch(frames, weights, self.operands)

        if self.accelerated:
            # A copy of the filters a window makes their gradients sum per window first, which
            # gives a GPU many short reductions instead of one very long one.
            copies = tuple(jnp.broadcast_to(each, (batch, *each.shape)) for each in weights)
            features = jax.vmap(jax.vmap(branch))(quads, copies)
        else:
            policy = jax.checkpoint_policies.save_only_these_names("choice")
            lean = jax.checkpoint(branch, policy=policy, prevent_cse=False)
            features = jax.lax.map(
                lambda job: lean(job[0], tuple(each[job[1]] for each in weights)),
                (quads.reshape(-1, length + 2, 4), jnp.arange(batch * sensors) % sensors),
            )
        return (features.reshape(batch, -1),)

    def head(self, features: jax.Array, *, train: bool = False) -> jax.Array:
        return self.output(nn.relu(self.hidden(features)))
