"""The built-in rigs: fixed sets of simulated bearings, the same on every machine."""

import zlib

import numpy as np

from bearingjax import geometry
from bearingjax.data.public import PADERBORN_SENSORS, PADERBORN_SOURCE
from bearingjax.data.recording import HEALTHY, Catalogue, Recording, Waveform
from bearingjax.simulation import physics
from bearingjax.simulation.machine import Bearing, Damage, Line, Machine, Mode, Path, Rattle

# Speed in rpm, torque in Nm and radial force in N.
CONDITIONS = {
    "N15_M07_F10": (1500.0, 0.7, 1000.0),
    "N09_M07_F10": (900.0, 0.7, 1000.0),
    "N15_M01_F10": (1500.0, 0.1, 1000.0),
    "N15_M07_F04": (1500.0, 0.7, 400.0),
}
ROLLER_SPEEDS_RPM = (100, 200, 300, 400, 500, 750, 1000)
MOTOR_RATE_HZ = 8000.0


def _rng(*names: str) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(name.encode()) for name in names])


def _mounted(rng: np.random.Generator, *modes: Mode) -> Path:
    """Each mounting of a bearing moves the housing's resonances a little."""
    return tuple(
        Mode(
            hz * rng.normal(1, 0.04), damping * rng.lognormal(0, 0.2), gain * rng.lognormal(0, 0.2)
        )
        for hz, damping, gain in modes
    )


def motor_rig(
    *,
    seconds: float = 2.0,
    repeats: int = 2,
    rate_hz: float = MOTOR_RATE_HZ,
    telling_currents: bool = True,
) -> Catalogue:
    """Ten 6203 bearings a class on a motor, under Paderborn's four conditions.

    Args:
        telling_currents: False leaves the currents without any trace of the damage.
    """
    recordings = [
        Recording(
            f"{condition}_{label}{number}_{repeat}",
            label,
            f"{label}{number}",
            condition,
            rpm=rpm,
            orders=geometry.from_designation("6203"),
        )
        for condition, (rpm, _, _) in CONDITIONS.items()
        for label in (HEALTHY, "inner", "outer")
        for number in range(1, 11)
        for repeat in range(1, repeats + 1)
    ]

    def load(recording: Recording) -> Waveform:
        return motor_waveform(recording, rate_hz, round(seconds * rate_hz), telling_currents)

    return Catalogue("simulated", recordings, load, source=PADERBORN_SOURCE)


def motor_waveform(
    recording: Recording, rate_hz: float, samples: int, telling_currents: bool = True
) -> Waveform:
    """Both phase currents and the vibration of one run. The bearing's name fixes its traits."""
    rpm, torque_nm, force_n = CONDITIONS[recording.condition]
    own, run = _rng(recording.bearing), _rng(recording.file)
    speed = rpm / 1500
    # Flow and friction noise grow faster with speed than impacts do, and fill the upper modes.
    path = _mounted(own, Mode(450, 0.3), Mode(1300, 0.2, 0.7 * speed), Mode(2900, 0.2, 0.6 * speed))
    machine = Machine(
        path,
        tones=(
            Line(own.uniform(0.1, 0.4) * speed, order=1),
            Line(own.uniform(0.05, 0.2), order=2),
            Line(own.uniform(0.2, 0.5) * (0.5 + torque_nm), order=24),
            Line(0.9 * (1.05 - speed), order=96),  # A slot harmonic that meets a resonance.
        ),
        rattles=(Rattle(own.uniform(0, 0.3), path),),
        knocks_hz=1.0,
        knock_level=own.uniform(0, 0.3),
        sensor_noise=0.2 / speed**2,
    )
    damage = []
    if recording.label != HEALTHY:
        # An inner-race impact reaches the sensor through the balls, so by other modes.
        gains = (1.0, 0.3) if recording.label == "outer" else (0.3, 1.0)
        damage.append(
            Damage(
                recording.label,
                own.uniform(0.9, 2.0) * speed**0.5 * (force_n / 1000) ** 0.4,
                _mounted(own, Mode(1300, 0.05, gains[0]), Mode(2900, 0.04, gains[1])),
                modulation=own.uniform(0.4, 0.8) if recording.label == "inner" else 0.05,
                exit_strength=own.uniform(0, 0.6),
            )
        )
    bearing = Bearing(geometry.from_designation("6203"), tuple(damage), own.uniform(-0.01, 0.003))
    shaft = physics.Shaft(rpm, machine.wander, rate_hz, samples, run)
    vibration = own.lognormal(0, 0.4) * physics.vibration(machine, bearing, shaft, run)
    felt = bearing if telling_currents else Bearing(bearing.orders)
    signals = np.vstack([physics.currents(felt, shaft, run, torque_nm=torque_nm), vibration])
    return Waveform(signals.astype(np.float32), rate_hz, PADERBORN_SENSORS)


