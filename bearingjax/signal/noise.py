"""The second paper's preparation of a vibration recording."""

import math

import numpy as np


def with_noise(signals: np.ndarray, snr_db: float, rng: np.random.Generator) -> np.ndarray:
    """Scales `[..., time]` to an RMS of 1 about its mean, then adds white noise. inf adds none."""
    centred = signals - signals.mean(-1, keepdims=True, dtype=np.float64)
    scaled = (centred / np.maximum(centred.std(-1, keepdims=True), 1e-30)).astype(np.float32)
    if snr_db == math.inf:
        return scaled
    return scaled + np.float32(10 ** (-snr_db / 20)) * rng.standard_normal(scaled.shape, np.float32)
