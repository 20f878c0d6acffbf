import jax
import numpy as np
import pytest

from bearingjax.signal import noise, wavelets
from bearingjax.signal.scalogram import jet, scalogram

PEAK = 1.8820720577620569


def literal_levels(signal):
    """Every row at the full rate in float64, then averaged by area and interpolated."""
    count, pad = len(signal), len(signal) // 2
    spectrum = np.fft.fft(np.pad(signal, pad, "symmetric"))
    angular = np.maximum(2 * np.pi * np.fft.fftfreq(len(spectrum)), 1e-12)
    rows = []
    for scale in wavelets.scales(count):
        w = scale * angular
        wave = np.fft.ifft(spectrum * 2 * np.exp(20 * np.log(w / PEAK) - w**3 + PEAK**3))
        area = np.r_[0, np.abs(wave[pad : pad + count]).cumsum()]
        rows.append(np.diff(np.interp(np.linspace(0, count, 228), np.arange(count + 1), area)))
    centres = (np.arange(227) + 0.5) * len(rows) / 227 - 0.5
    image = np.transpose(
        [np.interp(centres, np.arange(len(rows)), each) for each in np.transpose(rows)]
    )
    return (image - image.min()) / np.ptp(image)


def test_the_number_of_scales():
    assert [len(wavelets.scales(n)) for n in (1000, 4096, 10**6)] == [71, 91, 171]


def test_a_cosine_gives_its_amplitude():
    hertz = wavelets.frequencies_hz(4096, 1000.0)[30]
    found = wavelets.cwt(3 * np.cos(2 * np.pi * hertz * np.arange(4096) / 1000))
    np.testing.assert_allclose(np.abs(found[30, 500:-500]), 3, rtol=1e-3)


@pytest.mark.parametrize("count", [1000, 777])
def test_the_transform_agrees_with_ssqueezepy(count):
    import ssqueezepy

    signals, pad = np.random.default_rng(0).normal(size=(2, count)), count // 2
    wavelet = ("gmw", {"gamma": 3, "beta": 20, "norm": "bandpass", "dtype": "float64"})
    padded = np.pad(signals[1], pad, "symmetric")
    theirs = ssqueezepy.cwt(padded, wavelet, scales=wavelets.scales(count), padtype=None)[0]
    np.testing.assert_allclose(wavelets.cwt(signals)[1], theirs[:, pad : pad + count], atol=2e-5)


@pytest.mark.parametrize("count", [300, 1715, 4096, 50_000])
def test_the_fast_image_is_within_two_levels_of_the_literal_one(count):
    rng, time = np.random.default_rng(count), np.arange(count)
    impulses = np.bincount(rng.integers(0, count, 8), rng.normal(size=8), count)
    beats = np.sin(0.5 * time) + np.sin(0.55 * time)
    signals = np.stack(
        [
            rng.normal(size=count),
            impulses,
            time % 37 == 0,
            time % 16 == 0,
            beats,
            np.sin(time**2 / count),
        ]
    )
    for signal, levels in zip(signals, scalogram(signals, coloured=False), strict=True):
        assert np.quantile(np.abs(levels - literal_levels(signal)), 0.999) < 2 / 255


@pytest.mark.parametrize("kind", [np.asarray, jax.numpy.asarray])
@pytest.mark.parametrize("count", [3, 35])
def test_a_batch_gives_each_signal_s_own_image(kind, count):
    signals = np.random.default_rng(0).normal(size=(2, count, 300)).astype("f")
    alone = [[scalogram(each, coloured=False) for each in row] for row in signals]
    np.testing.assert_allclose(scalogram(kind(signals), coloured=False), alone, atol=1e-5)


def test_high_frequencies_are_red_at_the_top_at_any_gain():
    tone = np.sin(2.0 * np.arange(300))
    image = np.asarray(scalogram(tone))
    assert (image.shape, image.dtype) == ((227, 227, 3), np.uint8)
    assert image[:, 113, 0].argmax() < 30
    assert np.abs(image.astype(int) - scalogram(1e-9 * tone)).max() <= 1
    assert jax.jit(jet)(np.array([0, 0.5, 1])).tolist() == [
        [0, 0, 128],
        [128, 255, 128],
        [128, 0, 0],
    ]


@pytest.mark.parametrize(("snr_db", "deviation"), [(0, 1.0), (-3, 1.41254), (-10, 3.16228)])
def test_noise_levels_are_the_paper_s(snr_db, deviation):
    signal, rng = 5 + 40 * np.sin(np.arange(200_000)), np.random.default_rng(0)
    added = noise.with_noise(signal, snr_db, rng) - noise.with_noise(signal, np.inf, rng)
    assert added.std() == pytest.approx(deviation, 0.01)
