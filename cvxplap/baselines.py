"""Classical iterative solvers to validate and compare. Unlike `solve`, they certify nothing.

Each takes a graph model and returns its values, so `validate(irls)` and `compare(model, [irls])` work.

Options
-------
tol : float
    Stop once no value has moved by more than this share of the label range, in three iterations running.
    That bounds no error: a slow method moves little while it is still far away.
max_iter : int
    Stop after so many iterations, with a RuntimeWarning.
start : array, optional
    By default, the middle of the label range.
callback : callable, optional
    Called with the values after each iteration.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from cvxplap.arrays import Floats, as_count, as_number, tolerates_underflow
from cvxplap.models import GraphModel
from cvxplap.solvers import baselines as iterations
from cvxplap.solvers.baselines import Network

__all__ = ["coordinate_descent", "irls", "primal_dual"]

Callback = Callable[[Floats], Any]
Method = Callable[[Network, Floats], Iterator[Floats]]


def _as_solver(method: Method, default_tol: float, default_max_iter: int) -> Callable[..., Floats]:
    """Give an iteration the protocol of a solver, under its own name."""

    def solver(
        model: GraphModel,
        *,
        tol: float = default_tol,
        max_iter: int = default_max_iter,
        start: ArrayLike | None = None,
        callback: Callback | None = None,
    ) -> Floats:
        _check_reach(method, model)
        return _run(method, model, tol, max_iter, start, callback)

    solver.__name__ = solver.__qualname__ = method.__name__
    solver.__doc__ = f"{method.__doc__}\n\nThe options are described in `cvxplap.baselines`."
    return solver


coordinate_descent = _as_solver(iterations.coordinate_descent, 1e-9, 10_000)
irls = _as_solver(iterations.irls, 1e-9, 500)
primal_dual = _as_solver(iterations.primal_dual, 1e-11, 20_000)


def _check_reach(method: Method, model: Any) -> None:
    if not isinstance(model, GraphModel):
        raise TypeError(f"{method.__name__} takes a model on a graph, not {type(model).__name__}.")
    if model.p == math.inf:
        raise ValueError(f"{method.__name__} needs a finite p. For p = inf, use cvxplap.solve.")
    if not all(term.is_plain for term in model.program.terms):
        raise ValueError(f"{method.__name__} takes no source and no bounds. Use cvxplap.solve.")
    if model.p == 1 and method is iterations.coordinate_descent:
        raise ValueError("Coordinate descent stalls at p = 1, away from any minimizer. Use primal_dual.")


@tolerates_underflow
def _run(
    method: Method,
    model: GraphModel,
    tol: float,
    max_iter: int,
    start: ArrayLike | None,
    callback: Callback | None,
) -> Floats:
    name = method.__name__
    tol, max_iter, program = as_number(tol, "tol", least=0), as_count(max_iter, "max_iter"), model.program
    low, high = program.enclosure.levels
    first = (low + high) / 2 if start is None else program.anchored(model.read_values(start, "start"))

    def restored(u: Floats | float) -> Floats:
        return np.where(program.free, low + (high - low) * u, program.known)[: program.size]

    if low == high or not program.free.any():
        return restored(0)
    last, calm = (np.where(program.free, first, program.known) - low) / (high - low), 0
    iterates = method(Network.of(program), last.copy())
    for _ in tqdm(range(max_iter), name, delay=2, leave=False):
        u = next(iterates)
        change, last = np.abs(u - last).max(), u.copy()
        if callback is not None:
            callback(restored(u))
        if (calm := calm + 1 if change <= tol else 0) == 3:
            return restored(u)
    message = (
        f"{name} stopped at max_iter={max_iter}, with values still moving by {change:.1e} of the label range."
    )
    warnings.warn(message, RuntimeWarning, stacklevel=4)
    return restored(last)
