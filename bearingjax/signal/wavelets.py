"""The continuous wavelet transform with the analytic Morse wavelet (γ = 3, β = 20)."""

import math
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bearingjax.errors import InputError

GAMMA, BETA, VOICES = 3.0, 20.0, 10
PEAK = (BETA / GAMMA) ** (1 / GAMMA)
_FINEST = 0.6899889165004682  # The wavelet is at half its peak at the Nyquist frequency.
_SPREAD = 5.5007735369425  # Its standard deviation in time, at scale 1.
MIN_SAMPLES = 16


def scales(samples: int) -> np.ndarray:
    """The scales for a signal of this length, finest first."""
    if samples < MIN_SAMPLES:
        raise InputError(f"A wavelet transform needs {MIN_SAMPLES} samples or more, not {samples}.")
    count = math.floor(VOICES * math.log2(samples / (2 * _SPREAD) / _FINEST)) + 1
    return _FINEST * 2 ** (np.arange(count) / VOICES)


def frequencies_hz(samples: int, rate_hz: float) -> np.ndarray:
    return rate_hz * PEAK / (2 * np.pi * scales(samples))


def morse(angular: Any, xp: ModuleType = jnp) -> Any:
    """The wavelet's spectrum. Its peak of 2 makes a cosine's amplitude the transform's."""
    ratio = xp.maximum(angular / PEAK, 1e-3)
    return xp.where(angular > 0, 2 * xp.exp(BETA * (xp.log(ratio) + (1 - ratio**3) / GAMMA)), 0)


@jax.jit
def cwt(signals: jax.Array) -> jax.Array:
    """`[..., time]` to complex `[..., scale, time]`, with symmetric padding."""
    samples = signals.shape[-1]
    pad = samples // 2
    padded = jnp.pad(signals, [(0, 0)] * (signals.ndim - 1) + [(pad, pad)], mode="symmetric")
    size = padded.shape[-1]
    spectrum = jnp.fft.rfft(padded)[..., None, :]
    angular = jnp.arange(spectrum.shape[-1]) * (2 * np.pi / size)
    filters = morse(jnp.asarray(scales(samples))[:, None] * angular)
    return jnp.fft.ifft(spectrum * filters, size)[..., pad : pad + samples]
