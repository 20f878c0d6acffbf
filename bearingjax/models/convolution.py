"""Two-dimensional convolution. On a CPU it is a matrix product, which XLA runs far faster."""

import functools

import jax
import jax.numpy as jnp

_LAYOUT = ("NHWC", "HWIO", "NHWC")


def _native(x: jax.Array, kernel: jax.Array, stride: int, pad: int) -> jax.Array:
    groups = x.shape[-1] // kernel.shape[2]
    return jax.lax.conv_general_dilated(
        x, kernel, (stride, stride), [(pad, pad)] * 2, None, None, _LAYOUT, groups
    )


def _patches(x: jax.Array, size: int, stride: int, pad: int) -> jax.Array:
    """`[batch, row, column, size * size * channel]`."""
    x = jnp.pad(x, ((0, 0), (pad, pad), (pad, pad), (0, 0)))
    last = x.shape[1] - size + 1
    for axis in (2, 1):
        shifted = [jax.lax.slice_in_dim(x, at, at + last, stride, axis) for at in range(size)]
        x = jnp.concatenate(shifted, -1)
    return x


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _by_product(x: jax.Array, kernel: jax.Array, stride: int, pad: int) -> jax.Array:
    return _patches(x, len(kernel), stride, pad) @ kernel.reshape(-1, kernel.shape[-1])


def _backward(stride: int, pad: int, saved: tuple, change: jax.Array) -> tuple:
    x, kernel = saved
    patches = _patches(x, len(kernel), stride, pad)
    by_kernel = jnp.tensordot(patches, change, ((0, 1, 2), (0, 1, 2))).reshape(kernel.shape)
    if stride > 1:
        return jax.vjp(lambda x: _native(x, kernel, stride, pad), x)[1](change)[0], by_kernel
    turned = kernel[::-1, ::-1].swapaxes(2, 3)
    return _by_product(change, turned, 1, len(kernel) - 1 - pad), by_kernel


_by_product.defvjp(lambda x, k, stride, pad: (_by_product(x, k, stride, pad), (x, k)), _backward)


def convolve(x: jax.Array, kernel: jax.Array, stride: int, pad: int) -> jax.Array:
    """Square `[batch, row, column, channel]` by `[size, size, channel / groups, filter]`."""

    def on_cpu(x: jax.Array, kernel: jax.Array) -> jax.Array:
        groups = x.shape[-1] // kernel.shape[2]
        pairs = zip(jnp.split(x, groups, -1), jnp.split(kernel, groups, -1), strict=True)
        return jnp.concatenate([_by_product(*pair, stride, pad) for pair in pairs], -1)

    native = functools.partial(_native, stride=stride, pad=pad)
    return jax.lax.platform_dependent(x, kernel, cpu=on_cpu, default=native)