def roller_rig(*, rate_hz: float = 12_800.0) -> Catalogue:
    """A cylindrical roller bearing at 100 to 1000 rpm, seen by two radial accelerometers.

    The outer-race damage is severe and the roller damage slight, as in the second paper.
    """
    orders = geometry.from_dimensions(17, 22.0, 141.0)
    recordings = [
        Recording(f"{label}{n}_{rpm}rpm", label, f"{label}{n}", f"{rpm}rpm", rpm=rpm, orders=orders)
        for rpm in ROLLER_SPEEDS_RPM
        for label in (HEALTHY, "outer", "ball")
        for n in range(1, 5)
    ]

    def load(recording: Recording) -> Waveform:
        own, run, rpm = _rng("roller", recording.bearing), _rng(recording.file), recording.rpm or 0
        path = _mounted(own, Mode(600, 0.3), Mode(2200, 0.15, 0.6), Mode(4300, 0.1, 0.4))
        machine = Machine(path, tones=(Line(0.3, order=1), Line(0.2, hz=100)), knocks_hz=0.3)
        damage = []
        if recording.label != HEALTHY:
            outer = recording.label == "outer"
            level = own.uniform(0.8, 1.2) * (2.0 if outer else 0.9) * (rpm / 500) ** 0.2
            rings = _mounted(own, Mode(2200, 0.03), Mode(4300, 0.03, 0.7))
            damage.append(Damage(recording.label, level, rings, modulation=0.05 if outer else 0.6))
        bearing = Bearing(orders, tuple(damage), own.uniform(-0.01, 0))
        turns = 17 if recording.label == HEALTHY else 13
        shaft = physics.Shaft(rpm, machine.wander, rate_hz, round(turns * 60 / rpm * rate_hz), run)
        axes = [physics.vibration(machine, bearing, shaft, run) for _ in range(2)]
        return Waveform(np.stack(axes), rate_hz, ("radial_x", "radial_y"))

    return Catalogue("simulated", recordings, load)


def scratch_rig(*, seconds: float = 10.0, rate_hz: float = 1e6, runs: int = 20) -> Catalogue:
    """Acoustic emission of an axial roller bearing at 1 rpm; a third of the runs are scratched."""
    recordings = [
        Recording(f"{label}_{number}", label, f"{label}{number % 4}", "1rpm", rpm=1.0)
        for label, count in ((HEALTHY, 2 * runs), ("scratch", runs))
        for number in range(count)
    ]

    def load(recording: Recording) -> Waveform:
        own, run = _rng("axial", recording.bearing), _rng(recording.file)
        path = _mounted(own, Mode(0.06 * rate_hz, 0.2), Mode(0.15 * rate_hz, 0.1, 0.8))
        scratched = recording.label != HEALTHY
        signal = physics.acoustic_emission(
            path,
            physics.Shaft(1.0, 0.0, rate_hz, round(seconds * rate_hz), run),
            run,
            bursts_hz=own.uniform(6, 20) if scratched else own.uniform(0.3, 2),
            burst_level=own.uniform(3, 8) if scratched else own.uniform(1, 4),
        )
        return Waveform(signal[None], rate_hz, ("emission",))

    return Catalogue("simulated", recordings, load)
