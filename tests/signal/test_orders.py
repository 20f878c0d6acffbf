import numpy as np
import pytest

from bearingjax import InputError
from bearingjax.signal import envelope, orders, tracking

RATE_HZ = 12_000


def modulated(turns, order, depth=0.5):
    noise = np.random.default_rng(0).standard_normal(len(turns), np.float32)
    return (noise * (1 + depth * np.cos(2 * np.pi * order * turns))).astype(np.float32)


def steady(seconds):
    return np.arange(seconds * RATE_HZ) * 25 / RATE_HZ


def peak_order(spectra):
    return orders.ORDERS[np.argmax(spectra.lines[:, -2])]


def test_a_modulation_shows_at_its_order_at_any_gain_and_offset():
    signal = modulated(steady(2), 3.58)
    spectra = orders.order_spectra(signal, RATE_HZ, 1500)
    assert peak_order(spectra) == pytest.approx(3.58, 0.003)
    np.testing.assert_allclose(
        orders.order_spectra(1e-6 * (signal + 9), RATE_HZ, 1500).lines, spectra.lines, atol=0.02
    )


def test_a_longer_recording_has_a_smoother_floor():
    short, long = (orders.order_spectra(modulated(steady(n), 1, 0), RATE_HZ, 1500) for n in (4, 60))
    assert np.std(long.lines[500:1500, -2]) < 0.4 * np.std(short.lines[500:1500, -2])


def test_a_baseline_takes_away_its_own_lines_only():
    def spectra(depth, rpm=1500):
        return orders.order_spectra(modulated(steady(2), 3.58, depth), RATE_HZ, rpm)

    assert (
        orders.discount(spectra(0.1), spectra(0.1, 1540))[:, -2].max()
        < 2.2
        < spectra(0.1).lines[:, -2].max()
    )
    assert orders.discount(spectra(0.6), spectra(0.1))[:, -2].max() > 5


@pytest.mark.parametrize("polarity", [1, -1])
def test_tracking_undoes_a_run_up_despite_a_missed_and_a_false_pulse(polarity):
    time = np.arange(8 * RATE_HZ) / RATE_HZ
    turns = 20 * time + 0.7 * time**2
    pulses = (turns % 1 < 0.03) & (turns.astype(int) != 50) | (np.abs(turns - 80.4) < 0.01)
    found = tracking.turns_from_pulses(polarity * 5.0 * pulses)
    np.testing.assert_allclose(
        np.ptp(np.interp(found[0], np.arange(len(time)), turns) - found[1]), 0, atol=0.01
    )
    signal, per_turn = tracking.by_angle(modulated(turns, 3.58), *found)
    assert peak_order(
        orders.order_spectra(signal, RATE_HZ, 60 * RATE_HZ / per_turn)
    ) == pytest.approx(3.58, 0.003)


def test_resampling_by_a_speed_channel_turns_a_sweep_into_a_tone():
    rpm = np.linspace(600, 1800, 150_000)
    samples, turns = tracking.turns_from_speed(rpm, RATE_HZ)
    angle = np.r_[0, rpm.cumsum()[:-1]] / 60 / RATE_HZ
    signal, per_turn = tracking.by_angle(np.sin(2 * np.pi * 40 * angle).astype("f"), samples, turns)
    expected = np.sin(2 * np.pi * 40 * np.arange(len(signal)) / per_turn)
    np.testing.assert_allclose(signal[20:-20], expected[20:-20], atol=0.01)


def test_noise_is_no_tachometer():
    with pytest.raises(InputError, match="no regular pulses"):
        tracking.turns_from_pulses(np.random.default_rng(0).normal(size=9000))


def test_the_classic_features_find_the_modulated_order():
    found = envelope.peak_features(
        modulated(steady(1), 5.42), 25 / RATE_HZ, np.array([3.58, 5.42, 4.7, 0.4])
    )
    assert np.argmax(found) == envelope.HARMONICS
