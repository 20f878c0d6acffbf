"""A small network that reads envelope spectra in orders.

It never sees a spectrum as a picture. It first weighs every possible true speed by the shaft's
harmonics. Then, for each kind of fault and each possible position of its family of lines, it
looks at that family's harmonics and sidebands in every band, and at the evidence that the same
lines are only harmonics of the shaft or the mains. So one set of weights serves any geometry.
"""

import io
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import flax.traverse_util
import jax
import jax.numpy as jnp
import numpy as np

from bearingjax.errors import InputError
from bearingjax.geometry import CLASSES
from bearingjax.signal.orders import BANDS, BLOCK, POINTS, STEP, Spectra, index_of

FORMAT_VERSION = 1
SPEED_REACH, FAMILY_REACH = 32, 40  # Steps of the order axis either way: 8 and 10 %.
SPEEDS = STEP * np.arange(-SPEED_REACH, SPEED_REACH + 1)
POSITIONS = STEP * np.arange(-FAMILY_REACH, FAMILY_REACH + 1)
# A family's lines, as multiples of its order and of the order that modulates it.
_FAMILY = np.array(
    [(h, 0) for h in (1, 2, 3, 4, 5, 0.5, 1.5)]
    + [(h, s) for h in (1, 2, 3) for s in (-1, 1)]
    + [(1, -2), (1, 2), (0, 1), (0, 2)]
)
_MAINS_HZ = np.array([50.0, 60.0, 100.0, 120.0, 200.0, 240.0, 300.0, 360.0])


class Reading(NamedTuple):
    logits: jax.Array  # [class]
    speeds: jax.Array  # [SPEEDS], log probabilities of the true speed over the stated one
    positions: jax.Array  # [fault, POSITIONS], scores of each position of each family


def _around(lines: jax.Array, orders: jax.Array, reach: int) -> jax.Array:
    """`[position, channel, order]`: the spectrum within `reach` steps of each of `orders`."""
    start = jnp.round(index_of(orders)).astype(jnp.int32) - reach
    inside = (start >= 0) & (start + 2 * reach < POINTS)
    pieces = jax.vmap(lambda at: jax.lax.dynamic_slice_in_dim(lines, at, 2 * reach + 1))(start)
    return jnp.where(inside, pieces.transpose(1, 2, 0), 0).astype(jnp.float32)


