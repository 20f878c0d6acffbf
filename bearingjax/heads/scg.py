"""Møller's (1993) scaled conjugate gradient."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp


class _Search(NamedTuple):
    weights: Any
    loss: jax.Array
    downhill: Any
    direction: Any
    damping: jax.Array


def _dot(left: Any, right: Any) -> jax.Array:
    return jnp.asarray(sum(jax.tree.leaves(jax.tree.map(lambda a, b: jnp.sum(a * b), left, right))))


def _along(start: Any, step: Any, direction: Any) -> Any:
    return jax.tree.map(lambda a, b: a + step * b, start, direction)


def minimise(
    loss: Callable[[Any], jax.Array], weights: Any, iterations: Any
) -> tuple[Any, jax.Array]:
    """Returns the weights, any tree of arrays, and their loss. It can be jitted.

    Møller's finite difference is too fine for float32, so the curvature is exact.
    """
    size = sum(leaf.size for leaf in jax.tree.leaves(weights))

    def descent(at: Any) -> tuple[jax.Array, Any]:
        value, gradient = jax.value_and_grad(loss)(at)
        return value, jax.tree.map(jnp.negative, gradient)

    def iterate(index: jax.Array, now: _Search) -> _Search:
        def slope(at: Any) -> jax.Array:
            return jnp.asarray(jax.jvp(loss, (at,), (now.direction,))[1])

        curvature = jax.jvp(slope, (now.weights,), (now.direction,))[1]
        length = _dot(now.direction, now.direction) + 1e-30
        concave = curvature + now.damping * length <= 0
        damping = jnp.where(concave, -2 * curvature / length, now.damping)
        curvature += damping * length
        fall = _dot(now.direction, now.downhill)
        trial = _along(now.weights, fall / curvature, now.direction)
        value, downhill = descent(trial)
        # The fall in the loss, relative to what the quadratic model promised.
        quality = jnp.nan_to_num(2 * curvature * (now.loss - value) / fall**2, nan=-1.0)
        damping = jnp.where(quality >= 0.75, damping / 4, damping)
        damping += jnp.where(quality < 0.25, curvature * (1 - quality.clip(-1e3)) / length, 0)
        damping = damping.clip(1e-15, 1e15)
        momentum = (_dot(downhill, downhill) - _dot(downhill, now.downhill)) / fall
        direction = _along(downhill, jnp.where((index + 1) % size, momentum, 0), now.direction)
        moved = _Search(trial, value, downhill, direction, damping)
        stayed = now._replace(damping=damping)
        return _Search(*jax.tree.map(lambda a, b: jnp.where(quality >= 0, a, b), moved, stayed))

    value, downhill = descent(weights)
    start = _Search(weights, value, downhill, downhill, jnp.asarray(5e-7, value.dtype))
    end = jax.lax.fori_loop(0, iterations, iterate, start)
    return end.weights, end.loss
