"""Standardisation of windows."""

from collections.abc import Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

TINY = 1e-30


class Scaling(NamedTuple):
    """A mean and a standard deviation a sensor; with neither, each window uses its own."""

    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()


def fit_scaling(pieces: Iterable[np.ndarray]) -> Scaling:
    """The statistics of each sensor over all `pieces`, each `[sensor, time]`."""
    rows = [(p.shape[1], p.mean(1, np.float64), p.var(1, np.float64)) for p in pieces]
    counts, means, variances = map(np.array, zip(*rows, strict=True))
    mean = np.average(means, axis=0, weights=counts)
    std = np.sqrt(np.average(variances + (means - mean) ** 2, axis=0, weights=counts))
    return Scaling(tuple(mean.tolist()), tuple(np.where(std > 0, std, 1.0).tolist()))


@jax.jit
def scale(windows: jax.Array, scaling: Scaling) -> jax.Array:
    """Standardises `[..., sensor, time]`. A constant window becomes zeros."""
    if scaling.mean:
        return (windows - jnp.array(scaling.mean)[:, None]) / jnp.array(scaling.std)[:, None]
    # Taking the first sample off first keeps a large offset from swamping float32 sums.
    shifted = windows - windows[..., :1]
    centred = shifted - shifted.mean(-1, keepdims=True)
    return centred / jnp.sqrt(jnp.mean(centred**2, -1, keepdims=True) + TINY)
