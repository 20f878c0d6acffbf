"""How the large networks multiply: in which precision, and for which kind of device."""

import dataclasses
import functools
from pathlib import Path

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata

# On a CPU, JAX 0.7 is slower in bfloat16, and folds transpositions across `_fenced`.
_RECENT_JAX = jax.__version_info__ >= (0, 10)


@dataclasses.dataclass(frozen=True)
class Arithmetic:
    """Weights and optimiser state are float32 in every case, and products accumulate in it.

    Attributes:
        half: The operands of large products are rounded to bfloat16.
        accelerated: For a GPU or TPU, which takes a whole batch at once. A CPU is faster with
            pieces that fit its cache.
    """

    half: bool = False
    accelerated: bool = False

    @classmethod
    def choose(cls, precision: str = "auto") -> "Arithmetic":
        """For this machine. "auto" is "bfloat16" where that is faster, and else "float32"."""
        accelerated = jax.default_backend() != "cpu"
        faster = precision == "auto" and (accelerated or _cpu_multiplies_bfloat16())
        return cls(precision == "bfloat16" or faster, accelerated)

    @property
    def precision(self) -> str:
        return "bfloat16" if self.half else "float32"

    @property
    def half_on_cpu(self) -> bool:
        return self.half and not self.accelerated

    def operand(self, x: jax.Array) -> jax.Array:
        """`x` as `product` takes it, which can still be sliced, padded, joined and transposed.

        On a CPU, bfloat16 is held as 16-bit integers, because XLA widens the real type in order
        to move it: a whole array at every turn of a loop. Those integers have no gradient.
        """
        if not self.half or x.dtype != jnp.float32:
            return x
        if self.accelerated:
            return x.astype(jnp.bfloat16)
        # The NaNs that arithmetic makes survive this; a few other payloads do not.
        return ((x.view(jnp.uint32) + 0x8000) >> 16).astype(jnp.uint16)

    def product(self, left: jax.Array, right: jax.Array, *, turned: bool = False) -> jax.Array:
        """`left @ right`, or `left @ right.T` if `turned`, in float32."""
        left, right = self.operand(left), self.operand(right)
        if self.accelerated:  # The result passes through memory in the operands' type.
            return (left @ (right.T if turned else right)).astype(jnp.float32)
        rows, right = (_fenced(_matrix(each)) for each in (left, right))
        axes = ((1,), (int(turned),)), ((), ())
        result = jax.lax.dot_general(rows, right, axes, preferred_element_type=jnp.float32)
        return _fenced(result).reshape(*left.shape[:-1], -1)

    def dense(self, left: jax.Array, right: jax.Array, *, turned: bool = False) -> jax.Array:
        """`product` of two matrices, with a gradient."""
        if self.accelerated:
            return self.product(left, right, turned=turned)
        return _dense(self, turned, left, right)

    def rounded(self, kernel: jax.Array) -> jax.Array:
        """A kernel that is rounded once, and not at every product."""
        return _round(self, kernel) if self.half and kernel.dtype == jnp.float32 else kernel


def number(operand: jax.Array) -> jax.Array:
    """An operand in its floating type."""
    return operand.view(jnp.bfloat16) if operand.dtype == jnp.uint16 else operand


@jax.custom_vjp
def stored(x: jax.Array) -> jax.Array:
    """`x` and its gradient, written to memory once. XLA would compute it anew for each reader."""
    with set_xla_metadata(inlineable="false"):
        return jnp.asarray(jax.jit(jax.lax.optimization_barrier)(x))


stored.defvjp(lambda x: (stored(x), None), lambda _, change: (stored(change),))


def _fenced(x: jax.Array) -> jax.Array:
    """`x`, across which XLA moves nothing.

    Its fast products for a CPU take only the two arrangements of `product`, yet it would fold
    nearby transpositions into them. They are then slow in float32, and fail in bfloat16.
    """
    return jnp.asarray(jax.lax.optimization_barrier(x))


def _matrix(operand: jax.Array) -> jax.Array:
    # By way of a vector, or XLA would widen an operand that had been transposed.
    matrix = number(operand.ravel()).reshape(-1, operand.shape[-1])
    return matrix if _RECENT_JAX else matrix.astype(jnp.float32)


@functools.partial(jax.jit, static_argnums=0)
def _round(arithmetic: Arithmetic, kernel: jax.Array) -> jax.Array:
    return number(arithmetic.operand(kernel))


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _dense(arithmetic: Arithmetic, turned: bool, left: jax.Array, right: jax.Array) -> jax.Array:
    return arithmetic.product(left, right, turned=turned)


def _dense_backward(arithmetic: Arithmetic, turned: bool, saved: tuple, change: jax.Array) -> tuple:
    left, right = saved
    by_right = arithmetic.product(*((change.T, left) if turned else (left.T, change)))
    return arithmetic.product(change, right, turned=not turned), by_right


_dense.defvjp(lambda *arguments: (_dense(*arguments), arguments[2:]), _dense_backward)


@functools.cache
def _cpu_multiplies_bfloat16() -> bool:
    flags = Path("/proc/cpuinfo")
    return _RECENT_JAX and flags.exists() and "avx512_bf16" in flags.read_text()
