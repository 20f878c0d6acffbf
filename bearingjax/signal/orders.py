"""Envelope spectra in shaft orders, from many demodulation bands at once.

Spectra lie on a logarithmic order axis, where an error in the stated speed is only a shift.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

STEP = 0.0025  # Of the natural logarithm of the order.
LOWEST = 0.25
BLOCK = 16
POINTS = 152 * BLOCK
ORDERS = LOWEST * np.exp(STEP * np.arange(POINTS))  # Up to 109.
FRAME_TURNS = 96
_MAX_FRAME = 1 << 21
_SUBPOINTS = 4

# Edges in 64ths of the Nyquist frequency, and whether the band is whitened first.
BANDS = (
    (2, 4, False),
    (3, 6, False),
    (4, 8, False),
    (6, 12, False),
    (8, 16, False),
    (12, 20, False),
    (16, 24, False),
    (24, 32, False),
    (16, 32, False),
    (24, 40, False),
    (32, 48, False),
    (48, 64, False),
    (32, 64, True),
    (4, 36, True),
    (4, 64, False),
)


class Spectra(NamedTuple):
    """What the network sees of one sensor. Channels are the bands, then the raw signal.

    Attributes:
        lines: `[POINTS, channel]`, the log of power over the local floor; 0 where unobserved.
        floor: `[POINTS / 16, channel]`, the log of that floor, as a squared modulation depth.
        density: `[band]`, the log of each band's power a hertz, relative to the strongest.
        context: Turns a frame, frames averaged, the stated speed in Hz, and the highest order.
    """

    lines: jax.Array
    floor: jax.Array
    density: jax.Array
    context: jax.Array


def index_of(order: jax.typing.ArrayLike) -> jax.Array:
    return jnp.log(jnp.maximum(order, 1e-3) / LOWEST) / STEP


def _smooth_floor(power: jax.Array) -> jax.Array:
    """The level of a raw spectrum between its lines: a geometric mean over 256 blocks."""
    blocks = jnp.log(power + 1e-20).reshape(256, -1).mean(1) + np.euler_gamma
    padded = jnp.pad(blocks, 1, mode="edge")
    return jnp.exp((padded[:-2] + 2 * blocks + padded[2:]) / 4)


@jax.jit
def _frame_power(
    frame: jax.Array, length: int, turns_per_sample: float
) -> tuple[jax.Array, jax.Array]:
    """Power `[POINTS, channel]` and density `[band]` of a frame that is zero beyond `length`."""
    size = len(frame)
    half, fill = size // 2, length / size

    def taper(count: int, share: float) -> jax.Array:
        position = (jnp.arange(count) + 0.5) / (count * fill)
        ramp = jnp.clip(jnp.minimum(position, 1 - position) / share, 0, 1)
        return ramp**2 * (3 - 2 * ramp)

    spectrum = jnp.fft.rfft(frame * taper(size, 0.005))[:half]
    power = spectrum.real**2 + spectrum.imag**2
    floor = _smooth_floor(power)[:, None]
    # Strong steady lines (gears, inverters) would beat with each other and hide the impacts.
    tamed = spectrum.reshape(256, -1) * jax.lax.rsqrt(1 + power.reshape(256, -1) / (12 * floor))
    # Whitening stops 40 dB down, lest it raise the empty band above a filter's edge.
    white = (tamed * jax.lax.rsqrt(floor + 1e-4 * jnp.sort(floor[:, 0])[192])).ravel()
    tamed = tamed.ravel()
    bins = min(half // 2, 32768)
    columns, densities = [], []
    for low, high, whitened in BANDS:
        band = (white if whitened else tamed)[low * half // 64 : high * half // 64]
        count = (
            half
            // 64
            * min(1 << math.ceil(math.log2((high - low) * (2 if high - low < 16 else 1))), 64)
        )
        wave = jnp.fft.ifft(band, count)
        envelope, window = wave.real**2 + wave.imag**2, taper(count, 0.25)
        # A soft limit keeps one knock from outweighing hundreds of small impacts.
        mean = jnp.sum(envelope * window) / window.sum() + 1e-30
        envelope = envelope / (mean + envelope / 16)
        mean = jnp.sum(envelope * window) / window.sum() + 1e-30
        depth = jnp.fft.rfft((envelope / mean - 1) * window, 2 * count)[:bins] * 2 / window.sum()
        columns.append(jnp.pad(depth.real**2 + depth.imag**2, (0, bins - len(depth))))
        densities.append(floor[4 * low : 4 * high].mean())
    raw = jnp.fft.rfft(frame * taper(size, 0.5), 2 * size)[:bins] / length
    table = jnp.stack([*columns, raw.real**2 + raw.imag**2], axis=1)
    fine = LOWEST * jnp.exp(STEP * ((jnp.arange(POINTS * _SUBPOINTS) + 0.5) / _SUBPOINTS - 0.5))
    position = jnp.minimum(fine * turns_per_sample * 2 * size, bins - 1.01)
    below = position.astype(jnp.int32)
    part = (position - below)[:, None]
    sampled = table[below] * (1 - part) + table[below + 1] * part
    return sampled.reshape(POINTS, _SUBPOINTS, -1).mean(1), jnp.stack(densities)


@jax.jit
def _over_floor(power: jax.Array, density: jax.Array, context: jax.Array) -> Spectra:
    turns, frames, _, highest = context
    orders = jnp.asarray(ORDERS, jnp.float32)
    centres = orders.reshape(-1, BLOCK).mean(1)
    widths = np.array([high - low for low, high, _ in BANDS] + [64]) / 64
    seen = orders[:, None] < highest * jnp.minimum(0.6 * widths, 0.48)
    reach = jnp.maximum(jnp.maximum(0.1 * centres, 5 / turns), 0.3)[:, None]
    weights = jnp.exp(-0.5 * ((centres - centres[:, None]) / reach) ** 2) * centres

    def smooth(values: jax.Array) -> jax.Array:
        def spread(each: jax.Array) -> jax.Array:
            blocks = each.reshape(len(centres), BLOCK, -1).mean(1)
            return jnp.matmul(weights, blocks, precision="highest")

        return spread(values * seen) / (spread(seen * 1.0) + 1e-20)

    def per_point(blocks: jax.Array) -> jax.Array:
        return jax.image.resize(blocks, (POINTS, blocks.shape[1]), "linear", precision="highest")

    # Lines pull a plain mean up, so it is taken of values limited to a robust first guess.
    level = jnp.log(power + 1e-24)
    guess = smooth(level)
    limit = 2.2 + 4 / frames
    floor = guess + jnp.log(smooth(jnp.minimum(jnp.exp(level - per_point(guess)), limit)) + 1e-6)
    lines = jnp.where(
        seen, jnp.log(0.5 + 0.5 * jnp.exp(jnp.minimum(level - per_point(floor), 20))), 0
    )
    return Spectra(lines, floor, jnp.log(density / density.max() + 1e-8), context)


def order_spectra(signal: np.ndarray, rate_hz: float, rpm: float) -> Spectra:
    """The spectra of `[time]`, averaged over frames, so that a longer signal has less noise."""
    turns_per_sample = rpm / 60 / rate_hz
    samples = len(signal)
    longest = min(int(FRAME_TURNS / turns_per_sample), _MAX_FRAME)
    # Frames are padded to a short series of sizes, so that a few programs serve every file.
    sizes = [base << shift for shift in range(21) for base in (2048, 3072)]
    size = next(each for each in sizes if each >= 0.85 * longest or each >= samples)
    length = min(samples, size)
    count = math.ceil((samples - length) / (0.75 * length) - 0.05) + 1
    centred = signal - np.float32(signal.mean(dtype=np.float64))
    centred /= max(float(np.abs(centred).max()), 1e-30)
    power, density = 0, 0
    for start in np.linspace(0, samples - length, count).astype(int):
        frame = np.zeros(size, np.float32)
        frame[:length] = centred[start : start + length]
        found = _frame_power(frame, length, turns_per_sample)
        power, density = _add((power, density), found, 1 / count) if count > 1 else found
    frames = 1 + (samples - length) / (0.75 * length)
    context = np.array([length * turns_per_sample, frames, rpm / 60, 0.5 / turns_per_sample], "f")
    return _over_floor(power, density, context)


@jax.jit
def _add(total: tuple, part: tuple, share: float) -> tuple:
    return jax.tree.map(lambda a, b: a + share * b, total, part)


def _dilated(values: jax.Array, reach: int) -> jax.Array:
    return jax.lax.reduce_window(values, -jnp.inf, jax.lax.max, (2 * reach + 1, 1), (1, 1), "SAME")


@jax.jit
def discount(spectra: Spectra, baseline: Spectra) -> jax.Array:
    """`spectra.lines` without the lines that a healthy baseline has at much the same depth."""
    shifts = jnp.arange(-50, 51)
    ours, theirs = (jnp.maximum(each.lines - 1, 0) for each in (spectra, baseline))
    # The two stated speeds may be off by different amounts, so the lines are aligned first.
    match = jax.lax.map(lambda by: jnp.sum(ours * jnp.roll(theirs, by, 0)), shifts)
    shift = shifts[jnp.argmax((match + 1) * jnp.exp(-0.5 * (shifts / 25) ** 2))]

    def excess(each: Spectra) -> jax.Array:
        return 2 * jnp.expm1(each.lines) * jnp.exp(jnp.repeat(each.floor, BLOCK, axis=0))

    # Heights that noise alone reaches are no evidence of a line.
    real = baseline.lines > jnp.log1p(2.2 / jnp.sqrt(baseline.context[1]))
    known = _dilated(jnp.roll(jnp.where(real, excess(baseline), 0), shift, 0), 3)
    kept = jnp.clip(1 - 4 * known / jnp.maximum(excess(spectra), 1e-30), 0, 1)
    return jnp.where(spectra.lines > 0, jnp.log1p(jnp.expm1(spectra.lines) * kept), spectra.lines)
