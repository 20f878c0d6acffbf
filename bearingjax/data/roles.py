"""Tells clocks, counters and tachometers from sensors, and reads the rate off a clock."""

import math
import re

import numpy as np

from bearingjax.data.channels import RATE_TOLERANCE, Channel, Contents, bare_name

_SECONDS = {"s": 1.0, "sec": 1.0, "secs": 1.0, "second": 1.0, "seconds": 1.0}
_SECONDS |= dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1e-3)
_SECONDS |= dict.fromkeys(("us", "μs", "usec", "micros", "microsecond", "microseconds"), 1e-6)
_SECONDS |= dict.fromkeys(("ns", "nanosecond", "nanoseconds"), 1e-9)
_TIME = re.compile(r"time|zeit|temps|tiempo|date|clock|^t([\W_]|$)|^(sec(ond)?s?|millis|micros)$")
_INDEX = re.compile(r"^(index|idx|sample|samples|row|no|nr|n|#|count|counter|id|unnamed: 0)$")
_TACHOMETER = re.compile(r"tach|keyphas|trigger|pulse|encoder")
_SPEED = re.compile(r"rpm|speed|drehzahl")
_RATE = re.compile(r"(fs|sr|sf|sfreq|sampl(e|ing)_?(rate|freq(uency)?))(_?hz)?|rate_?hz")
_PROBE = 100_000


def assign_roles(contents: Contents) -> Contents:
    """Sets every channel's role, and its rate where the file states one."""
    _merge_clock_columns(contents)
    for channel in contents.with_role("sensor"):
        channel.role = _role(channel)  # type: ignore[assignment]
    stated_hz = _stated_rate(contents)
    for clock in contents.with_role("time"):
        rate_hz, gaps = _clock_rate(clock)
        contents.gaps = contents.gaps or gaps
        timed = [each for each in contents.channels if len(each.values) == len(clock.values)]
        for channel in timed if rate_hz else ():
            known_hz = channel.rate_hz or stated_hz
            if known_hz and not math.isclose(known_hz, rate_hz or 0, rel_tol=RATE_TOLERANCE):
                contents.gaps = contents.gaps or (
                    f"it states {known_hz:.8g} Hz, but column {clock.name} runs at {rate_hz:.8g} Hz"
                )
            channel.rate_hz = known_hz or rate_hz
    for channel in contents.channels:
        channel.rate_hz = channel.rate_hz or stated_hz
    return contents


def _role(channel: Channel) -> str:
    values, name = channel.values, channel.name.casefold()
    if len(values) < 2:
        return "constant"
    head = values[:_PROBE].astype(np.float64)
    steps = np.diff(head)
    rises = bool(np.mean(steps >= 0) > 0.99 and (steps > 0).any())
    if _INDEX.match(bare_name(name)) and (rises or not steps.any()):
        return "index"
    if rises and (_TIME.search(name) or _TIME.search(bare_name(name)) or _unit_seconds(channel)):
        return "index" if (steps == 1).all() and not _unit_seconds(channel) else "time"
    # A vibration channel may be named after its run's speed; a speed never changes sign.
    named = _SPEED.search(f"{name} {channel.unit}".casefold()) and not re.search(r"\d\W?rpm", name)
    if named and not (head < 0).any():
        return "speed"
    if _TACHOMETER.search(name):
        return "tachometer"
    if len(values) >= 16 and rises and (steps >= 0).all() and np.mean(steps > 0) > 0.05:
        whole = bool((head == np.round(head)).all())
        return "index" if whole else "time"
    return "tachometer" if _is_pulse_train(head) else "sensor"


def _is_pulse_train(values: np.ndarray) -> bool:
    """Two flat levels that alternate at a steady pace, as no accelerometer's signal does."""
    low, high = values.min(), values.max()
    if len(values) < 1000 or not high > low:
        return False
    level = (values - low) / (high - low)
    if np.mean((level < 0.1) | (level > 0.9)) < 0.98:
        return False
    periods = np.diff(np.flatnonzero(np.diff((level > 0.5).astype(np.int8)) > 0))
    return len(periods) >= 4 and bool(np.median(np.abs(np.diff(periods))) < 0.1 * periods.mean())


def _merge_clock_columns(contents: Contents) -> None:
    """Loggers write hours, minutes, seconds and microseconds as four columns."""
    parts = contents.channels[:4]
    if len(contents.channels) < 5 or len({len(part.values) for part in parts}) > 1:
        return
    for part, limit in zip(parts, (24, 60, 60, 1e6), strict=True):
        head = part.values[:_PROBE]
        if not ((head >= 0) & (head <= limit) & (head == np.round(head))).all():
            return
    seconds = sum(
        part.values * unit for part, unit in zip(parts, (3600.0, 60.0, 1.0, 1e-6), strict=True)
    )
    if len(parts[0].values) > 4 and np.mean(np.diff(seconds) > 0) > 0.9:
        contents.channels[:4] = [Channel("clock", np.asarray(seconds), unit="s", role="time")]


def _stated_rate(contents: Contents) -> float | None:
    scalars = {
        bare_name(each.name): float(each.values[0])
        for each in contents.with_role("constant")
        if len(each.values) and 0 < each.values[0] < math.inf
    }
    rates = {value for name, value in scalars.items() if _RATE.fullmatch(name)}
    # A variable named only "rate" is the shaft's rate in some public data sets.
    if not rates and scalars.get("rate", 0) >= 1000:
        rates = {scalars["rate"]}
    return rates.pop() if len(rates) == 1 else None


def _unit_seconds(channel: Channel) -> float | None:
    label = f"{channel.name} {channel.unit}".casefold()
    words = re.findall(r"[^\W\d_]+", re.sub(r"/\s*s", "", label) if "m/" in label else label)
    return next((_SECONDS[word] for word in reversed(words) if word in _SECONDS), None)


def _clock_rate(clock: Channel) -> tuple[float | None, str]:
    """The rate, where the clock is fine enough to give one, and a description of any gaps."""
    times = clock.values
    steps = np.diff(times if times.dtype.kind == "f" else times.astype(np.int64))
    span = float(times[-1]) - float(times[0])
    if not np.isfinite(span) or np.isnan(steps.sum()):
        return None, f"time column {clock.name} has empty cells"
    probe = steps[:: max(1, len(steps) // _PROBE) | 1]
    ticks = probe[probe > 0]
    if not len(ticks):
        return None, ""
    tick = float(np.median(ticks))
    # Printed times are rounded, to a precision that can worsen as they grow, so the steps take
    # a few values. A step well above what its neighbours take, or a step back, is a gap.
    usual = float(np.quantile(ticks, 0.98)) if len(ticks) > 200 else tick
    rounding = float(np.spacing(np.abs(times[[0, -1]]).max())) if times.dtype.kind == "f" else 0.0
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
    unit = _unit_seconds(clock)
    # With no unit, steps this long are as likely to be milliseconds as seconds.
    if span <= 0 or (unit is None and span / count > 0.005):
        return None, gaps
    jitter = usual - float(probe[probe >= 0].min())
    uncertainty = max(jitter, rounding) / span + 1e-9
    if uncertainty > RATE_TOLERANCE and not (gaps and jitter < tick):
        return None, gaps
    return simplest_within(count / (span * (unit or 1.0)), uncertainty), gaps


def simplest_within(value: float, tolerance: float) -> float:
    """The number with the fewest digits within a relative `tolerance`: 25599.7 is 25600."""
    for digits in range(1, 13):
        rounded = float(f"{value:.{digits}g}")
        if abs(rounded - value) <= tolerance * value:
            return rounded
    return value
