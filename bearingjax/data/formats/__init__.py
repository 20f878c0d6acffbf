"""The one reader behind every command and the manifest."""

import importlib
import os
from pathlib import Path

from bearingjax.data.channels import Contents
from bearingjax.data.roles import assign_roles
from bearingjax.errors import InputError

# Module and function, imported on use so that one format never pays for another's library.
_READERS = {
    ".mat": ("matlab", "read_mat"),
    ".npy": ("arrays", "read_npy"),
    ".npz": ("arrays", "read_npz"),
    ".parquet": ("arrays", "read_parquet"),
    ".pq": ("arrays", "read_parquet"),
    ".wav": ("instruments", "read_wav"),
    ".tdms": ("instruments", "read_tdms"),
    ".uff": ("instruments", "read_uff"),
    ".uff58": ("instruments", "read_uff"),
    ".unv": ("instruments", "read_uff"),
}


def read(file: str | os.PathLike[str]) -> Contents:
    """Reads a recording in any supported format. A file with an unknown extension is text."""
    path = Path(file)
    if not path.is_file():
        cause = "is a folder, not a file" if path.is_dir() else "does not exist"
        raise InputError(f"{file} {cause}. Check the path.")
    if path.stat().st_size == 0:
        raise InputError(f"{file} is empty. Copy or export it again.")
    module, function = _READERS.get(path.suffix.lower(), ("text", "read_text"))
    reader = getattr(importlib.import_module(f"{__name__}.{module}"), function)
    try:
        contents: Contents = reader(path)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    except Exception as error:  # The libraries raise every kind of error on a damaged file.
        raise InputError(
            f"{file} cannot be read ({type(error).__name__}: {error}). It is damaged, cut short "
            "or not in the format that its extension says. Copy or export it again."
        ) from error
    if not contents.channels:
        raise InputError(f"{file} holds no real-valued vector or table. Export the waveform.")
    contents.file = str(file)
    return assign_roles(contents)
