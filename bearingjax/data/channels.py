"""What a file holds, whatever its format, and the choice of sensors from it."""

import dataclasses
import fnmatch
import math
import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from bearingjax.errors import InputError

Role = Literal["sensor", "time", "index", "tachometer", "speed", "label", "constant"]

MAX_VALUES = 2**30  # An hour of three channels at 64 kHz is 0.69e9.
MAX_CHANNELS = 1024
RATE_TOLERANCE = 1e-3

_VIBRATION = re.compile(r"acc(el\w*)?|vib\w*|m?g")
_ACCELERATION = re.compile(r"m ?/ ?s(\^?2|²|\*\*2|/s)")
_SLOW = re.compile(r"temp(erature)?|humidity|battery")
_OTHER = re.compile(rf"{_SLOW.pattern}|current|torque|force|load|pressure|gyro\w*|power")
_VOLTAGE = re.compile(r"voltage")


@dataclasses.dataclass
class Channel:
    """One series of values, as stored. Channels of one `array` were stored side by side."""

    name: str
    values: np.ndarray
    array: str = ""
    unit: str = ""
    rate_hz: float | None = None
    role: Role = "sensor"

    @property
    def words(self) -> list[str]:
        """Of its name and unit, in lower case: timeMs and time_(ms) are both time and ms."""
        spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", f"{self.name} {self.unit}")
        return re.findall(r"[^\W\d_]+", spaced.casefold())

    @property
    def says_vibration(self) -> bool:
        """By its name or unit. That outweighs any other word, as in "Load end [m/s^2]"."""
        return self.says(_VIBRATION) or bool(_ACCELERATION.search(f"{self.name} {self.unit}"))

    def says(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, self.words))


@dataclasses.dataclass
class Contents:
    """A file's channels. `gaps` describes breaks in its time column; `notes` what was skipped."""

    file: str
    channels: list[Channel]
    gaps: str = ""
    notes: list[str] = dataclasses.field(default_factory=list)

    def with_role(self, *roles: Role) -> list[Channel]:
        return [channel for channel in self.channels if channel.role in roles]

    def waveforms(self) -> list[Channel]:
        """The sensors, without slow readings that stand beside them, such as a temperature."""
        sensors = self.with_role("sensor")
        return _without(sensors, _SLOW) or sensors

    def listing(self) -> str:
        usable = self.with_role("sensor", "tachometer", "speed")
        return ", ".join(channel.name for channel in usable[:30]) or "none"

    def find(self, name: str) -> list[Channel]:
        """The channel with this name, or all the columns of the array with this name.

        A * in the name matches any text.
        """
        if "*" in name:
            matches = [
                each for each in self.with_role("sensor") if fnmatch.fnmatchcase(each.name, name)
            ]
            if matches:
                return matches
        for spell in (str.strip, lambda text: text.strip().casefold().replace("/", "."), bare_name):
            found = [each for each in self.channels if spell(each.name) == spell(name)]
            if len(found) > 1:
                break
            found = found or [
                each
                for each in self.with_role("sensor")
                if each.array and spell(each.array) == spell(name)
            ]
            if found:
                return found
        raise InputError(
            f"{self.file}: no single channel is named {name!r}. Choose from: {self.listing()}."
        )

    def select(self, names: Sequence[str] = (), *, vibration_only: bool = False) -> list[Channel]:
        """The named channels; without names, the sensors of the file's one array."""
        if names:
            chosen = [channel for name in names for channel in self.find(name)]
            for channel in chosen:
                if channel.role in ("time", "index", "label"):
                    raise InputError(
                        f"{self.file}: {channel.name!r} is the {channel.role} column, not a "
                        f"sensor. Choose from: {self.listing()}."
                    )
            return chosen
        chosen = _vibration(self.waveforms()) if vibration_only else self.waveforms()
        if not chosen:
            kind = "vibration" if vibration_only else "sensor"
            raise InputError(
                f"{self.file}: no channel looks like a {kind} signal (found: {self.listing()}). "
                "Name one with --channels or in the manifest's channels column."
            )
        if len({channel.array for channel in chosen}) > 1:
            raise InputError(
                f"{self.file} holds several signals: {self.listing()}. "
                "Name the ones to use with --channels or in the manifest's channels column."
            )
        return chosen

    def waveform(
        self, chosen: Sequence[Channel], stated_hz: float | None
    ) -> tuple[np.ndarray, float]:
        """The channels as finite, evenly sampled float32 `[sensor, time]`, and their rate."""
        if self.gaps:
            raise InputError(f"{self.file}: {self.gaps}. Split the file there, or export it again.")
        if len({len(channel.values) for channel in chosen}) > 1:
            lengths = ", ".join(f"{each.name} {len(each.values)}" for each in chosen)
            raise InputError(
                f"{self.file}: the channels differ in length ({lengths}). "
                "Choose channels that were sampled together."
            )
        signals = np.empty((len(chosen), len(chosen[0].values)), np.float32)
        for row, channel in zip(signals, chosen, strict=True):
            with np.errstate(over="ignore"):
                row[:] = channel.values
            if not (finite := np.isfinite(row)).all():
                raise InputError(
                    f"{self.file}: channel {channel.name} has {np.count_nonzero(~finite)} missing, "
                    f"NaN or infinite values, the first at sample {np.argmin(finite) + 1}. "
                    "Cut them out or export the file again."
                )
        return signals, self.rate_of(chosen, stated_hz)

    def rate_of(self, chosen: Sequence[Channel], stated_hz: float | None) -> float:
        if stated_hz is not None and not 0 < stated_hz < math.inf:
            raise InputError(f"{self.file}: the rate must be a positive number, not {stated_hz}.")
        rates = [channel.rate_hz for channel in chosen if channel.rate_hz]
        if not rates and stated_hz is None:
            raise InputError(
                f"{self.file} does not state its sampling rate. "
                "Give it with --rate_hz or in the manifest's rate_hz column."
            )
        rate_hz = stated_hz or rates[0]
        for other in rates:
            if not math.isclose(other, rate_hz, rel_tol=RATE_TOLERANCE):
                rival = "was stated" if stated_hz else "holds for another chosen channel"
                raise InputError(
                    f"{self.file} is sampled at {other:.8g} Hz, but {rate_hz:.8g} Hz {rival}. "
                    "Correct the one that is wrong, or leave the stated rate out."
                )
        return float(rate_hz)


