"""Optional dependencies, imported with a message that names the extra to install."""

from importlib import import_module
from types import ModuleType


def require(module: str, *, extra: str) -> ModuleType:
    """Import `module`, which the optional feature `extra` provides."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This feature needs {module}, from the extra '{extra}'. "
            f'In a clone of cvxplap, run: pip install ".[{extra}]"'
        ) from error
