"""`solve`: check the arguments, and choose the route for the model."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from cvxplap.arrays import as_count, as_number
from cvxplap.models import Model
from cvxplap.solving.attempts import DEFAULT_GAP, by_cones, by_newton
from cvxplap.solving.checking import as_model
from cvxplap.solving.history import History
from cvxplap.solving.solution import Solution

TOLERANCES = {"newton": DEFAULT_GAP, "clarabel": DEFAULT_GAP, "scs": 1e-4}


def solve(
    model: Model,
    solver: str = "newton",
    *,
    tol: float | None = None,
    start: ArrayLike | None = None,
    max_iter: int | None = None,
    constraints: Callable[[Any], Any] | None = None,
    polish: bool = True,
) -> Solution:
    """Return the minimizer of `model`, with a duality gap that is proved from the answer itself.

    Parameters
    ----------
    model : Constrained, Penalized, Improved or Continuum
    solver : "newton", "clarabel" or "scs"
        The fast solver, or the CVXPY program on a conic one. Newton hands p = 1 to Clarabel.
    tol : float, optional
        The largest relative gap: by default 1e-8, and 1e-4 for SCS. A gap says little about the values,
        so Newton also goes on until they are settled to about √tol / 10 of the label range.
    start : (n,) array-like or Solution, optional
        A guess, such as the solution of a similar model. It is of no use for p = inf or with `constraints`.
    max_iter : int, optional
        A limit on Newton's steps (by default 500), or on the iterations of each conic attempt.
    constraints : function, optional
        Maps the CVXPY expression f to a list of further convex constraints.
    polish : bool
        Whether Newton finishes a conic solver's answer, whose values can be far off at large p.

    Raises
    ------
    ConvergenceError
        If the tolerance is missed. It carries the best solution found.
    """
    model, solver = as_model(model), as_solver(solver)
    tol = TOLERANCES[solver] if tol is None else as_number(tol, "tol", above=0)
    max_iter = None if max_iter is None else as_count(max_iter, "max_iter")
    guess = None if start is None else model.program.anchored(model.read_values(start, "start"))
    with History() as history:
        if constraints is not None:
            from cvxplap.solving.side_constraints import solve_constrained

            solution = solve_constrained(model, constraints, solver=solver, tol=tol, max_iter=max_iter)
        elif model.p == math.inf:
            from cvxplap.solving.lipschitz import solve_lipschitz

            solution = solve_lipschitz(model, solver=solver, tol=tol)
        elif solver == "newton" and model.p > 1:
            solution = by_newton(model, tol, guess, max_iter, history)
        else:
            solution = by_cones(
                model, "scs" if solver == "scs" else "clarabel", tol, guess, max_iter, polish, history
            )
    return replace(solution, seconds=history.seconds, history=tuple(history.steps) or solution.history)


def as_solver(solver: Any) -> str:
    """Return the name of a known solver, in lower case."""
    if not isinstance(solver, str) or solver.lower() not in TOLERANCES:
        raise ValueError(f"Unknown solver {solver!r}: choose from {list(TOLERANCES)}.")
    return solver.lower()
