"""Data parallelism: parameters are replicated over all devices and batches are divided."""

import functools
import math
import os
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec


@functools.cache
def mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), ("batch",), axis_types=(AxisType.Auto,))


def accelerated() -> bool:
    return jax.default_backend() != "cpu"


def described() -> str:
    return f"{jax.device_count()} × {jax.devices()[0].device_kind}"


def whole_batch(batch_size: int) -> int:
    """`batch_size` rounded up to divide among the devices; the extra rows get no weight."""
    return math.ceil(batch_size / jax.device_count()) * jax.device_count()


def replicate(tree: Any) -> Any:
    """Puts a tree, which every host holds alike, on every device."""
    everywhere = NamedSharding(mesh(), PartitionSpec())
    if jax.process_count() == 1:
        return jax.device_put(tree, everywhere)

    def share(leaf: Any) -> jax.Array:
        if isinstance(leaf, jax.Array) and not leaf.is_fully_addressable:
            return leaf
        return jax.make_array_from_process_local_data(everywhere, np.asarray(leaf))

    return jax.tree.map(share, tree)


def constrain(tree: Any, *axes: str) -> Any:
    """Inside jit: divides the leading axis with "batch", or replicates with no axes."""
    if jax.device_count() == 1:
        return tree
    return jax.lax.with_sharding_constraint(tree, NamedSharding(mesh(), PartitionSpec(*axes)))


def spare_bytes() -> int:
    """What one resident table may take: half of a device's memory, and 2 GB on a CPU."""
    statistics = jax.local_devices()[0].memory_stats()
    usual = statistics.get("bytes_limit", 0) // 2 if statistics else 2 << 30
    return int(os.environ.get("BEARINGJAX_RESIDENT_BYTES", usual))


def join_hosts(coordinator: str, processes: int, process: int) -> None:
    """Joins a run over several hosts. "auto" lets JAX read the cluster's own settings."""
    if jax.distributed.is_initialized():
        return
    if coordinator == "auto":
        jax.distributed.initialize()
    else:
        jax.distributed.initialize(
            coordinator,
            processes,
            process,
            cluster_detection_method="deactivate",
            coordinator_bind_address=coordinator,
        )