def _family(spectra: Spectra, lines: jax.Array, order: jax.Array, modulator: jax.Array) -> tuple:
    """One fault's features: by position and channel, by channel, by position, and overall."""
    turns, frames, shaft_hz, _ = spectra.context
    own = _around(lines, _FAMILY[:, 0] * order + _FAMILY[:, 1] * modulator, FAMILY_REACH)
    # If the family were the nearest shaft harmonic, these would be that shaft's other harmonics.
    nearest = jnp.maximum(jnp.round(order), 1)
    rivals = order / nearest * jnp.array([1, 2, 3, nearest - 1, nearest + 1, 2 * nearest + 1])
    rival = _around(spectra.lines, rivals, FAMILY_REACH)
    surprise = jnp.tanh(own[..., :3] * jnp.sqrt(frames) / 2)
    local = jnp.concatenate([own / 3, surprise, rival / 3], axis=-1)
    blocks = jnp.clip(index_of(order * jnp.array([1, 3])) // BLOCK, 0, len(spectra.floor) - 1)
    floor = spectra.floor[blocks.astype(jnp.int32)].T.astype(jnp.float32)
    floor = jnp.clip(floor / 3 + 2.5, -3, 3) * (jnp.arange(len(floor)) < len(BANDS))[:, None]
    density = jnp.append(spectra.density, 0)
    by_channel = jnp.c_[floor, density / 5, jnp.exp(density)]
    hertz = order * shaft_hz * jnp.exp(POSITIONS)[:, None, None] * jnp.array([1, 2])[:, None]
    width = 0.002 * _MAINS_HZ + 0.5 * shaft_hz / turns
    mains = jnp.exp(-0.5 * ((hertz - _MAINS_HZ) / width) ** 2).max(-1)
    apart = jnp.abs(order - nearest)
    overall = jnp.stack(
        [jnp.log(order) - 1.5, jnp.tanh(apart * turns / 3), jnp.tanh(apart / order * 30)]
    )
    return local, by_channel, mains, overall, jnp.log(order / nearest)


class OrderNet(nn.Module):
    """Batched `Spectra` fields and orders `[batch, 4]` to logits over CLASSES."""

    classes: int = len(CLASSES)
    loops_well = True

    def __call__(self, *inputs: jax.Array, train: bool = False) -> Any:
        """While training, the last input is the true log speed ratio, for a loss of its own."""
        spectra, orders = Spectra(*inputs[:4]), inputs[4]
        reading = self.read(spectra, spectra.lines, orders)
        if not train:
            return reading.logits
        target = nn.softmax(-0.5 * ((SPEEDS - inputs[5][:, None]) / (0.6 * STEP)) ** 2)
        return reading.logits, -0.15 * jnp.sum(target * reading.speeds, -1)

    @nn.compact
    def read(self, spectra: Spectra, lines: jax.Array, orders: jax.Array) -> Reading:
        """`lines` are the ones to blame on the bearing: all, or those that a baseline lacks."""

        def dense(name: str, size: int, x: jax.Array) -> jax.Array:
            return nn.Dense(size, name=name)(x)

        turns, frames, _, highest = jnp.log(spectra.context).T
        whiteness = spectra.density[:, 4:12].min(1) - spectra.density[:, 4:12].max(1)
        context = jnp.c_[
            turns - 4,
            frames,
            jnp.minimum(highest, 7.5) / 2 - 2.5,
            jnp.exp(whiteness),
            whiteness / 5,
        ]

        comb = (
            jax.vmap(lambda each: _around(each, jnp.arange(1.0, 13), SPEED_REACH))(spectra.lines)
            / 3
        )
        x = jnp.concatenate([comb[:, :, -1], comb[:, :, :-1].max(2), comb[:, :, :-1].mean(2)], -1)
        steps = jnp.pad(x, ((0, 0), (1, 1), (0, 0)), mode="edge")
        x = jnp.concatenate(
            [x, steps[:, 2:] - steps[:, :-2], 2 * x - steps[:, 2:] - steps[:, :-2]], -1
        )
        x = nn.relu(dense("speed_1", 48, x) + dense("speed_context", 48, context)[:, None])
        shaft = dense("speed_3", 5, nn.relu(dense("speed_2", 32, x)))
        prior = self.param("speed_prior", nn.initializers.zeros, (len(SPEEDS),))
        speeds = nn.log_softmax(3 * shaft[..., 0] + 3 * prior)

        families = jax.vmap(jax.vmap(_family, (None, None, 0, 0)))
        modulators = jnp.ones_like(orders[:, :3]).at[:, 2].set(orders[:, 3])
        local, by_channel, mains, overall, offset = families(
            spectra, lines, orders[:, [1, 0, 2]], modulators
        )
        overall = jnp.concatenate([overall, jnp.repeat(context[:, None], 3, 1)], -1)
        kinds = self.param("kinds", nn.initializers.normal(0.3), (3, 24))
        channels = self.param("channels", nn.initializers.normal(0.1), (len(BANDS) + 1, 24))
        shared = (dense("line_overall", 24, overall) + kinds)[:, :, None] + channels
        shared += dense("line_channel", 24, by_channel)
        x = nn.relu(dense("line_1", 24, local) + shared[:, :, None])
        bands = nn.relu(dense("line_2", 24, x[..., :-1, :]))

        def belief(centres: jax.Array, widths: tuple[float, ...]) -> list[jax.Array]:
            """The chance that the true speed is near `centres`, `[batch, fault, position]`."""
            gaps = centres[..., None] - SPEEDS
            near = (jnp.exp(-0.5 * (gaps / width) ** 2) for width in widths)
            return [jnp.einsum("bfps,bs->bfp", each, jnp.exp(speeds)) for each in near]

        here = jnp.broadcast_to(POSITIONS, (*offset.shape, len(POSITIONS)))
        locked = here + offset[..., None]
        beliefs = jnp.stack(belief(here, (0.003, 0.008, 0.02)) + belief(locked, (0.002, 0.005)), -1)
        gaps = locked[..., None] - SPEEDS
        support = jnp.einsum("bfps,bsc->bfpc", jnp.exp(-0.5 * (gaps / STEP) ** 2) / 2.5, shaft)
        parts = [bands.max(3), bands.mean(3), x[..., -1, :], beliefs, jnp.log(beliefs + 1e-3) / 4]
        x = jnp.concatenate([*parts, support, mains, jnp.abs(here)[..., None] * 15], -1)
        kinds = self.param("family_kinds", nn.initializers.normal(0.3), (3, 1, 48))
        x = dense("family_1", 48, x) + dense("family_overall", 48, overall)[:, :, None] + kinds
        x = dense("family_3", 9, nn.relu(dense("family_2", 48, nn.relu(x))))
        positions = 3 * x[..., 0]
        evidence = nn.logsumexp(positions, -1) - 5
        summary = jnp.einsum("bfp,bfpc->bfc", nn.softmax(positions), x).reshape(len(x), -1)
        mixed = dense("output", self.classes, nn.relu(dense("mix", 32, jnp.c_[summary, context])))
        return Reading(mixed + jnp.pad(evidence, ((0, 0), (1, 0))), speeds, positions)


def pack_weights(params: dict[str, Any], temperature: float) -> bytes:
    flat = flax.traverse_util.flatten_dict(jax.device_get(params), sep="/")
    stream = io.BytesIO()
    np.savez(stream, format_version=FORMAT_VERSION, temperature=temperature, **flat)
    return stream.getvalue()


def load_weights(file: str | Path | None = None) -> tuple[dict[str, Any], float]:
    """The parameters and the temperature that calibrates them; by default the shipped ones."""
    source = Path(file) if file else resources.files(__package__).joinpath("order_net.npz")
    try:
        with np.load(io.BytesIO(source.read_bytes()), allow_pickle=False) as stored:
            flat = dict(stored)
        version, temperature = flat.pop("format_version"), float(flat.pop("temperature"))
        if version != FORMAT_VERSION or "speed_prior" not in flat:
            raise ValueError(f"format version {version}")
    except Exception as error:  # NumPy and zipfile raise several kinds.
        raise InputError(
            f"{source} does not hold weights that this release can read ({error}). "
            "Give the order_net.npz of a run of the pretrain recipe."
        ) from error
    return flax.traverse_util.unflatten_dict(flat, sep="/"), temperature
