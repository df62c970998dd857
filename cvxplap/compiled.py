"""The one way in which this package compiles a loop."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic


def compiled(function: Callable[..., Any], *, fastmath: bool | set[str] = False) -> Callable[..., Any]:
    """Compile on first use, free of the GIL, with IEEE arithmetic in the order written."""
    kernel = numba.njit(function, nogil=True, error_model="numpy", fastmath=fastmath)
    with suppress(RuntimeError):  # no folder is writable: compile in every process
        kernel.enable_caching()
    return kernel


def vectorized(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with the freedom to reorder sums. Never for code that accounts for rounding."""
    return compiled(function, fastmath={"reassoc", "contract", "nsz"})


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data

    return numba.void(array, numba.int64), generate


prefetch: Any = intrinsic(_prefetch)
"""In a compiled loop, start to fetch `array.flat[index]` into the cache. Any index is harmless."""
