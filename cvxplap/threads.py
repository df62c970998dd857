"""How many cores a call may use, and a map over them."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def available_cores() -> int:
    """Return 1 inside a thread, whose owner already shares out the cores, else this process's share."""
    if threading.current_thread() is not threading.main_thread():
        return 1
    cores = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    limit = os.environ.get("OMP_NUM_THREADS", "")  # joblib and Dask set it in their workers
    return max(1, min(cores, int(limit))) if limit.isdigit() else cores


def parallel_map(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """Apply `function` to each item, on the available cores, keeping the order."""
    items = list(items)
    if (count := min(available_cores(), len(items))) <= 1:
        return list(map(function, items))
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, items))
