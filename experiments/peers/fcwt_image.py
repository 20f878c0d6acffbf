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
    rows = np.maximum(1 - np.abs(position[:, None] - np.arange(len(hertz))), 0).astype(np.float32)
    out = np.zeros((len(hertz), samples), np.complex64)
    transform = fcwt.FCWT(wavelet, os.cpu_count(), False, True)
    return transform, scales, out, np.empty(out.shape, np.float32), rows, wavelet


def image(signal: np.ndarray) -> np.ndarray:
    transform, scales, out, magnitude, rows, _ = _plan(len(signal))
    transform.cwt(signal, scales, out)
    edges = np.arange(SIDE + 1) * len(signal) // SIDE
    sums = np.add.reduceat(np.abs(out, out=magnitude), edges[:-1], axis=1)
    values = rows @ (sums / np.diff(edges).astype(np.float32))
    return np.asarray(
        _JET.take(((values - values.min()) * (255 / np.ptp(values))).astype(np.uint8), axis=0)
    )


def times() -> dict[str, float]:
    return time_images(image)
