"""What the commands that take many files share."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bearingjax.errors import InputError


def emit(result: Mapping[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False), flush=True)


def complain(file: str, error: InputError, *, as_json: bool) -> None:
    """Reports a file that could not be used, so that the batch can go on."""
    print(f"error: {error}", file=sys.stderr)
    if as_json:
        emit({"file": file, "error": str(error)})


def output_path(name: str, suffix: str, *others: str) -> Path:
    """Checked before the work starts. The suffix keeps a slip from overwriting a recording."""
    path = Path(name)
    if path.suffix.lower() not in (suffix, *others) or path.is_dir():
        raise InputError(f"{name} is not the name of a {suffix} file. End it with {suffix}.")
    return path
