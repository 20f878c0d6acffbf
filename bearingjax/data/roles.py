"""Tells clocks, counters and tachometers from sensors."""

import math
import re

import numpy as np

from bearingjax.data.channels import RATE_TOLERANCE, Channel, Contents, bare_name
from bearingjax.data.clocks import PROBE, clock_rate, counter_gaps, interval_rate, unit_seconds
from bearingjax.errors import InputError

_TIME = re.compile(r"time|zeit|temps|tiempo|date|clock|^t([\W_]|$)|^(sec(ond)?s?|millis|micros)$")
_INDEX = re.compile(r"^(index|idx|sample|samples|row|no|nr|n|#|count|counter|id|unnamed: 0)$")
_TACHOMETER = re.compile(r"(?<![a-z])(tach|keyphas|trigger|encoder)|^pulses?(?![a-z])")
_LABEL = re.compile(r"(label|class|fault|target|status|state|condition)(_?(id|type|label))?")
_SPEED = re.compile(r"rpm|speed|drehzahl")
_RATE = re.compile(r"(fs|sr|sf|sfreq|sampl(e|ing)_?(rate|freq(uency)?))(_?hz)?|rate_?hz")
_INTERVAL = re.compile(r"dt|t_?interval|sampl(e|ing)_?(interval|period)")
_FREQUENCY = re.compile(r"freq(uency|uenz)?|k?hz|cpm|orders?")


def assign_roles(contents: Contents) -> Contents:
    """Sets every channel's role, and its rate where the file states one."""
    _merge_clock_columns(contents)
    for channel in contents.with_role("sensor"):
        channel.role = _role(channel)  # type: ignore[assignment]
    _refuse_spectrum(contents)
    stated_hz = _stated_rate(contents)
    for counter in contents.with_role("index"):
        contents.gaps = contents.gaps or counter_gaps(counter)
    for clock in contents.with_role("time"):
        rate_hz, gaps = clock_rate(clock)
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
    head = values[:PROBE].astype(np.float64)
    steps = np.diff(head)
    rises = bool(np.mean(steps >= 0) > 0.99 and (steps > 0).any())
    if _RATE.fullmatch(bare_name(name)) and not steps.any():
        return "constant"
    if _INDEX.match(bare_name(name)) and (rises or np.mean(np.isin(steps, (0, 1))) > 0.9):
        return "index"
    if rises and (_TIME.search(name) or _TIME.search(bare_name(name)) or unit_seconds(channel)):
        return "index" if (steps == 1).all() and not unit_seconds(channel) else "time"
    # A vibration channel may be named after its run's speed; a speed never changes sign.
    named = _SPEED.search(f"{name} {channel.unit}".casefold()) and not re.search(r"\d\W?rpm", name)
    plainly = re.fullmatch(r"(shaft|motor)?.?(speed|rpm)", bare_name(name))
    smooth = steps.std() <= max(0.3 * head.std(), 0.01 * head.mean())
    if named and (plainly or smooth) and not (head < 0).any():
        return "speed"
    if _LABEL.fullmatch(bare_name(name)) and np.mean(steps == 0) > 0.9:
        return "label"
    if _TACHOMETER.search(name) and not channel.says_vibration:
        return "tachometer"
    if len(values) >= 16 and rises and (steps >= 0).all() and np.count_nonzero(steps) >= 15:
        # An unnamed ramp is a clock only beside the signals; alone, it may be any axis.
        alone = channel.array == channel.name
        return "index" if alone or (head == np.round(head)).all() else "time"
    return "tachometer" if _is_pulse_train(head) else "sensor"


def _refuse_spectrum(contents: Contents) -> None:
    """Its axis would pass for a clock, and its amplitudes for a healthy signal."""
    axes = contents.with_role("time", "index")
    for axis in (each for each in axes if each.says(_FREQUENCY)):
        alike = all(len(each.values) == len(axis.values) for each in contents.with_role("sensor"))
        if alike and not any(_TIME.search(each.name.casefold()) for each in axes):
            raise InputError(
                f"{contents.file} is a spectrum along {axis.name!r}. Export the time waveform."
            )


def _is_pulse_train(values: np.ndarray) -> bool:
    """Two flat levels that alternate at a steady pace, as no accelerometer's signal does."""
    low, high = values.min(), values.max()
    if len(values) < 1000 or not high > low:
        return False
    level = (values - low) / (high - low)
    if np.mean((level < 0.3) | (level > 0.7)) < 0.98:
        return False
    periods = np.diff(np.flatnonzero(np.diff((level > 0.5).astype(np.int8)) > 0))
    steady = len(periods) >= 4 and periods.min() > 3
    return steady and bool(np.median(np.abs(np.diff(periods))) < 0.1 * periods.mean())


def _merge_clock_columns(contents: Contents) -> None:
    """Loggers write hours, minutes, seconds and microseconds as four columns."""
    parts = contents.channels[:4]
    if len(contents.channels) < 5 or len({len(part.values) for part in parts}) > 1:
        return
    for part, limit in zip(parts, (24, 60, 60, 1e6), strict=True):
        head = part.values[:PROBE]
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
    steps = (value for name, value in scalars.items() if _INTERVAL.fullmatch(name))
    rates = rates or {rate for step in steps if (rate := interval_rate(step, 1e-7))}
    return rates.pop() if len(rates) == 1 else None
