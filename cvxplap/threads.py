"""How many cores a call may use, and how work is shared among them.

Work is cut into pieces by its size alone, and results are combined in order, so any number of threads gives the
same bits.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, TypeVar

import numba

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
Pieces = Sequence[tuple[int, int]]
"""Stretches of an array, each from a first place to a last one that is left out."""

LEAST_PIECE = 2**16  # edges: with fewer, waking a thread takes longer than the work
_MOST_PIECES = 16
_sharing = threading.Lock()


def available_cores() -> int:
    """Return 1 where the cores are already shared out, as in a thread, else this process's share."""
    if _sharing.locked() or threading.current_thread() is not threading.main_thread():
        return 1
    cores = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    limit = os.environ.get("OMP_NUM_THREADS", "")  # joblib and Dask set it in their workers
    return max(1, min(cores, int(limit))) if limit.isdigit() else cores


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, so each process has its own pool."""
    return ThreadPoolExecutor(os.cpu_count(), "cvxplap")


def parallel_map(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """Apply `function` to each item, on the available cores, keeping the order."""
    items = list(items)
    if len(items) <= 1 or (cores := min(available_cores(), len(items))) == 1:
        return list(map(function, items))
    waiting, results = iter(range(len(items))), {}

    def work() -> None:
        try:
            for place in waiting:
                results[place] = function(items[place])
        finally:  # after an error or Ctrl-C, the others find nothing left
            deque(waiting, maxlen=0)

    with _sharing:
        # The context holds NumPy's error state.
        helpers = [_helpers(os.getpid()).submit(copy_context().run, work) for _ in range(cores - 1)]
        try:
            work()
        finally:
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
    return [results[place] for place in range(len(items))]


@lru_cache
def even_pieces(count: int, most: int = _MOST_PIECES) -> Pieces:
    """Cut `count` places into 1, 2, 4... pieces that are each worth a thread."""
    number = min(2 ** (max(count // LEAST_PIECE, 1).bit_length() - 1), most)
    return tuple(pairwise(count * piece // number for piece in range(number + 1)))


def in_pieces(loop: Callable[..., _Result], pieces: Pieces, *arguments: Any) -> list[_Result]:
    """Return loop(first, last, *arguments) for each piece."""
    if len(pieces) == 1:
        return [loop(*pieces[0], *arguments)]
    return parallel_map(lambda piece: loop(*piece, *arguments), pieces)
