"""The image networks' pooling. On a CPU, XLA's own is not vectorised and its gradient scatters."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp

from bearingjax.models.arithmetic import Arithmetic, stored
from bearingjax.models.convolution import padded, shifted


def max_pool(x: jax.Array, pad: int, arithmetic: Arithmetic) -> jax.Array:
    """Over 3 × 3 with stride 2. `x`, `[batch, row, column, channel]`, must not be negative."""
    if arithmetic.accelerated:
        return jnp.asarray(nn.max_pool(x, (3, 3), (2, 2), ((pad, pad),) * 2))
    return _pool(padded(x, pad, pad))


def _largest(x: jax.Array, axis: int) -> jax.Array:
    return functools.reduce(jnp.maximum, shifted(x, 3, 2, axis))


@jax.custom_vjp
def _pool(x: jax.Array) -> jax.Array:
    return stored(_largest(_largest(x, 2), 1))


def _unpool(x: jax.Array, change: jax.Array, axis: int) -> jax.Array:
    """The gradient of `_largest`, which goes to the first of equals."""
    first, middle, last = shifted(x, 3, 2, axis)
    to_first, to_last = first >= jnp.maximum(middle, last), last > jnp.maximum(first, middle)

    def spread(chosen: jax.Array, before: int) -> jax.Array:
        widths = [(before, 1 - before) if each == axis else (0, 0) for each in range(x.ndim)]
        return jnp.pad(jnp.where(chosen, change, 0), widths)

    pairs = [spread(to_first, 0) + spread(to_last, 1), spread(~(to_first | to_last), 0)]
    merged = stored(jnp.stack(pairs, axis + 1)).reshape(*x.shape[:axis], -1, *x.shape[axis + 1 :])
    return stored(jax.lax.slice_in_dim(merged, 0, x.shape[axis], axis=axis))


_pool.defvjp(
    lambda x: (_pool(x), x),
    lambda x, change: (_unpool(x, _unpool(_largest(x, 2), change, 1), 2),),
)
