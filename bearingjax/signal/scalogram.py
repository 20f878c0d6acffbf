"""Scalogram images, without ever forming the full transform.

Three things make this fast. A symmetrically padded signal has a real spectrum (its cosine
transform), so each row takes a real FFT. Each scale passes a narrow band, so its magnitude is
computed at a rate to match. And averaging into columns is a short weighted sum of those samples.
tests/signal/test_scalogram.py holds the result to the literal computation.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft
import scipy.sparse

from bearingjax.signal import wavelets

SIDE = 227
_BAND = (0.52, 1.52)  # Relative to its peak; beyond this the wavelet is under 1e-3.


class _Octave(NamedTuple):
    """Rows that share a band of bins and an FFT size."""

    scales: tuple[float, ...]
    first_bin: int
    last_bin: int
    size: int


class _Plan(NamedTuple):
    octaves: tuple[_Octave, ...]
    columns: tuple[tuple[jax.Array, jax.Array], ...]  # Each column's first sample, and weights.
    rows: jax.Array


def _area_means(count: int) -> scipy.sparse.csr_array:
    """Averages `count` equal cells into SIDE: a matrix `[SIDE, count]`."""
    edges = np.union1d(np.arange(count + 1) * SIDE, np.arange(SIDE + 1) * count)
    cells = (edges[:-1] // count, edges[:-1] // SIDE)
    return scipy.sparse.csr_array((np.diff(edges) / count, cells), (SIDE, count))


def _column_weights(samples: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Interpolates the `size // 2 + 1` magnitudes cubically, then averages into columns."""
    last = size // 2
    points = min(samples, max(last, 8 * SIDE))
    position = (np.arange(points) + 0.5) * last / points
    nearby = np.floor(position).astype(np.int32)[:, None] + np.arange(-1, 3, dtype=np.int32)
    far = np.abs(nearby - position[:, None]).astype(np.float32)
    cubic = np.where(
        far < 1, (1.5 * far - 2.5) * far**2 + 1, ((2.5 - 0.5 * far) * far - 4) * far + 2
    )
    mirrored = last - np.abs(last - np.abs(nearby))
    interpolate = scipy.sparse.csr_array(
        (cubic.ravel(), mirrored.ravel(), np.arange(points + 1) * 4), (points, last + 1)
    )
    matrix = (_area_means(points) @ interpolate).tocoo()
    row, column = matrix.coords
    first = np.full(SIDE, last)
    np.minimum.at(first, row, column)
    width = int((column - first[row]).max()) + 1
    first = np.minimum(first, last + 1 - width)
    weights = np.zeros((SIDE, width), np.float32)
    weights[row, column - first[row]] = matrix.data
    return first.astype(np.int32), weights


@functools.lru_cache(maxsize=16)
def _plan(samples: int) -> _Plan:
    scales = wavelets.scales(samples)
    octaves = []
    for group in np.split(scales, range(wavelets.VOICES, len(scales), wavelets.VOICES)):
        peaks = wavelets.PEAK / group * samples / np.pi
        first, last = int(_BAND[0] * peaks[-1]), min(int(_BAND[1] * peaks[0]) + 1, samples)
        # A magnitude has corners, so it needs oversampling; less where a column averages many.
        per_column = peaks[0] / 2 / SIDE
        factor = (
            1.0 if per_column > 32 else 2.0 if per_column > 1 else 3.0 if per_column > 0.2 else 6.0
        )
        size = 2 * scipy.fft.next_fast_len(
            int(max(factor * peaks[0], last - first, 128)) // 2 + 1, True
        )
        octaves.append(_Octave(tuple(group.tolist()), first, last, size))
    position = np.clip((np.arange(SIDE) + 0.5) * len(scales) / SIDE - 0.5, 0, len(scales) - 1)
    rows = np.maximum(1 - np.abs(position[:, None] - np.arange(len(scales))), 0)
    columns = tuple(_column_weights(samples, octave.size) for octave in octaves)
    with jax.ensure_compile_time_eval():
        return _Plan(tuple(octaves), *jax.device_put((columns, rows.astype(np.float32))))


def _cosine_transform(signal: jax.Array) -> jax.Array:
    """The spectrum of the mirrored signal, which is real about the mirror."""
    samples = len(signal)
    spectrum = jnp.fft.rfft(jnp.concatenate([signal, signal[::-1]]))[:samples]
    angle = jnp.arange(samples) * (np.pi / 2 / samples)
    return spectrum.real * jnp.cos(angle) + spectrum.imag * jnp.sin(angle)


def _octave_columns(
    spectrum: jax.Array, octave: _Octave, first: jax.Array, weights: jax.Array
) -> jax.Array:
    band = spectrum[octave.first_bin : octave.last_bin]
    angular = jnp.arange(octave.first_bin, octave.last_bin) * (np.pi / len(spectrum))

    def row(scale: jax.Array) -> jax.Array:
        # Moving the band down to zero changes only the phase.
        wave = jnp.fft.rfft(band * wavelets.morse(scale * angular), octave.size)
        magnitude = jnp.sqrt(wave.real**2 + wave.imag**2)
        pieces = jax.vmap(lambda at: jax.lax.dynamic_slice_in_dim(magnitude, at, weights.shape[1]))
        return jnp.sum(pieces(first) * weights, axis=-1)

    return jax.vmap(row)(jnp.array(octave.scales))


@functools.partial(jax.jit, static_argnames=("octaves", "coloured"))
def _images(
    signals: jax.Array,
    columns: tuple,
    rows: jax.Array,
    octaves: tuple[_Octave, ...],
    coloured: bool,
) -> jax.Array:
    def image(signal: jax.Array) -> jax.Array:
        signal = signal - signal[0]
        spectrum = _cosine_transform(signal / jnp.maximum(jnp.abs(signal).max(), 1e-30))
        parts = [_octave_columns(spectrum, o, *c) for o, c in zip(octaves, columns, strict=True)]
        values = jnp.matmul(rows, jnp.concatenate(parts), precision="highest")
        values = (values - values.min()) / jnp.maximum(values.max() - values.min(), 1e-30)
        return jet(values) if coloured else values

    flat = signals.reshape(-1, signals.shape[-1]).astype(jnp.float32)
    images = image(flat[0])[None] if len(flat) == 1 else jax.lax.map(image, flat)
    return images.reshape(*signals.shape[:-1], *images.shape[1:])


def jet(values: jax.Array) -> jax.Array:
    """Colours values in 0..1 as uint8 RGB, from dark blue to dark red."""
    shares = jnp.clip(1.5 - jnp.abs(4 * values[..., None] - jnp.array([3.0, 2.0, 1.0])), 0, 1)
    return (255 * shares + 0.5).astype(jnp.uint8)


def scalogram(signals: jax.typing.ArrayLike, *, coloured: bool = True) -> jax.Array:
    """`[..., time]` to uint8 RGB `[..., 227, 227, 3]`, with high frequencies at the top.

    Args:
        coloured: False gives the levels in 0..1 instead, `[..., 227, 227]`.
    """
    plan = _plan(np.shape(signals)[-1])
    return jnp.asarray(_images(signals, plan.columns, plan.rows, plan.octaves, coloured))
