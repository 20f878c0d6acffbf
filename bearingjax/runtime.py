"""Process-wide set-up that the entry points share: caches, the allocator and logging."""

import ctypes
import functools
import logging
import os
import platform
from pathlib import Path

import platformdirs

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def cache_folder(name: str) -> Path:
    """A per-user folder. Compiled programs are run as they are found, so it is never shared."""
    root = os.environ.get("BEARINGJAX_CACHE") or platformdirs.user_cache_dir("bearingjax")
    folder = Path(root) / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def reuse_freed_memory() -> None:
    """Keeps glibc from handing large buffers back to the kernel after every step.

    XLA allocates its work space afresh at each call, and on a CPU faulting those pages in again
    takes a third of a step. This works best before any threads exist.
    """
    if platform.libc_ver()[0] == "glibc" and not os.environ.get("BEARINGJAX_KEEP_MALLOC"):
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, -1)


@functools.cache
def prepare() -> None:
    """Tunes the allocator, and lets later processes skip compilation."""
    reuse_freed_memory()
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("compiled")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.02)
        compilation_cache.reset_cache()


def show_progress() -> None:
    """Sends the package's messages to standard error, unless logging is set up for them."""
    logger = logging.getLogger("bearingjax")
    if not logger.handlers and logger.level == logging.NOTSET:
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
        logger.propagate = False
