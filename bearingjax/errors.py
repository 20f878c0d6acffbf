"""The errors that a user can mend. The command line prints them without a traceback."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """A file, option or config cannot be used. The message names the cause and the remedy."""


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Imports an optional dependency, or says which extra holds it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the package {module}, which is in the extra '{extra}'. "
            f'Install it from the project\'s folder with: pip install ".[{extra}]"'
        ) from error
