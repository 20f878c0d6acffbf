"""Classic envelope analysis: one wide band, and the peaks at the fault orders' harmonics."""

import jax
import jax.numpy as jnp

HARMONICS = 3
_TOLERANCE = 0.02


@jax.jit
def envelope_spectrum(signal: jax.Array, turns_per_sample: float) -> tuple[jax.Array, jax.Array]:
    """Orders and amplitudes, for the band above an eighth of the Nyquist frequency."""
    samples = len(signal)
    spectrum = jnp.fft.rfft(signal - signal.mean())
    band = jnp.where(jnp.arange(len(spectrum)) >= samples // 16, spectrum, 0)
    envelope = jnp.abs(jnp.fft.ifft(band, samples))
    relative = envelope / jnp.maximum(envelope.mean(), 1e-30) - 1
    amplitudes = jnp.abs(jnp.fft.rfft(relative * jnp.hanning(samples), 2 * samples)) * 4 / samples
    return jnp.arange(len(amplitudes)) / (2 * samples * turns_per_sample), amplitudes


@jax.jit
def peak_features(signal: jax.Array, turns_per_sample: float, orders: jax.Array) -> jax.Array:
    """Log heights over the surrounding floor, at three harmonics of the shaft and of `orders`."""
    axis, amplitudes = (
        each[: len(signal) // 4] for each in envelope_spectrum(signal, turns_per_sample)
    )
    wanted = jnp.outer(jnp.append(orders, 1.0), jnp.arange(1, HARMONICS + 1)).reshape(-1, 1)
    distance, levels = jnp.abs(axis - wanted), jnp.log(amplitudes + 1e-12)
    peaks = jnp.max(
        levels * jnp.ones_like(wanted),
        -1,
        where=distance <= jnp.maximum(_TOLERANCE * wanted, axis[1]),
        initial=-30.0,
    )
    around = distance < 2
    return peaks - jnp.sum(levels * around, -1) / jnp.maximum(around.sum(-1), 1)
