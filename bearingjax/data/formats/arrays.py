"""NumPy and Parquet files."""

import math
import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from bearingjax.data.channels import Channel, Contents, check_size, columns_of
from bearingjax.errors import InputError


def read_npy(path: Path) -> Contents:
    with path.open("rb") as stream:
        return Contents(path.name, _read_array("", stream, path.stat().st_size))


def read_npz(path: Path) -> Contents:
    channels: list[Channel] = []
    with zipfile.ZipFile(path) as archive:
        check_size(sum(member.file_size for member in archive.infolist()) // 8)
        for member in archive.infolist():
            with archive.open(member) as stream:
                name = member.filename.removesuffix(".npy")
                channels += _read_array(name, stream, member.file_size)
    return Contents(path.name, channels)


def _read_array(name: str, stream: IO[bytes], stored_bytes: int) -> list[Channel]:
    npy = np.lib.format
    first = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(stream)
    if dtype.hasobject:
        raise InputError("it holds pickled objects, which are never loaded. Save plain arrays.")
    check_size(math.prod(shape))
    if math.prod(shape) * dtype.itemsize > stored_bytes:
        raise InputError(f"it claims shape {shape} but is cut short. Copy it again.")
    stream.seek(0)
    array = npy.read_array(stream, allow_pickle=False)
    if not dtype.names:
        return columns_of(name, array)
    fields = [channel for field in dtype.names for channel in columns_of(field, array[field])]
    return [Channel(field.name, field.values, array=name) for field in fields]


def read_parquet(path: Path) -> Contents:
    import pyarrow as pa
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as parquet:
        check_size(parquet.metadata.num_rows * parquet.metadata.num_columns)
        table = parquet.read()
    channels = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if not len(column):
            continue
        if pa.types.is_timestamp(column.type) or pa.types.is_duration(column.type):
            ticks = column.cast(pa.int64()).to_numpy()
            channels.append(Channel(name, ticks - ticks[0], unit=column.type.unit, role="time"))
        elif pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            role = "index" if name.startswith("__index_level") else "sensor"
            channels.append(Channel(name, column.to_numpy(), role=role))  # type: ignore[arg-type]
    return Contents(path.name, channels)
