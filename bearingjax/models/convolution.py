"""The image networks' convolution.

On a CPU it is a matrix product, a few images at a time. XLA runs that far faster than its own
convolution, which moreover has no bfloat16 form there.
"""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from bearingjax.cores import from_pieces, to_pieces
from bearingjax.models.arithmetic import Arithmetic, stored

_IMAGES_A_CORE = 2


def in_pieces(module: Any, layers: Callable[[Any, jax.Array], Any], images: jax.Array) -> Any:
    """`layers(module, images)`, in pieces that stay in a CPU's cache."""
    if module.arithmetic.accelerated or module.is_initializing():
        return layers(module, images)
    scan = nn.scan(lambda own, _, piece: (None, layers(own, piece)), variable_broadcast="params")
    return jax.tree.map(from_pieces, scan(module, None, to_pieces(images, _IMAGES_A_CORE))[1])


def convolve(
    x: jax.Array, kernel: jax.Array, stride: int, pad: int, arithmetic: Arithmetic
) -> jax.Array:
    """Square `[batch, row, column, channel]` by `[size, size, channel / groups, filter]`."""
    groups = x.shape[-1] // kernel.shape[2]
    if arithmetic.accelerated:
        return jax.lax.conv_general_dilated(
            arithmetic.operand(x),
            arithmetic.operand(kernel),
            window_strides=(stride, stride),
            padding=[(pad, pad)] * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            feature_group_count=groups,
        ).astype(jnp.float32)
    if stride > 1 and len(kernel) > 3:
        (x, kernel), stride, pad = _unstrided(x, kernel, stride, pad), 1, 0
    pairs = zip(jnp.split(x, groups, -1), jnp.split(kernel, groups, -1), strict=True)
    return jnp.concatenate([_by_product(arithmetic, stride, pad, *pair) for pair in pairs], -1)


def padded(x: jax.Array, before: int, after: int) -> jax.Array:
    """Zeros around the rows and columns. A negative number crops."""
    edges = (before, after, 0)
    return stored(jax.lax.pad(x, jnp.zeros((), x.dtype), ((0, 0, 0), edges, edges, (0, 0, 0))))


def shifted(x: jax.Array, size: int, stride: int, axis: int) -> list[jax.Array]:
    """What each tap of a sliding window sees."""
    last = x.shape[axis] - size + 1
    return [jax.lax.slice_in_dim(x, at, at + last, stride, axis) for at in range(size)]


def _unstrided(x: jax.Array, kernel: jax.Array, stride: int, pad: int) -> tuple[jax.Array, ...]:
    """The same convolution at stride 1, over blocks of pixels, which are quicker to gather."""

    def blocks(array: jax.Array, count: int, before: int) -> jax.Array:
        array = padded(array, before, count * stride - before - array.shape[1])
        array = array.reshape(len(array), count, stride, count, -1).swapaxes(2, 3)
        return stored(array).reshape(len(array), count, count, -1)

    size = -(-len(kernel) // stride)
    side = (x.shape[1] + 2 * pad - len(kernel)) // stride + size
    return blocks(x, side, pad), jnp.moveaxis(blocks(jnp.moveaxis(kernel, 3, 0), size, 0), 0, 3)


def _patches(x: jax.Array, size: int, stride: int, pad: int) -> jax.Array:
    """`[batch, row, column, size * size * channel]`."""
    rows = jnp.concatenate(shifted(padded(x, pad, pad), size, stride, 2), -1)
    patches = jnp.stack(shifted(rows, size, stride, 1), -2)  # XLA fuses this, but not a joining.
    return patches.reshape(*patches.shape[:3], -1)


def _winograd(arithmetic: Arithmetic, x: jax.Array, kernel: jax.Array) -> jax.Array:
    """A padded 3 × 3 convolution by Winograd's F(2, 3): 16 products, not 36, for 2 × 2 outputs."""
    batch, side, _, channels = x.shape
    tiles = -(-side // 2)
    x = padded(x, 1, 2 * tiles + 1 - side)
    for axis in (1, 3):
        a, b, c, d = shifted(x, 4, 2, axis)
        x = jnp.stack([a - c, b + c, c - b, b - d])
        x = stored(x if axis == 1 else arithmetic.operand(x))
    for axis in (0, 1):
        a, b, c = jnp.unstack(kernel, axis=axis)
        kernel = jnp.stack([a, (a + b + c) / 2, (a - b + c) / 2, c])
    pairs = x.reshape(16, -1, channels), kernel.reshape(16, channels, -1)
    y = jax.vmap(arithmetic.product)(*pairs).reshape(4, 4, batch, tiles, tiles, -1)
    for axis in (4, 2):
        a, b, c, d = y
        y = stored(jnp.stack([a + b + c, b - c - d], axis))
    return y.reshape(batch, 2 * tiles, 2 * tiles, -1)[:, :side, :side]


def _matrix(x: jax.Array) -> jax.Array:
    return x.reshape(-1, x.shape[-1])


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1, 2))
def _by_product(
    arithmetic: Arithmetic, stride: int, pad: int, x: jax.Array, kernel: jax.Array
) -> jax.Array:
    if (len(kernel), stride, pad) == (3, 1, 1):
        return _winograd(arithmetic, x, kernel)
    patches = _patches(arithmetic.operand(x), len(kernel), stride, pad)
    return arithmetic.product(patches, _matrix(kernel))


def _backward(
    arithmetic: Arithmetic, stride: int, pad: int, saved: tuple, change: jax.Array
) -> tuple[jax.Array, jax.Array]:
    x, kernel = saved
    cut = functools.partial(_patches, size=len(kernel), stride=stride, pad=pad)
    by_kernel = arithmetic.product(_matrix(change).T, _matrix(cut(arithmetic.operand(x))))
    if stride > 1:
        (by_x,) = jax.vjp(cut, x)[1](arithmetic.product(change, _matrix(kernel), turned=True))
    else:
        turned = kernel[::-1, ::-1].swapaxes(2, 3)
        by_x = _by_product(arithmetic, 1, len(kernel) - 1 - pad, change, turned)
    return by_x, by_kernel.T.reshape(kernel.shape)


_by_product.defvjp(lambda *arguments: (_by_product(*arguments), arguments[3:]), _backward)
