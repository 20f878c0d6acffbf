"""Changes of sampling rate."""

from fractions import Fraction

import numpy as np


def resample(signals: np.ndarray, from_hz: float, to_hz: float) -> np.ndarray:
    """Resamples float32 `[..., time]`."""
    ratio = Fraction(to_hz / from_hz).limit_denominator(4096)
    if ratio == 1:
        return signals
    import scipy.signal

    factor = max(ratio.numerator, ratio.denominator)
    # Far steeper than SciPy's default, whose droop would mark the files that were resampled.
    taps = scipy.signal.firwin(128 * factor + 1, 1 / factor, window=("kaiser", 8.0))
    resampled = scipy.signal.resample_poly(
        signals, ratio.numerator, ratio.denominator, axis=-1, window=taps, padtype="mean"
    )
    return np.asarray(resampled, np.float32)
