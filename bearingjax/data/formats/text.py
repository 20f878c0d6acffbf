"""CSV, TSV and logger text, parsed by pyarrow."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bearingjax.data.channels import MAX_CHANNELS, Channel, Contents, check_size
from bearingjax.data.formats.text_layout import WHITESPACE, Layout, decode, find_layout
from bearingjax.errors import InputError

_HEAD_BYTES = 1 << 17


def read_text(path: Path) -> Contents:
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    text, encoding = decode(head)
    lines = re.split(r"\r\n|\r|\n", text)
    if len(head) == _HEAD_BYTES:
        lines.pop()
    if len(head) == _HEAD_BYTES and len(lines) < 8:
        raise InputError("its lines are too long to be rows. Save a column a channel, not a row.")
    layout = find_layout(lines)
    if len(layout.kinds) > MAX_CHANNELS:
        raise InputError(f"it has over {MAX_CHANNELS} columns. Save a column a channel, not a row.")
    check_size(path.stat().st_size * len(lines) // len(head) * len(layout.kinds))
    contents = Contents(path.name, [])
    columns = _read_regular(path, encoding, layout, lines[layout.first_row])
    if columns is None:
        from bearingjax.data.formats.text_cells import read_irregular

        columns = read_irregular(path, encoding, layout, contents.notes)
    for index, values in columns.items():
        stamped = layout.kinds[index] == "s"
        contents.channels.append(
            Channel(
                layout.names[index],
                values,
                unit="s" if stamped else layout.units[index],
                rate_hz=layout.rate_hz,
                role="time" if stamped else "sensor",
            )
        )
    return contents


def _read_regular(
    path: Path, encoding: str, layout: Layout, first_line: str
) -> dict[int, np.ndarray] | None:
    """One pass of pyarrow's parser; None unless every row is complete and plainly numeric."""
    width = first_line.count(layout.delimiter) + 1
    padded = layout.delimiter == WHITESPACE and width != len(layout.kinds)
    if "s" in layout.kinds or padded or width < len(layout.kinds):
        return None
    names = [str(index) for index in range(width)]
    numeric = [index for index, kind in enumerate(layout.kinds) if kind == "n"]
    spare = [name for name in names if (layout.kinds + "_" * width)[int(name)] == "_"]
    types = {names[index]: pa.float64() for index in numeric} | dict.fromkeys(spare, pa.null())
    try:
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=layout.first_row,
                encoding=encoding.replace("utf_8", "utf8"),
            ),
            pyarrow.csv.ParseOptions(delimiter=layout.delimiter),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                decimal_point=layout.decimal,
                null_values=[""],
            ),
        )
    except pa.ArrowInvalid:
        return None
    if any(table[names[index]].null_count for index in numeric):
        return None
    # Not to_numpy, which imports pandas where that is installed, and so doubles the start-up time.
    return {
        index: np.concatenate([np.from_dlpack(chunk) for chunk in table[names[index]].chunks])
        for index in numeric
    }
