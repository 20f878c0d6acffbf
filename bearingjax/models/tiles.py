"""A wide kernel as separate arrays of a few columns each, while it trains on a CPU.

XLA passes over a kernel once for its gradient and three times for Adam. A tile stays in the cache
for all four, and each core takes a tile of its own. Whatever is stored or returned is whole.
"""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

_WEIGHTS_A_TILE = 1_000_000
_COLUMN_MULTIPLE = 64


class Tiles(NamedTuple):
    parts: tuple[jax.Array, ...]


def is_tiled(node: Any) -> bool:
    return isinstance(node, Tiles)


def cut(model: nn.Module, tree: Any) -> Any:
    """`tree` with the kernels of the model's `tiled_layers`, and their moments, in tiles."""
    endings = tuple(f"['{name}']['kernel']" for name in getattr(model, "tiled_layers", ()))
    if not endings or model.arithmetic.accelerated:
        return tree

    def tiled(path: tuple, leaf: jax.Array) -> Any:
        if not jax.tree_util.keystr(path).endswith(endings) or leaf.size < 2 * _WEIGHTS_A_TILE:
            return leaf
        return _cut(leaf, _WEIGHTS_A_TILE // len(leaf) // _COLUMN_MULTIPLE * _COLUMN_MULTIPLE)

    return jax.tree.map_with_path(tiled, tree)


@functools.partial(jax.jit, static_argnums=1)
def _cut(kernel: jax.Array, width: int) -> Tiles:
    return Tiles(tuple(kernel[:, at : at + width] for at in range(0, kernel.shape[1], width)))


@jax.jit
def whole_copy(tree: Any) -> Any:
    """Undoes `cut`, into buffers that training will not overwrite."""

    def whole(node: Any) -> jax.Array:
        return jnp.concatenate(node.parts, 1) if is_tiled(node) else jnp.copy(node)

    return jax.tree.map(whole, tree, is_leaf=is_tiled)


def paired(kernel: jax.Array | Tiles, features: jax.Array) -> list[tuple[jax.Array, jax.Array]]:
    """Each tile, or else the whole kernel, with the columns of `features` that it weighs."""
    parts = kernel.parts if isinstance(kernel, Tiles) else (kernel,)
    columns = jax.lax.split(features, [each.shape[1] for each in parts], 1)
    return list(zip(parts, columns, strict=True))
