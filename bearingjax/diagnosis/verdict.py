"""The network's reading of a measurement, as a verdict with its evidence."""

import dataclasses
import functools
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bearingjax.diagnosis import doubts
from bearingjax.diagnosis.measurement import Measurement
from bearingjax.geometry import CLASSES, PLACES, Orders
from bearingjax.models import order_net
from bearingjax.signal import orders as front_end
from bearingjax.signal.orders import Spectra

INCONCLUSIVE = "inconclusive"
MIN_CONFIDENCE = 0.5


class Evidence(NamedTuple):
    """The likeliest fault's lines, whatever the verdict.

    Attributes:
        order: Where its family lies, in turns of the corrected speed.
        orders: The axis of `prominence_db`, in the same turns.
    """

    channel: str
    fault: str
    order: float
    band_hz: tuple[float, float]
    harmonics_db: tuple[float, ...]
    orders: np.ndarray
    prominence_db: np.ndarray


@dataclasses.dataclass(frozen=True)
class Diagnosis:
    """`probabilities` are even where a recording could not be assessed at all."""

    file: str
    verdict: str
    probabilities: dict[str, float]
    reason: str
    rpm: float
    orders: Orders
    measurement: Measurement = dataclasses.field(repr=False)
    evidence: Evidence | None = dataclasses.field(default=None, repr=False)
    notes: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        keys = ("file", "verdict", "probabilities", "reason", "rpm", "notes")
        result = {key: getattr(self, key) for key in keys}
        result |= {"rate_hz": self.measurement.rate_hz, "channels": list(self.measurement.axes)}
        if self.evidence:
            result["evidence"] = dict(list(self.evidence._asdict().items())[:5])
        return result


@functools.cache
def _weights(file: str | Path | None) -> tuple[dict[str, Any], float]:
    params, temperature = order_net.load_weights(file)
    return jax.device_put(params), temperature


@jax.jit
def _read(params: dict, spectra: Spectra, lines: jax.Array, orders: jax.Array) -> order_net.Reading:
    batched = jax.tree.map(lambda each: each[None], (spectra, lines, orders))
    with jax.default_matmul_precision("highest"):
        reading: Any = order_net.OrderNet().apply({"params": params}, *batched, method="read")
    return order_net.Reading(*(jnp.squeeze(each, 0) for each in reading))


def spectra_of(measurement: Measurement) -> dict[str, Spectra]:
    return {
        name: front_end.order_spectra(signal, measurement.rate_hz, measurement.rpm)
        for name, signal in measurement.axes.items()
        if name not in measurement.flaws
    }


def judge(
    measurement: Measurement,
    orders: Orders,
    baseline: dict[str, Spectra] | None = None,
    weights: str | Path | None = None,
) -> Diagnosis:
    """`baseline` has the healthy machine's spectra, under this measurement's channel names."""
    params, temperature = _weights(weights)
    result = functools.partial(Diagnosis, measurement.file, orders=orders, measurement=measurement)
    if reason := doubts.obstacle(measurement, orders):
        even = dict.fromkeys(CLASSES, 1 / len(CLASSES))
        return result(INCONCLUSIVE, even, reason, measurement.rpm, notes=measurement.notes)
    spectra, readings, lines = spectra_of(measurement), {}, {}
    for name, each in spectra.items():
        known = (baseline or {}).get(name)
        lines[name] = front_end.discount(each, known) if known else each.lines
        readings[name] = _read(params, each, lines[name], np.array(orders, np.float32))
    readings = jax.device_get(readings)
    logits = np.stack([each.logits for each in readings.values()]).astype(float) / temperature
    # A fault may show on one axis only, so the axes' odds against health are averaged.
    odds = np.exp(np.clip(logits - logits[:, :1], -60, 60))
    shares = odds.mean(0) / odds.mean(0).sum()
    fault = 1 + int(np.argmax(shares[1:]))
    channel = list(readings)[int(np.argmax(odds[:, fault]))]
    reading = readings[channel]
    ratio = (
        1.0 if measurement.tracked else _speed_ratio(reading, np.asarray(spectra[channel].lines))
    )
    evidence = _evidence(
        measurement, orders, channel, fault, reading, np.asarray(lines[channel]), ratio
    )
    probabilities = dict(zip(CLASSES, shares.round(6).tolist(), strict=True))
    verdict, reason = _decide(probabilities, evidence, orders, float(spectra[channel].context[0]))
    notes = [
        *measurement.notes,
        *(f"Channel {n} was left out: {f}." for n, f in measurement.flaws.items()),
    ]
    if verdict == "healthy":
        shaft = float(np.exp(order_net.SPEEDS[np.argmax(reading.speeds)]))
        line = doubts.deepest_line(spectra[channel]._replace(lines=lines[channel]))
        if doubt := (
            measurement.blind_spot
            or doubts.narrow_band(measurement.axes[channel], measurement.rate_hz)
            or doubts.unexplained(*line, spectra[channel], shaft)
        ):
            verdict, reason = INCONCLUSIVE, doubt
        elif remark := doubts.other_speeds(*line, orders, measurement.rpm):
            notes.append(remark)
    if abs(ratio - 1) > 0.004:
        notes.append(f"The shaft's harmonics put its speed {ratio - 1:+.1%} from the stated one.")
    rpm = round(measurement.rpm * ratio, 1)
    return result(verdict, probabilities, reason, rpm, evidence=evidence, notes=tuple(notes))


