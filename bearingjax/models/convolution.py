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
from bearingjax.models import winograd
from bearingjax.models.arithmetic import Arithmetic, stored

# Images to a core: large maps must stay in its cache, whereas small ones must share large kernels.
_EARLY, _LATE = 1, 16

_Layers = Callable[[Any, jax.Array], Any]


def in_pieces(module: Any, early: _Layers, late: _Layers, images: jax.Array) -> Any:
    """`late(module, early(module, images))`, in pieces that suit a CPU's cache."""

    def run(layers: _Layers, x: jax.Array, each_core: int) -> Any:
        if module.arithmetic.accelerated or module.is_initializing():
            return layers(module, x)
        scan = nn.scan(lambda own, _, part: (None, layers(own, part)), variable_broadcast="params")
        return jax.tree.map(from_pieces, scan(module, None, to_pieces(x, each_core))[1])

    return run(late, run(early, images, _EARLY), _LATE)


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
    if stride == 1:
        return jnp.concatenate([_by_strips(arithmetic, pad, *pair) for pair in pairs], -1)
    return jnp.concatenate([_by_patches(arithmetic, stride, pad, *pair) for pair in pairs], -1)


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


def _gathered(x: jax.Array, size: int, stride: int, axis: int) -> jax.Array:
    """The taps along `axis`, side by side in the last one."""
    taps = jnp.stack(shifted(x, size, stride, axis), -2)  # XLA fuses this, but not a joining.
    return taps.reshape(*taps.shape[:-2], -1)


def _matrix(x: jax.Array) -> jax.Array:
    return x.reshape(-1, x.shape[-1])


def _strips(arithmetic: Arithmetic, plan: winograd.Plan, x: jax.Array, pad: int) -> jax.Array:
    """`[point, batch * strip * column, size * channel]`."""
    x = stored(jnp.pad(x, ((0, 0), (pad, pad + plan.spare), (pad, pad), (0, 0))))
    x = winograd.mix(plan.inputs, shifted(x, len(plan.inputs), plan.height, 1))
    return jax.vmap(_matrix)(_gathered(stored(arithmetic.operand(x)), plan.size, 1, 3))


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _by_strips(arithmetic: Arithmetic, pad: int, x: jax.Array, kernel: jax.Array) -> jax.Array:
    """At stride 1: Winograd's filtering down the image, and patches across it."""
    side = x.shape[1] + 2 * pad - len(kernel) + 1
    plan = winograd.plan(side, len(kernel))
    kernel = jax.vmap(_matrix)(winograd.mix(plan.taps, kernel))
    y = jax.vmap(arithmetic.product)(_strips(arithmetic, plan, x, pad), kernel)
    y = y.reshape(len(y), len(x), -1, side, y.shape[-1])
    return jax.lax.collapse(stored(winograd.mix(plan.outputs, y, 2)), 1, 3)[:, :side]


def _strips_backward(arithmetic: Arithmetic, pad: int, saved: tuple, change: jax.Array) -> tuple:
    x, kernel = saved
    by_x = _by_strips(arithmetic, len(kernel) - 1 - pad, change, kernel[::-1, ::-1].swapaxes(2, 3))
    plan = winograd.plan(change.shape[1], len(kernel))
    change = stored(jnp.pad(change, ((0, 0), (0, plan.spare), (0, 0), (0, 0))))
    change = winograd.mix(plan.outputs.T, shifted(change, plan.height, plan.height, 1))
    change = jax.vmap(_matrix)(stored(arithmetic.operand(change)))
    by_points = jax.vmap(arithmetic.product)(change.mT, _strips(arithmetic, plan, x, pad))
    return by_x, stored(winograd.mix(plan.taps.T, by_points)).mT.reshape(kernel.shape)


_by_strips.defvjp(lambda *arguments: (_by_strips(*arguments), arguments[2:]), _strips_backward)


def _patches(x: jax.Array, size: int, stride: int, pad: int) -> jax.Array:
    """`[batch, row, column, size * size * channel]`."""
    rows = jnp.concatenate(shifted(padded(x, pad, pad), size, stride, 2), -1)
    return _gathered(rows, size, stride, 1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1, 2))
def _by_patches(
    arithmetic: Arithmetic, stride: int, pad: int, x: jax.Array, kernel: jax.Array
) -> jax.Array:
    patches = _patches(arithmetic.operand(x), len(kernel), stride, pad)
    return arithmetic.product(patches, _matrix(kernel))


def _patches_backward(
    arithmetic: Arithmetic, stride: int, pad: int, saved: tuple, change: jax.Array
) -> tuple:
    x, kernel = saved
    cut = functools.partial(_patches, size=len(kernel), stride=stride, pad=pad)
    (by_x,) = jax.vjp(cut, x)[1](arithmetic.product(change, _matrix(kernel), turned=True))
    by_kernel = arithmetic.product(_matrix(change).T, _matrix(cut(arithmetic.operand(x))))
    return by_x, by_kernel.T.reshape(kernel.shape)


_by_patches.defvjp(lambda *arguments: (_by_patches(*arguments), arguments[3:]), _patches_backward)
