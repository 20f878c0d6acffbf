"""Dividing work among a CPU's cores."""

import collections
import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import joblib

_MOST_LANES = 4  # Each lane holds a program's work space.


def piece_size(count: int, each_core: float) -> int:
    """The largest divisor of `count` that gives no core more than its share."""
    most = max(int(each_core * joblib.cpu_count()), 1)
    return max(size for size in range(1, most + 1) if count % size == 0)


def lanes() -> int:
    """How many programs to run at once. Those that span devices must keep their order."""
    alone = jax.default_backend() == "cpu" and jax.device_count() == 1
    return min(joblib.cpu_count(), _MOST_LANES) if alone else 1


def side_by_side(program: Callable[[Any], Any], items: Iterable[Any], count: int) -> Iterator[Any]:
    """`map(program, items)` for `count` items, finished and in order, a few ahead of the caller.

    A CPU is faster with a program to each core than with every operation divided among the
    cores, which then wait for each other and trade their data.
    """
    width = lanes() if count > 1 else 1
    waits: collections.deque[Callable[[], Any]] = collections.deque()
    with ThreadPoolExecutor(width) as pool:
        for item in items:
            if width == 1:
                waits.append(functools.partial(jax.block_until_ready, program(item)))
            else:
                waits.append(pool.submit(lambda x: jax.block_until_ready(program(x)), item).result)
            if len(waits) > width:
                yield waits.popleft()()
        while waits:
            yield waits.popleft()()
