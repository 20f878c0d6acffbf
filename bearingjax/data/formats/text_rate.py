"""The sampling rate that the lines above a text table state."""

import decimal
import re
from collections.abc import Sequence

from bearingjax.data.clocks import interval_rate

RATE_LINE = re.compile(
    r"\W*(?:sampl(?:e|ing)[ _]?(?:rate|freq(?:uency)?)|fs|rate_hz)[ _]*[(\[]?(k?hz)?[)\]]?"
    r"[\s:=,;|\"]+(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)[\s,;|\"]*(k?hz|k?sa?/s)?[\s,;|\"]*",
    re.I,
)
_INTERVAL = re.compile(
    r"(?:^\W*|,\s*)(?:delta_?x|dt|tinc|sampl(?:e|ing)[ _]?(?:interval|period))[\s:=,;|\"]+"
    r"(\d[.,]\d+(?:e[-+]?\d+)?)\s*s?\s*(?:[\t,;|\"]|$)(?!\W*[mµμun]s)",
    re.I,
)


def stated_rate(lines: Sequence[str]) -> float | None:
    for line in lines:
        # 25,600 could be 25600 or 25.6; such a line states nothing that can be relied on.
        if match := RATE_LINE.fullmatch(line):
            kilo = (match[3] or match[1] or "").lower().startswith("k")
            if kilo or not re.fullmatch(r"\d{1,3}[.,]\d{3}", match[2]):
                return float(match[2].replace(",", ".")) * (1000 if kilo else 1) or None
    for match in filter(None, map(_INTERVAL.search, lines)):
        step = decimal.Decimal(match[1].replace(",", "."))
        digits = int("".join(map(str, step.as_tuple().digits)))
        return interval_rate(float(step), 0.5 / max(digits, 1))
    return None
