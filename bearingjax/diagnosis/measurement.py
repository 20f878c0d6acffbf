"""From a file or an array to vibration at a steady, known speed."""

import dataclasses
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from bearingjax.data.arrays import contents_of
from bearingjax.data.channels import Channel, Contents
from bearingjax.data.quality import find_flaws, usual_range
from bearingjax.data.resample import resample
from bearingjax.errors import InputError
from bearingjax.signal import tracking

MAX_AXES = 8
MAX_RATE_HZ = 102_400.0
SPEED_TOLERANCE = 0.07


class _OtherSpeed(InputError):
    """The file shows a speed that cannot be squared with the stated one."""


@dataclasses.dataclass(frozen=True)
class Measurement:
    """Vibration by axis.

    Attributes:
        flaws: An entry for each axis that cannot be trusted.
        blind_spot: Why a fault could go unseen, so that the bearing cannot be called healthy.
    """

    file: str
    axes: dict[str, np.ndarray]
    flaws: dict[str, str]
    rate_hz: float
    rpm: float
    tracked: bool
    notes: tuple[str, ...]
    blind_spot: str = ""


def measure(
    source: Any,
    rate_hz: float | None,
    rpm: float | None,
    channels: Sequence[str] = (),
    tachometer: Any = None,
    pulses_per_turn: int | None = None,
) -> Measurement:
    """Reads a path or takes an array, and order-tracks it where the shaft's angle is recorded."""
    contents = contents_of(source)
    asked = contents.select(channels, vibration_only=True)
    channel = _speed_channel(contents, tachometer)
    chosen = [each for each in asked if each.role == "sensor" and each is not channel] or asked
    if tachometer is None and any(each is channel for each in chosen):
        channel = None
    if len(chosen) > MAX_AXES:
        raise InputError(
            f"{contents.file} has {len(chosen)} channels: {contents.listing()}. "
            "Name the accelerometer's axes with --channels."
        )
    if rpm is not None and not 0 < rpm < math.inf:
        raise InputError(f"The speed must be a positive number of rpm, not {rpm}.")
    if pulses_per_turn is not None and pulses_per_turn < 1:
        raise InputError(f"--pulses_per_turn must be 1 or more, not {pulses_per_turn}.")
    signals, rate_hz = contents.waveform(chosen, rate_hz)
    notes, flaws, tracked, blind_spot = list(contents.notes), {}, False, ""
    for each, signal in zip(chosen, signals, strict=True):
        found = find_flaws(each.values)
        if stray := found.pop("glitches", ""):
            notes.append(f"In channel {each.name}, {stray}; they were limited.")
        if found:
            flaws[each.name] = "; ".join(found.values())
        if "clipping" in found:
            blind_spot = (
                f"The other axes look healthy, but channel {each.name} is clipped, and a fault's "
                "impacts may be what clips it. Record with a wider range."
            )
        # One huge knock or glitch would flatten the spectrum, as heavy noise does.
        np.clip(signal, *usual_range(signal), out=signal)
    used = {id(each) for each in (*chosen, channel)}
    offered = asked if channels else contents.with_role("sensor")
    if others := [each.name for each in offered if id(each) not in used]:
        notes.append(f"Not taken for vibration: {', '.join(others)}.")
    if channel is not None:
        try:
            angle = _angle(channel, signals.shape[1], rate_hz, rpm, pulses_per_turn)
        except InputError as error:
            if tachometer is not None or rpm is None:
                raise InputError(f"{contents.file}: {error}") from error
            if isinstance(error, _OtherSpeed):
                blind_spot = f"The speed is in doubt: channel {channel.name} disagrees, as {error}"
            notes.append(f"Channel {channel.name} was not used: {str(error).partition('. ')[0]}.")
        else:
            resampled = [tracking.by_angle(signal, *angle) for signal in signals]
            signals, tracked = np.stack([each[0] for each in resampled]), True
            rpm = 60 * rate_hz / resampled[0][1]
            assumed = channel.role == "tachometer" and not pulses_per_turn
            notes.append(
                f"Order-tracked by channel {channel.name}{', at one pulse a turn' * assumed}."
            )
    if rpm is None:
        raise InputError(f"{contents.file}: the shaft's speed is not known. Give it with --rpm.")
    if rate_hz > MAX_RATE_HZ:
        # A housing's resonances lie lower, and the network was trained on lower rates.
        lower = rate_hz / math.ceil(rate_hz / 64_000)
        signals, rate_hz = resample(signals, rate_hz, lower), lower
    axes = {each.name: signal for each, signal in zip(chosen, signals, strict=True)}
    return Measurement(contents.file, axes, flaws, rate_hz, rpm, tracked, tuple(notes), blind_spot)


def _speed_channel(contents: Contents, tachometer: Any) -> Channel | None:
    if tachometer is None:
        return next(iter(contents.with_role("tachometer") or contents.with_role("speed")), None)
    if not isinstance(tachometer, str | int):
        return Channel("tachometer", np.asarray(tachometer, np.float64))
    return None if str(tachometer).lower() == "none" else contents.find(str(tachometer))[0]


def _angle(
    channel: Channel, samples: int, rate_hz: float, rpm: float | None, pulses_per_turn: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Positions in the vibration's samples, and the shaft's turns there."""
    values = channel.values.astype(np.float64)
    if not np.isfinite(values).all() or len(values) < 2:
        raise InputError("the speed channel has missing values. Give --rpm with --tachometer=none.")
    stretch = rate_hz / channel.rate_hz if channel.rate_hz else samples / len(values)
    # A speed stays well above zero, whereas pulses return to a base line or change sign.
    is_speed = channel.role != "tachometer" and values.min() > max(0.2 * values.max(), 10)
    if is_speed or (channel.role == "speed" and np.median(values) > 0.6 * values.max()):
        positions, turns = tracking.turns_from_speed(
            values * _rpm_per_unit(channel), rate_hz / stretch
        )
    else:
        positions, turns = tracking.turns_from_pulses(values, pulses_per_turn or 1)
    positions, turns = (
        each[positions * stretch <= samples] for each in (positions * stretch, turns)
    )
    speeds = 60 * rate_hz * np.diff(turns) / np.diff(positions)
    if len(speeds) < 2:
        raise InputError("the speed channel is too short. Give --rpm with --tachometer=none.")
    if rpm and not speeds.min() * (1 - SPEED_TOLERANCE) <= rpm <= speeds.max() * (
        1 + SPEED_TOLERANCE
    ):
        # Several pulses a turn, or a speed in Hz, would bear the stated speed out.
        ratio = float(np.median(speeds)) / rpm
        errors = np.array([ratio / max(round(ratio), 1), 60 * ratio]) - 1
        raise (InputError if np.abs(errors).min() < SPEED_TOLERANCE else _OtherSpeed)(
            f"it gives {np.median(speeds):.0f} rpm, but {rpm:g} rpm was stated. "
            "Correct --rpm or --pulses_per_turn, or use --tachometer=none."
        )
    return positions, turns


def _rpm_per_unit(channel: Channel) -> float:
    bracketed = re.search(r"[(\[](.*)[)\]]", channel.name)
    unit = channel.unit or (bracketed[1] if bracketed else "")
    for pattern, factor in (("rpm|min", 1.0), ("hz|rps|(1|rev)/s", 60.0), ("rad", 30 / math.pi)):
        if re.search(rf"(?<![a-z])({pattern})", f"{unit} {channel.name}".casefold()):
            return factor
    if unit.strip():
        raise InputError(f"the speed channel is in {unit!r}, not in rpm, Hz or rad/s. Give --rpm.")
    return 1.0
