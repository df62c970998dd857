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

from cvxplap.arrays import Floats, as_count, as_number
from cvxplap.models import GraphModel
from cvxplap.solvers import baselines as iterations
from cvxplap.solvers.baselines import Network

__all__ = ["coordinate_descent", "irls", "primal_dual"]

Callback = Callable[[Floats], Any]


def coordinate_descent(
    model: GraphModel,
    *,
    tol: float = 1e-9,
    max_iter: int = 10_000,
    start: ArrayLike | None = None,
    callback: Callback | None = None,
) -> Floats:
    """Minimize over one value at a time, as the paper did. An iteration is a sweep. For p > 1."""
    if getattr(model, "p", None) == 1:
        raise ValueError("Coordinate descent stalls at p = 1, away from any minimizer. Use primal_dual.")
    return _run(iterations.coordinate_descent, model, tol, max_iter, start, callback)


def irls(
    model: GraphModel,
    *,
    tol: float = 1e-9,
    max_iter: int = 500,
    start: ArrayLike | None = None,
    callback: Callback | None = None,
) -> Floats:
    """Iteratively reweighted least squares, with a line search. An iteration is one linear solve."""
    return _run(iterations.irls, model, tol, max_iter, start, callback)


def primal_dual(
    model: GraphModel,
    *,
    tol: float = 1e-11,
    max_iter: int = 20_000,
    start: ArrayLike | None = None,
    callback: Callback | None = None,
) -> Floats:
    """The first-order method of Chambolle and Pock. An iteration is one pass over the edges."""
    return _run(iterations.primal_dual, model, tol, max_iter, start, callback)


def _run(
    method: Callable[[Network, Floats], Iterator[Floats]],
    model: GraphModel,
    tol: float,
    max_iter: int,
    start: ArrayLike | None,
    callback: Callback | None,
) -> Floats:
    name = method.__name__
    if not isinstance(model, GraphModel):
        raise TypeError(f"{name} takes a model on a graph, not {type(model).__name__}.")
    if model.p == math.inf:
        raise ValueError(f"{name} needs a finite p. For p = inf, use cvxplap.solve.")
    tol, max_iter, program = as_number(tol, "tol", least=0), as_count(max_iter, "max_iter"), model.program
    low, high = program.bounds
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
    warnings.warn(message, RuntimeWarning, stacklevel=3)
    return restored(last)
