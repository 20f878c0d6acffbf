"""A scalogram by fCWT and NumPy. fCWT has only the Morlet wavelet; the rows are as many as ours."""

import functools
import os
from typing import Any

import fcwt
import matplotlib
import numpy as np

from bearingjax.signal import wavelets
from experiments.benchmarks.scalogram import time_images

SIDE = 227
_JET = matplotlib.colormaps["jet"](np.arange(256), bytes=True)[:, :3].copy()


@functools.cache
def _plan(samples: int) -> tuple[Any, ...]:
    """The transform, its scales and its buffers, all made once."""
    rate = 1_000_000
    hertz, wavelet = wavelets.frequencies_hz(samples, rate), fcwt.Morlet(2.0)
    scales = fcwt.Scales(wavelet, fcwt.FCWT_LOGSCALES, rate, hertz[-1], hertz[0], len(hertz))
    position = np.linspace(0, len(hertz) - 1, SIDE)
    below = np.minimum(position.astype(int), len(hertz) - 2)
    rows = below, (position - below).astype(np.float32)[:, None]
    out = np.zeros((len(hertz), samples), np.complex64)
    # Threads cost a short signal more than they gain.
    transform = fcwt.FCWT(wavelet, 1 if samples < 50_000 else os.cpu_count(), False, True)
    return transform, scales, out, np.empty(out.shape, np.float32), rows, wavelet


def image(signal: np.ndarray) -> np.ndarray:
    transform, scales, out, magnitude, (below, part), _ = _plan(len(signal))
    transform.cwt(signal, scales, out)
    edges = np.arange(SIDE + 1) * len(signal) // SIDE
    sums = np.add.reduceat(np.abs(out, out=magnitude), edges[:-1], axis=1)
    means = sums / np.diff(edges).astype(np.float32)
    values = means[below] * (1 - part) + means[below + 1] * part
    return np.asarray(
        _JET.take(((values - values.min()) * (255 / np.ptp(values))).astype(np.uint8), axis=0)
    )


def times() -> dict[str, float]:
    return time_images(image)
