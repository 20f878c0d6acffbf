"""`diagnose`, for one recording or for a series against one baseline."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bearingjax import geometry as bearings
from bearingjax import runtime
from bearingjax.data.channels import as_names
from bearingjax.diagnosis import doubts, verdict
from bearingjax.diagnosis.measurement import Measurement, measure
from bearingjax.errors import InputError
from bearingjax.signal.orders import Spectra


def diagnose(
    source: Any,
    *,
    rpm: float | None = None,
    rate_hz: float | None = None,
    bearing: str | None = None,
    geometry: Sequence[float] | None = None,
    orders: Sequence[float] | None = None,
    channels: Sequence[str] | str = (),
    tachometer: Any = None,
    pulses_per_turn: int | None = None,
    baseline: Any = None,
    baseline_rpm: float | None = None,
    weights: str | Path | None = None,
) -> verdict.Diagnosis:
    """Tells whether a bearing is damaged, and where, from one vibration recording.

    Args:
        source: A file, or an array `[time]`, `[axis, time]` or `[time, axis]`.
        rpm: The shaft's speed, to within 6 %. A tachometer or speed channel makes it optional.
        bearing: A designation. Give this, `geometry` or `orders`.
        geometry: Elements, their diameter, the pitch diameter and optionally the contact angle.
        orders: Events a turn: outer race, inner race, and optionally ball and cage.
        tachometer: A channel's name, an array of pulses or rpm, or "none" to ignore the file's.
        baseline: A recording of the same machine and sensor when it was healthy.
        baseline_rpm: The baseline's speed, if it differs.
    """
    runtime.prepare()
    fault_orders = bearings.resolve(bearing, geometry, orders)
    names = as_names(channels)
    measurement = measure(source, rate_hz, rpm, names, tachometer, pulses_per_turn)
    known = None
    if baseline is not None:
        named = tachometer if isinstance(tachometer, str | int) else None
        options = (rate_hz, baseline_rpm or rpm, names, named, pulses_per_turn)
        if isinstance(baseline, str | Path) and Path(baseline).is_file():
            healthy = _stored_baseline(Path(baseline).stat().st_mtime_ns, baseline, *options)
        else:
            healthy = _baseline(baseline, *options)
        known = _matched(*healthy, measurement, fault_orders)
    return verdict.judge(measurement, fault_orders, known, weights)


def _baseline(*arguments: Any) -> tuple[Measurement, dict[str, Spectra]]:
    healthy = measure(*arguments)
    return healthy, verdict.spectra_of(healthy)


@functools.lru_cache(maxsize=1)
def _stored_baseline(changed: int, *arguments: Any) -> tuple[Measurement, dict[str, Spectra]]:
    """A batch reads its baseline once."""
    return _baseline(*arguments)


def _matched(
    healthy: Measurement,
    spectra: dict[str, Spectra],
    measurement: Measurement,
    orders: bearings.Orders,
) -> dict[str, Spectra]:
    if reason := doubts.obstacle(healthy, orders):
        raise InputError(f"The baseline ({healthy.file}) cannot be used. {reason}")
    if (
        len(healthy.axes) != len(measurement.axes)
        or abs(healthy.rate_hz / measurement.rate_hz - 1) > 0.02
    ):
        raise InputError(
            f"The baseline has {len(healthy.axes)} channels at {healthy.rate_hz:g} Hz, but "
            f"{measurement.file} has {len(measurement.axes)} at {measurement.rate_hz:g} Hz. "
            "Use a baseline that was recorded in the same way."
        )
    same = set(healthy.axes) == set(measurement.axes)
    names = dict(zip(healthy.axes, healthy.axes if same else measurement.axes, strict=True))
    return {names[name]: each for name, each in spectra.items()}
