"""MAT files: version 5 through SciPy, version 7.3 through h5py."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from bearingjax.data.channels import Channel, Contents, check_size, columns_of
from bearingjax.errors import require

_PADERBORN_RATES_HZ = {"HostService": 64_000.0, "Mech_4kHz": 4_000.0, "Temp_1Hz": 1.0}
_NUMERIC = {b"double", b"single"} | {
    f"{sign}int{bits}".encode() for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def read_mat(path: Path) -> Contents:
    with path.open("rb") as stream:
        if scipy.io.matlab.matfile_version(stream)[0] == 2:
            return Contents(path.name, _read_hdf5(path))
        listed = scipy.io.whosmat(stream)
        check_size(sum(math.prod(shape) for _, shape, kind in listed if kind != "sparse"))
        variables = scipy.io.loadmat(stream, simplify_cells=True)
    return Contents(path.name, list(_walk("", variables)))


def _walk(name: str, value: Any) -> Iterator[Channel]:
    if isinstance(value, dict) and {"X", "Y", "Info"} <= set(value):
        # A dSPACE capture, as Paderborn's: Y lists named signals, and X only their time axes.
        for each in value["Y"] if isinstance(value["Y"], list) else [value["Y"]]:
            rate_hz = _PADERBORN_RATES_HZ.get(str(each.get("Raster")))
            yield Channel(each["Name"], np.ravel(each["Data"]), each["Name"], rate_hz=rate_hz)
    elif isinstance(value, dict):
        for key, member in value.items():
            if not key.startswith("__"):
                yield from _walk(f"{name}.{key}" if name else key, member)
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        for index, member in enumerate(value):
            yield from _walk(f"{name}[{index}]", member)
    elif isinstance(value, np.ndarray | int | float):
        yield from columns_of(name, np.asarray(value))


def _read_hdf5(path: Path) -> list[Channel]:
    h5py = require("h5py", extra="formats", purpose="reading MAT 7.3")
    arrays: dict[str, Any] = {}

    def note(name: str, node: Any) -> None:
        if not isinstance(node, h5py.Dataset) or name.startswith("#"):
            return
        # External and virtual data sets would read other files on the user's disk.
        own = not node.external and not node.is_virtual
        kind = node.attrs.get("MATLAB_class", b"double")
        skipped = "MATLAB_empty" in node.attrs or "MATLAB_sparse" in node.parent.attrs
        if own and not skipped and (kind.encode() if isinstance(kind, str) else kind) in _NUMERIC:
            arrays[name.replace("/", ".")] = node

    with h5py.File(path, "r") as store:
        store.visititems(note)
        check_size(sum(math.prod(node.shape) for node in arrays.values()))
        return [
            channel
            for name, node in arrays.items()
            for channel in columns_of(name, np.asarray(node[()]).T)
        ]
