"""The cases in which the network must not be trusted. Each gives the reason, or nothing."""

import numpy as np

from bearingjax.diagnosis.measurement import Measurement
from bearingjax.geometry import PLACES, Orders
from bearingjax.signal.orders import BLOCK, ORDERS, Spectra

MIN_TURNS = 8
MIN_RATE_HZ, MIN_CONTENT_HZ = 2000.0, 500.0
_NOTABLE_DEPTH, _STRONG_DEPTH = 0.5, 0.9
_HALF_ORDERS_BELOW = 2.25  # Looseness knocks every second turn, and is deepest at low orders.


def obstacle(measurement: Measurement, orders: Orders) -> str:
    """Why no network could give a verdict, or nothing."""
    seconds = len(next(iter(measurement.axes.values()))) / measurement.rate_hz
    shaft_hz = measurement.rpm / 60
    if len(measurement.flaws) == len(measurement.axes):
        faults = "; ".join(f"channel {name}: {flaw}" for name, flaw in measurement.flaws.items())
        return f"The signal cannot be trusted ({faults}). Check the sensor and its range."
    if seconds * shaft_hz < MIN_TURNS:
        in_hz = f" If the speed is in Hz, give --rpm={60 * measurement.rpm:.0f}." * (shaft_hz < 2)
        return (
            f"Too few revolutions: {seconds * shaft_hz:.1f}, where {MIN_TURNS} are the least. "
            f"Record {30 / shaft_hz:.3g} s or more.{in_hz}"
        )
    needed_hz = max(MIN_RATE_HZ, 6 * orders.inner * shaft_hz)
    if measurement.rate_hz < needed_hz:
        return (
            f"Too little bandwidth: {measurement.rate_hz:g} samples a second cannot show this "
            f"bearing's impacts. Record at {max(5000, 2 * needed_hz):.0f} Hz or more."
        )
    return ""


def narrow_band(signal: np.ndarray, rate_hz: float) -> str:
    """A signal that was filtered or integrated can look healthy for lack of content."""
    piece = signal[: 1 << int(np.log2(min(len(signal), 16_384)))].astype(float)
    power = np.abs(np.fft.rfft((piece - piece.mean()) * np.hanning(len(piece)))) ** 2
    if power[np.fft.rfftfreq(len(piece), 1 / rate_hz) > MIN_CONTENT_HZ].sum() >= 1e-6 * power.sum():
        return ""
    return (
        f"Too little bandwidth: the signal has next to nothing above {MIN_CONTENT_HZ:g} Hz, where "
        "impacts ring. Record unfiltered acceleration."
    )


def deepest_line(spectra: Spectra) -> tuple[float, float]:
    """The order and the modulation depth of the deepest clear line in any band's envelope."""
    lines, floor = np.asarray(spectra.lines), np.asarray(spectra.floor)
    power = (2 * np.expm1(lines) * np.exp(floor).repeat(BLOCK, axis=0) * (lines > 4))[:, :-1].max(1)
    return float(ORDERS[power.argmax()]), float(np.sqrt(power.max()))


def unexplained(order: float, depth: float, spectra: Spectra, speed_ratio: float) -> str:
    """Strong impacts that fit nothing: what a real fault looks like at a wrongly stated speed."""
    turns, _, shaft_hz, _ = np.asarray(spectra.context)
    shaft = order / speed_ratio * (2 if order < _HALF_ORDERS_BELOW else 1)
    cycles = np.array([shaft, order * shaft_hz / 50, order * shaft_hz / 60])
    known = np.abs(cycles - cycles.round()) < cycles * (0.01 + 0.5 / turns / order)
    if depth < _STRONG_DEPTH or known.any():
        return ""
    return (
        f"Strong impacts repeat {order:.2f} times a turn, which fits neither this bearing nor the "
        "shaft or the mains. Check the speed, the rate and the bearing."
    )


def other_speeds(order: float, depth: float, orders: Orders, rpm: float) -> str:
    """A remark on impacts that a healthy machine may have, but a misstated speed would hide."""
    if depth < _NOTABLE_DEPTH or order < _HALF_ORDERS_BELOW:
        return ""
    return (
        f"Impacts repeat {order:.2f} times a turn. They would fit the outer race at "
        f"{rpm * order / orders.outer:.0f} rpm and the inner at {rpm * order / orders.inner:.0f}, "
        "so make sure of the speed and the bearing."
    )


def inseparable(fault: str, probability: float, orders: Orders, turns: float) -> str:
    """Lines under a quarter of a bin apart coincide, whatever the network makes of them."""
    own = getattr(orders, fault)
    rivals = {f"the {PLACES[name]}": getattr(orders, name) for name in PLACES if name != fault}
    if probability < 0.95:
        rivals["a shaft harmonic"] = round(own)
    for name, order in rivals.items():
        if (gap := abs(order - own)) < max(0.25 / turns, 0.002 * own):
            remedy = "Record for longer." if gap > 0.002 * own else "Give a healthy baseline."
            return (
                f"The orders cannot be separated: in {turns:.0f} revolutions, lines of the "
                f"{PLACES[fault]} ({own:.3f}) coincide with those of {name} ({order:.3f}). {remedy}"
            )
    return ""
