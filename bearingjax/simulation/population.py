"""Random machines, as varied as real ones, to pre-train on."""

import dataclasses
from typing import NamedTuple

import numpy as np

from bearingjax import geometry
from bearingjax.geometry import CLASSES, Orders
from bearingjax.simulation import physics
from bearingjax.simulation.machine import Bearing, Damage, Line, Machine, Mode, Path, Rattle

MAX_SPEED_ERROR = 0.075
_SHARES = (0.4, 0.22, 0.22, 0.16)
Rng = np.random.Generator


class Case(NamedTuple):
    """A recording as an analyst would bring it, and the truth about it."""

    signal: np.ndarray
    rate_hz: float
    stated_rpm: float
    orders: Orders
    label: int
    true_rpm: float


def _spread(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _path(rng: Rng, rate_hz: float, damping: tuple[float, float], lowest: float = 0.03) -> Path:
    """Resonances anywhere up to a little past the Nyquist frequency."""
    return tuple(
        Mode(
            rate_hz
            / 2
            * (rng.uniform(lowest, 1.05) if rng.random() < 0.5 else _spread(rng, lowest, 1)),
            _spread(rng, *damping),
            rng.lognormal(0, 0.7),
        )
        for _ in range(rng.integers(1, 6))
    )


def _orders(rng: Rng) -> Orders:
    elements = (
        rng.choice([7, 8, 8, 8, 9, 9, 10, 11, 12]) if rng.random() < 0.6 else rng.integers(5, 31)
    )
    ratio = min(np.sin(np.pi / elements) * rng.uniform(0.5, 0.85), rng.uniform(0.25, 0.33))
    if rng.random() < 0.3:
        # Many bearings put both race orders within 1 to 3 % of a shaft harmonic.
        outer = round(elements * (1 - ratio) / 2) * (
            1 + rng.choice([-1, 1]) * rng.uniform(0.008, 0.03)
        )
        ratio = (
            near
            if 0.05 < (near := 1 - 2 * outer / elements) < 0.95 * np.sin(np.pi / elements)
            else ratio
        )
    return geometry.from_dimensions(int(elements), float(ratio), 1.0)


def _machine(rng: Rng, rate_hz: float, shaft_hz: float, orders: Orders) -> Machine:
    path = _path(rng, rate_hz, (0.02, 0.6), 0.01)
    mains = float(rng.choice([50, 60]))
    supply = mains if rng.random() < 0.6 else shaft_hz * rng.integers(1, 5) * rng.uniform(1, 1.04)
    tones, ripples, rattles = [], [], []

    def own_path() -> Path:
        return path if rng.random() < 0.4 else _path(rng, rate_hz, (0.01, 0.3))

    if rng.random() < 0.85:  # Imbalance and misalignment.
        level, fall = _spread(rng, 0.005, 2), rng.uniform(-0.3, 1.5)
        harmonics = range(1, rng.integers(2, 12))
        tones += [Line(level * rng.lognormal(0, 1.1) / k**fall, k) for k in harmonics]
    if rng.random() < 0.5:
        level = _spread(rng, 0.005, 1)
        tones += [Line(level * rng.lognormal(0, 1), hz=k * mains) for k in (1, 2, 3, 5)]
    if rng.random() < 0.3:  # Gear mesh, with sidebands from both shafts.
        teeth, other, level = int(rng.integers(11, 70)), _spread(rng, 0.2, 3), _spread(rng, 0.1, 4)
        for k in range(1, rng.integers(2, 4)):
            tones.append(Line(level * rng.lognormal(0, 0.6), k * teeth))
            tones += [
                Line(level * _spread(rng, 0.02, 0.5), k * teeth + s) for s in (-2, -1, 1, 2, other)
            ]
        ripples.append(Line(rng.uniform(0, 0.5), teeth))
        if rng.random() < 0.4:
            rattles.append(Rattle(_spread(rng, 0.1, 1.5), own_path(), order=other))
    if rng.random() < 0.3:  # An inverter's carrier and its sidebands.
        carrier, level = rate_hz * rng.uniform(0.05, 0.45), _spread(rng, 0.1, 3)
        tones += [
            Line(level * rng.lognormal(0, 0.6), hz=carrier + k * supply) for k in (-4, -2, 0, 2, 4)
        ]
    if rng.random() < 0.55:
        depth = _spread(rng, 0.02, 0.5)
        ripples += [Line(depth * rng.random() ** 2, k) for k in range(1, rng.integers(2, 8))]
    if rng.random() < 0.2:
        ripples.append(Line(_spread(rng, 0.03, 0.5), hz=2 * supply))
    if rng.random() < 0.12:
        rattles.append(
            Rattle(_spread(rng, 0.1, 1.5), own_path(), hz=supply * rng.choice([1, 2, 2, 6]))
        )
    if rng.random() < 0.2:  # The cage, and elements of unequal size.
        depth = _spread(rng, 0.02, 0.15)
        ripples += [Line(depth * rng.random() ** 2, k * orders.cage) for k in (1, 2, 3)]
        ripples.append(Line(0.1 * depth, orders.ball))
    if rng.random() < 0.15:  # A belt, or a neighbouring machine.
        rattles.append(Rattle(_spread(rng, 0.05, 0.8), own_path(), order=_spread(rng, 0.2, 12)))
    if rng.random() < 0.45:  # Looseness, rubbing, couplings and vanes.
        near = round(float(rng.choice(orders[:3])))
        count = int(rng.choice([1, 2, int(rng.integers(3, 9)), near], p=[0.45, 0.2, 0.15, 0.2]))
        pattern = tuple(rng.lognormal(0, _spread(rng, 0.05, 1), count))
        order = 0.5 if rng.random() < 0.08 else 1.0
        rattles.append(
            Rattle(
                _spread(rng, 0.08, 3 if count < 3 else 1.2),
                own_path(),
                pattern,
                order,
                scatter=rng.uniform(0.05, 0.6),
            )
        )
    return Machine(
        path,
        tuple(tones),
        tuple(ripples),
        tuple(rattles),
        knocks_hz=_spread(rng, 0.3, 60) if rng.random() < 0.45 else 0.0,
        knock_level=_spread(rng, 0.1, 2),
        wander=_spread(rng, 0.0001, 0.004),
        sensor_noise=_spread(rng, 0.003, 0.7),
        bandwidth_hz=rate_hz * rng.uniform(0.08, 0.48) if rng.random() < 0.4 else 0.0,
    )


def _damage(rng: Rng, site: str, level: float, rate_hz: float, machine: Machine) -> Damage:
    # An outer-race flaw is modulated only by imbalance; the others pass through the load zone.
    modulated = rng.random() < (0.4 if site == "outer" else 0.9)
    return Damage(
        site,
        level,
        machine.path if rng.random() < 0.35 else _path(rng, rate_hz, (0.008, 0.2), 0.05),
        jitter=_spread(rng, *((0.003, 0.12) if site == "ball" else (0.001, 0.02))),
        modulation=rng.uniform(0.2, 0.8 if site == "outer" else 1)
        if modulated
        else rng.uniform(0, 0.15),
        scatter=rng.uniform(0.05, 1.1 if site == "ball" else 0.7),
        roughness=rng.choice([0.0, rng.random(), 1.0], p=[0.45, 0.35, 0.2]),
        width=_spread(rng, 0.03, 0.9),
        exit_strength=rng.uniform(0, 1.2) if rng.random() < 0.4 else 0.0,
        fading=rng.uniform(0, 1.2 if site == "ball" else 0.3),
        unevenness=_spread(rng, 0.02, 0.7),
    )


def _slip(rng: Rng) -> float:
    if rng.random() < 0.12:  # A lightly loaded cage skids.
        return float(rng.uniform(-0.045, -0.01))
    return float(np.clip(rng.normal(-0.001, _spread(rng, 0.002, 0.012)), -0.025, 0.02))


def _sound_bearing(rng: Rng, rate_hz: float, machine: Machine) -> tuple[Damage, ...]:
    """Sound bearings have faint lines too, from waviness and the passing of the elements."""
    faint = []
    for site, odds in (("outer", 0.5), ("inner", 0.3), ("ball", 0.2)):
        if rng.random() < odds:
            damage = _damage(rng, site, _spread(rng, 0.015, 0.09), rate_hz, machine)
            if rng.random() < 0.8:
                damage = dataclasses.replace(
                    damage, level=rng.uniform(0.05, 0.36), path=machine.path
                )
            faint.append(dataclasses.replace(damage, jitter=damage.jitter / 2, fading=0.0))
    return tuple(faint)


def _with_tones(rng: Rng, machine: Machine, bearing: Bearing, site: str, level: float) -> Machine:
    """Waviness and flaws also move the shaft, which shows at low frequencies."""
    order = physics.fault_order(bearing, site)[0]
    lines = tuple(Line(level * _spread(rng, 0.005, 0.4), k * order) for k in (1, 2, 3))
    return dataclasses.replace(machine, tones=machine.tones + lines)


def _timing(rng: Rng) -> tuple[float, float, int]:
    """The rate, the speed and the number of samples."""
    rate_hz, rpm = _spread(rng, 5000, 64_000), _spread(rng, 240, 4200)
    if rng.random() < 0.25:  # An induction motor on the mains, just below synchronous speed.
        rpm = float(rng.choice([1000, 1200, 1500, 1800, 3000, 3600]) * rng.uniform(0.95, 1))
    turns = _spread(rng, 8, 130) if rng.random() < 0.78 else _spread(rng, 100, 500)
    seconds = max(turns * 60 / rpm, 0.5)
    # Most cases are kept short, since simulating is most of the cost of pre-training.
    most = 1 << int(rng.choice([15, 16, 17, 18, 19], p=[0.3, 0.3, 0.22, 0.14, 0.04]))
    rate_hz = max(min(rate_hz, most / seconds), 5000)
    return rate_hz, rpm, min(int(seconds * rate_hz), max(most, 1 << 16))


def draw(seed: int | tuple[int, ...], *, label: int | None = None, take: int = 0) -> Case:
    """A machine by `seed`. The same seed with another `label` or `take` is the same machine."""
    rng = np.random.default_rng(seed)
    rate_hz, rpm, samples = _timing(rng)
    orders = _orders(rng)
    machine = _machine(rng, rate_hz, rpm / 60, orders)
    drawn = int(rng.choice(len(CLASSES), p=_SHARES))
    label = drawn if label is None else label
    bearing = Bearing(orders, _sound_bearing(rng, rate_hz, machine), _slip(rng))
    for site in CLASSES[1:]:
        if rng.random() < (0.45 if site == "outer" else 0.25):
            machine = _with_tones(rng, machine, bearing, site, 1.0)
    snr_db = rng.uniform(-12, 3) if rng.random() < 0.3 else None
    level = _spread(rng, 0.45 if snr_db is None else 0.9, 12)
    if label:
        damage = _damage(rng, CLASSES[label], level, rate_hz, machine)
        bearing = dataclasses.replace(bearing, damage=(*bearing.damage, damage))
        if rng.random() < 0.4:
            machine = _with_tones(rng, machine, bearing, CLASSES[label], 0.7 * level)
    run = np.random.default_rng([*np.atleast_1d(seed), take, 1])
    shaft = physics.Shaft(rpm, machine.wander, rate_hz, samples, run)
    signal = physics.vibration(machine, bearing, shaft, run)
    if snr_db is not None:
        signal += signal.std() * 10 ** (-snr_db / 20) * run.standard_normal(samples, np.float32)
    if run.random() < 0.1:  # A low-cost sensor's coarse converter.
        grain = signal.std() * _spread(run, 0.05, 0.8)
        signal = np.round(signal / grain) * grain
    spread = run.choice([0.002, 0.012, np.inf], p=[0.35, 0.3, 0.35])
    error = run.uniform(-1, 1) * MAX_SPEED_ERROR if spread == np.inf else run.normal(0, spread)
    return Case(signal.astype(np.float32), rate_hz, rpm * np.exp(-error), orders, label, rpm)