def _speed_ratio(reading: order_net.Reading, lines: np.ndarray) -> float:
    """The true speed over the stated one; 1 unless the shaft's own line bears the reading out."""
    best = int(np.argmax(reading.speeds))
    sure = np.exp(reading.speeds[max(best - 2, 0) : best + 3]).sum() > 0.6
    near = np.abs(np.log(front_end.ORDERS) - order_net.SPEEDS[best]) < 2 * front_end.STEP
    return float(np.exp(order_net.SPEEDS[best])) if sure and lines[near].max() > 2 else 1.0


def _evidence(
    measurement: Measurement,
    orders: Orders,
    channel: str,
    fault: int,
    reading: order_net.Reading,
    lines: np.ndarray,
    ratio: float,
) -> Evidence:
    position = order_net.POSITIONS[np.argmax(reading.positions[fault - 1])]
    order = getattr(orders, CLASSES[fault]) * np.exp(position)
    decibels = 10 * np.log10(np.maximum(2 * np.exp(lines[:, :-1]) - 1, 0.1))
    near = np.abs(front_end.ORDERS / (order * np.arange(1, 6)[:, None]) - 1) < 2.5 * front_end.STEP
    heights = np.stack([decibels[each].max(0, initial=0) for each in near])
    band = int(np.argmax(heights[:3].sum(0)))
    low, high = (round(edge * measurement.rate_hz / 128) for edge in front_end.BANDS[band][:2])
    tops = tuple(round(float(each), 1) for each in heights[:, band])
    axis = front_end.ORDERS / ratio
    return Evidence(
        channel,
        CLASSES[fault],
        round(float(order / ratio), 3),
        (low, high),
        tops,
        axis,
        decibels[:, band],
    )


def _decide(
    probabilities: dict[str, float], evidence: Evidence, orders: Orders, turns: float
) -> tuple[str, str]:
    best, second = sorted(probabilities, key=lambda name: -probabilities[name])[:2]
    if best != "healthy" and (
        doubt := doubts.inseparable(best, probabilities[best], orders, turns)
    ):
        return INCONCLUSIVE, doubt
    if probabilities[best] < MIN_CONFIDENCE:
        return INCONCLUSIVE, (
            f"Weak evidence: {best} ({probabilities[best]:.0%}) or {second} "
            f"({probabilities[second]:.0%}). Record for longer, or give a healthy baseline."
        )
    if best == "healthy":
        return best, "No family of fault lines stands out beyond what healthy machines show."
    return best, (
        f"Impacts repeat {evidence.order:.2f} times a turn, as damage to the {PLACES[best]} would "
        f"({getattr(orders, best):.2f}). In the band "
        f"{evidence.band_hz[0]}-{evidence.band_hz[1]} Hz "
        f"their lines stand up to {max(evidence.harmonics_db):.0f} dB above the noise."
    )
