"""The one way in which this package compiles a loop."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def compiled(function: Callable[..., Any], *, fastmath: bool | set[str] = False) -> Callable[..., Any]:
    """Compile on first use, free of the GIL, with IEEE arithmetic in the order written."""
    kernel = numba.njit(function, nogil=True, error_model="numpy", fastmath=fastmath)
    with suppress(RuntimeError):  # no folder is writable: compile in every process
        kernel.enable_caching()
    return kernel


def vectorized(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with the freedom to reorder sums. Never for code that accounts for rounding."""
    return compiled(function, fastmath={"reassoc", "contract", "nsz"})
