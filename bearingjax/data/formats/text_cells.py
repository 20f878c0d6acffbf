"""Text tables with ragged rows, padding, time stamps or odd cells, taken apart cell by cell."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bearingjax.data.formats.text_layout import MISSING, WHITESPACE, Layout
from bearingjax.errors import InputError

_FLOAT = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)$"
_MAX_FOOTER_LINES = 10


def read_irregular(
    path: Path, encoding: str, layout: Layout, notes: list[str]
) -> dict[int, np.ndarray]:
    """The numeric and time-stamp columns by position. Adds what it skipped to `notes`."""
    lines = pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(column_names=["line"], encoding=encoding.replace("utf_8", "utf8")),
        pyarrow.csv.ParseOptions(delimiter="\x1f", quote_char=False, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(column_types={"line": pa.large_string()}),
    )["line"][layout.first_row :]
    # In a lone column, a pair of quotes is how a missing value is told from an empty row.
    content = r'[^\s,;|"\x1a]' + '|^""$' * (len(layout.kinds) == 1)
    filled = pc.match_substring_regex(lines, content).to_numpy()
    numbers = np.flatnonzero(filled) + layout.first_row + 1
    lines = lines.filter(filled)
    count = _without_footer(lines, layout)
    if count < len(lines):
        notes.append(f"the text from line {numbers[count]} on was skipped as a footer")
    rows = _split(lines[:count], layout)
    _check_extra_cells(rows, layout, numbers)
    columns = {}
    for index, kind in enumerate(layout.kinds):
        cells = _cells(rows, index)
        if unit := layout.suffixes.get(index):
            cells = pc.replace_substring_regex(cells, rf"(\d) ?{re.escape(unit)}$", r"\1")
        if kind == "s":
            columns[index] = _seconds(cells, numbers)
        elif kind == "n" or (kind == "_" and _has_numbers(cells)):
            columns[index] = _numbers(cells, layout, numbers)
    if count > 1 and pc.list_value_length(rows[-1:])[0].as_py() < len(layout.kinds):
        notes.append(f"the last row, line {numbers[count - 1]}, is cut short and was skipped")
        columns = {index: values[:-1] for index, values in columns.items()}
    return columns


def _has_numbers(cells: pa.ChunkedArray) -> bool:
    return bool(pc.mean(pc.match_substring_regex(cells, r"^[-+]?\d")).as_py() > 0.01)


def _without_footer(lines: pa.ChunkedArray, layout: Layout) -> int:
    count = len(lines)
    if layout.kinds[0] != "t":
        for line in reversed(lines[-_MAX_FOOTER_LINES:].to_pylist()):
            if not re.match(r'(?i)[\s"]*(?!nan\b|inf\b)([^\W\d]|[#*%\[]|[-=]{3})', line):
                break
            count -= 1
    return count


def _split(lines: pa.ChunkedArray, layout: Layout) -> pa.ChunkedArray:
    if layout.delimiter == WHITESPACE:
        return pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines))
    if not pc.any(pc.match_substring(lines, '"')).as_py():
        return pc.split_pattern(lines, layout.delimiter)
    mark = re.escape(layout.delimiter)
    marked = pc.replace_substring_regex(lines, rf'( *"[^"]*" *|[^{mark}"]*)({mark}|$)', "\\1\x1f")
    return pc.split_pattern(pc.utf8_rtrim(marked, "\x1f"), "\x1f")


def _cells(rows: pa.ChunkedArray, index: int) -> pa.ChunkedArray:
    padded = pc.list_slice(rows, index, index + 1, return_fixed_size_list=True)
    return pc.utf8_trim(pc.list_flatten(padded).fill_null(""), ' \t"\xa0')


def _check_extra_cells(rows: pa.ChunkedArray, layout: Layout, numbers: np.ndarray) -> None:
    """Loggers append settings to the first row and comments to any; more numbers are suspect."""
    width = len(layout.kinds)
    extra = pc.match_substring_regex(_cells(rows, width), r"^[-+]?[.,]?\d[\d.,eE+-]*$").to_numpy()
    if extra[1:].any():
        raise InputError(
            f"line {numbers[1 + np.argmax(extra[1:])]} has more numbers than the {width} of most "
            "rows. Mend that line, or check that the separator is not also the decimal mark."
        )


def _numbers(cells: pa.ChunkedArray, layout: Layout, numbers: np.ndarray) -> np.ndarray:
    plain = pc.replace_substring(cells, ",", ".") if layout.decimal == "," else cells
    if layout.decimal == "." or not pc.any(pc.match_substring(cells, ".")).as_py():
        try:
            return np.asarray(pc.cast(plain, pa.float64()).to_numpy())
        except pa.ArrowInvalid:
            pass
    group = r"[,'’ \x{a0}\x{202f}]" if layout.decimal == "." else r"[.'’ \x{a0}\x{202f}]"
    plain = pc.replace_substring(cells, "−", "-")
    grouped = pc.match_substring_regex(plain, rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+(\D|$)")
    plain = pc.if_else(grouped, pc.replace_substring_regex(plain, group, ""), plain)
    stray = pc.match_substring_regex(plain, group).to_numpy()
    plain = pc.replace_substring(plain, ",", ".")
    plain = pc.if_else(pc.is_in(pc.utf8_lower(plain), pa.array(MISSING)), "nan", plain)
    if (bad := stray | ~pc.match_substring_regex(plain, _FLOAT).to_numpy()).any():
        at = int(np.argmax(bad))
        raise InputError(
            f"line {numbers[at]} has {cells[at].as_py()[:40]!r} where a number belongs. "
            "Mend or remove that line; a file holds one table."
        )
    return np.asarray(pc.cast(plain, pa.float64()).to_numpy())


def _seconds(cells: pa.ChunkedArray, numbers: np.ndarray) -> np.ndarray:
    """Seconds since the first stamp. Only the time of day is read, so date order cannot matter."""
    parts = pc.extract_regex(cells, r"(?P<h>\d\d?):(?P<m>\d\d):(?P<s>\d\d(?:[.,]\d+)?)")
    if parts.null_count:
        at = int(np.argmax(parts.is_null().to_numpy()))
        raise InputError(
            f"line {numbers[at]} has {cells[at].as_py()[:40]!r} where a time belongs. "
            "Mend or remove that line; a file holds one table."
        )
    hours, minutes, seconds = (
        pc.cast(pc.replace_substring(pc.struct_field(parts, key), ",", "."), pa.float64())
        for key in "hms"
    )
    total = hours.to_numpy() * 3600 + minutes.to_numpy() * 60 + seconds.to_numpy()
    return np.asarray(np.unwrap(total - total[0], period=43_200))