def _without(channels: list[Channel], words: re.Pattern[str]) -> list[Channel]:
    return [each for each in channels if each.says_vibration or not each.says(words)]


def _vibration(sensors: list[Channel]) -> list[Channel]:
    """Voltage, a recorder's default name for any input, counts only if all sensors have it."""
    possible = _without(sensors, _OTHER)
    return _without(possible, _VOLTAGE) or (possible if len(possible) == len(sensors) else [])


def as_names(channels: str | int | Sequence[str | int]) -> tuple[str, ...]:
    return (str(channels),) if isinstance(channels, str | int) else tuple(map(str, channels))


def bare_name(name: str) -> str:
    """A name without its group, its bracketed unit and its letter case."""
    return re.sub(r"\s*[(\[][^\d].*$", "", name).replace("/", ".").split(".")[-1].strip().casefold()


def check_size(values: int) -> None:
    """Refuses an array from its claimed size, before memory is spent on it."""
    if values > MAX_VALUES:
        raise InputError(
            f"it claims {values:,} values, and the limit is {MAX_VALUES:,} a file. "
            "Split the recording, or check that the file is not damaged."
        )


def columns_of(name: str, array: np.ndarray, *, time_axis: int | None = None) -> list[Channel]:
    """The channels of a stored array, whose longer axis is time unless `time_axis` says so."""
    if array.dtype.kind not in "fiu" or array.size == 0:
        return []
    if time_axis is None:
        array = np.atleast_1d(np.squeeze(array))
        time_axis = int(np.argmax(array.shape))
    if array.ndim > 2:
        return []
    table = np.moveaxis(array, time_axis, 0).reshape(array.shape[time_axis], -1)
    if table.shape[1] > MAX_CHANNELS:
        raise InputError(
            f"its array of shape {array.shape} has over {MAX_CHANNELS} channels. "
            "Store one continuous recording a file, with a column a sensor."
        )
    if table.shape[1] == 1:
        return [Channel(name or "0", table[:, 0], array=name)]
    return [
        Channel(f"{name}[{index}]" if name else str(index), column, array=name)
        for index, column in enumerate(table.T)
    ]
