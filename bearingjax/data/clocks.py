"""The sampling rate and the gaps that a time column or a counter shows."""

import math
import re

import numpy as np

from bearingjax.data.channels import RATE_TOLERANCE, Channel

_SECONDS = {"s": 1.0, "sec": 1.0, "secs": 1.0, "second": 1.0, "seconds": 1.0}
_SECONDS |= dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1e-3)
_SECONDS |= dict.fromkeys(("us", "μs", "usec", "micros", "microsecond", "microseconds"), 1e-6)
_SECONDS |= dict.fromkeys(("ns", "nanosecond", "nanoseconds"), 1e-9)
_SECONDS |= {"min": 60.0, "minutes": 60.0, "hours": 3600.0}
PROBE = 100_000  # Values that suffice to tell what a column is.


def counter_gaps(counter: Channel) -> str:
    steps = np.diff(counter.values.astype(np.float64))
    if np.mean(steps == 1) < 0.6 or not (jumps := steps > 1).any():
        return ""
    return (
        f"counter {counter.name} has {np.count_nonzero(jumps)} gaps, "
        f"the first after sample {np.argmax(jumps) + 1}"
    )


def unit_seconds(channel: Channel) -> float | None:
    per_time = "/" in channel.unit or re.search(r"[(\[].*/", channel.name)
    known = [_SECONDS[word] for word in channel.words if word in _SECONDS]
    return known[-1] if known and not per_time else None


def clock_rate(clock: Channel) -> tuple[float | None, str]:
    """The rate, where the clock is fine enough to give one, and a description of any gaps."""
    times = clock.values
    steps = np.diff(times if times.dtype.kind == "f" else times.astype(np.int64))
    span = float(times[-1]) - float(times[0])
    if not np.isfinite(span) or np.isnan(steps.sum()):
        return None, f"time column {clock.name} has empty cells"
    probe = steps[:: max(1, len(steps) // PROBE) | 1]
    ticks = probe[probe > 0]
    if not len(ticks):
        return None, ""
    tick = float(np.median(ticks))
    # Printed times are rounded, to a precision that can worsen as they grow, so the steps take
    # a few values. A step well above what its neighbours take, or a step back, is a gap.
    usual = float(np.quantile(ticks, 0.98)) if len(ticks) > 200 else tick
    if np.mean(steps == 0) > 0.45 and not (
        _is_decimal(tick) or _is_decimal(usual) or tick < 4 * _spacing(times)
    ):
        return None, f"time column {clock.name} repeats its times, as if each row held one channel"
    if usual > 1.6 * tick and _drops_samples(times, ticks, tick, usual):
        usual = tick
    rounding = _spacing(times)
    broken = (steps > 1.6 * usual + 2 * rounding) | (steps < 0)
    if broken.any():
        at = int(np.argmax(broken))
        gaps = (
            f"time column {clock.name} has {np.count_nonzero(broken)} gaps or jumps, the first "
            f"after sample {at + 1}, from {times[at]:.9g} to {times[at + 1]:.9g}"
        )
        span, count = float(steps[~broken].sum()), int(np.count_nonzero(~broken))
    else:
        gaps, count = "", len(steps)
    # A clock that starts near 1e18 counts nanoseconds since 1970.
    unit = unit_seconds(clock) or (1e-9 if 1e18 < times[0] < 4e18 else None)
    if span <= 0 or (unit is None and not _may_be_seconds(span / count)):
        return None, gaps
    jitter = usual - float(probe[probe >= 0].min())
    uncertainty = max(jitter, rounding) / span + 1e-9
    if uncertainty > RATE_TOLERANCE and not (gaps and jitter < tick):
        return None, gaps
    return simplest_within(count / (span * (unit or 1.0)), uncertainty), gaps


def interval_rate(step: float, uncertainty: float) -> float | None:
    """The rate for a stated interval without a unit, if that is exact enough to give one."""
    # Four digits suffice, and rounding to a simple number may then double their error.
    usable = _may_be_seconds(step) and uncertainty <= RATE_TOLERANCE / 1.9
    return simplest_within(1 / step, uncertainty) if usable else None


def _may_be_seconds(step: float) -> bool:
    """With no unit, long steps may well be milliseconds, and tiny ones days."""
    return 2e-8 < step <= 0.005


def _spacing(times: np.ndarray) -> float:
    return float(np.spacing(np.abs(times[[0, -1]]).max())) if times.dtype.kind == "f" else 0.0


def _is_decimal(step: float) -> bool:
    return abs(math.log10(step) - round(math.log10(step))) < 1e-3


def _drops_samples(times: np.ndarray, ticks: np.ndarray, tick: float, usual: float) -> bool:
    """Whether frequent long steps are missing rows, and neither jitter nor rounding."""
    if np.mean(np.abs(ticks / tick - np.round(ticks / tick)) < 0.1) < 0.9:
        return False
    # Rounding leaves steps of a power of ten, and never strays from a straight line.
    printed = _is_decimal(tick) or _is_decimal(usual)
    line = np.linspace(times[0], times[-1], len(times))
    return not printed or bool(np.abs(times - line).max() > 1.01 * usual)


def simplest_within(value: float, tolerance: float) -> float:
    """The number with the fewest digits within a relative `tolerance`: 25599.7 is 25600."""
    for digits in range(1, 13):
        rounded = float(f"{value:.{digits}g}")
        if abs(rounded - value) <= tolerance * value:
            return rounded
    return value
