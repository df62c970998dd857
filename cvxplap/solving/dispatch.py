"""`solve`: choose a solver, and ask it for iterates until one passes the check."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from cvxplap.arrays import Floats, as_count, as_number
from cvxplap.models import Model
from cvxplap.program.rigid import log_contrast
from cvxplap.solvers.newton import newton_iterates
from cvxplap.solving.checking import as_model, check
from cvxplap.solving.history import History
from cvxplap.solving.solution import ConvergenceError, Solution

TOLERANCES = {"newton": 1e-8, "clarabel": 1e-8, "scs": 1e-4}
_WORTH_POLISHING = 1e-5  # with a larger gap than this, a conic solver has stalled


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
        A guess, such as the solution of a similar model.
    max_iter : int, optional
        A limit on Newton's steps (by default 300), or on the iterations of each conic attempt.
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
            solution = _by_newton(model, tol, guess, max_iter, history)
        else:
            solution = _by_cones(
                model, "scs" if solver == "scs" else "clarabel", tol, guess, max_iter, polish, history
            )
    return replace(solution, seconds=history.seconds, history=tuple(history.steps) or solution.history)


def as_solver(solver: Any) -> str:
    """Return the name of a known solver, in lower case."""
    if not isinstance(solver, str) or solver.lower() not in TOLERANCES:
        raise ValueError(f"Unknown solver {solver!r}: choose from {list(TOLERANCES)}.")
    return solver.lower()


def _by_newton(
    model: Model, tol: float, start: Floats | None, max_iter: int | None, history: History
) -> Solution:
    targets = {"gap": tol, "accuracy": math.sqrt(tol) / 10}
    best = settled = None
    # Neither the gap nor Newton's step sees a part that is held this weakly, so there the values are proved too.
    pointwise = log_contrast(model.program) > math.log(1e16) and all(
        term.width == 1 for term in model.program.terms
    )
    low, high = model.program.bounds
    for iterate in newton_iterates(
        model.program, start=start, max_iter=max_iter or 300, observe=history.record, **targets
    ):
        solution = replace(check(model, iterate, pointwise=pointwise), solver="newton", note="")
        passed = solution.gap <= tol and (solution.gap == 0 or not iterate.stopped)
        if passed and not (pointwise and solution.error_bound > targets["accuracy"] * (high - low)):
            return solution
        if passed and (settled is None or solution.error_bound <= settled.error_bound):
            settled = solution
        best = solution if best is None or solution.gap < best.gap else best
    if settled is not None:
        return settled
    assert best is not None
    best = replace(best, seconds=history.seconds, history=tuple(history.steps))
    if iterate.stopped:
        cause = f"Newton reached max_iter={max_iter or 300} before its values had settled. Raise max_iter."
    else:
        cause = "Rounding errors keep Newton from going further. Raise tol, or centre labels that differ only in their last digits."
    raise ConvergenceError(f"The gap is {best.gap:.1e}, and tol is {tol:g}. {cause}", best)


def _by_cones(
    model: Model,
    solver: str,
    tol: float,
    start: Floats | None,
    max_iter: int | None,
    polish: bool,
    history: History,
) -> Solution:
    """Try one encoding after another. For p > 1, Newton supplies a sharper dual than a conic solver's own."""
    from cvxplap.solvers.conic import conic_iterates

    polish = polish and model.p > 1
    best = polished = None
    for iterate in conic_iterates(model.program, solver, start=start, max_iter=max_iter):
        raw = check(model, iterate)
        if model.p > 1 and (polish or raw.gap > tol):
            polished = polished or _polish(model, raw, min(tol, TOLERANCES["newton"]), history)
            raw = min(raw, check(model, iterate._replace(flow=polished.dual)), key=lambda each: each.gap)
        if best is None or raw.gap < best.gap:
            best = replace(raw, solver=solver, encoding=iterate.method, note=iterate.stopped)
        if best.gap <= (max(tol, _WORTH_POLISHING) if polish else tol):
            break
    assert best is not None
    cut_off = max_iter is not None and best.gap > max(tol, _WORTH_POLISHING)
    if polish and polished is not None and not cut_off:
        note = f"Polished by Newton's method from a gap of {best.gap:.1e}."
        best = replace(polished, solver=solver, encoding=best.encoding, note=note)
    if best.gap <= tol:
        return best if polish else replace(best, note="")
    advice = "Raise max_iter" if max_iter else "Raise tol, or use another solver"
    raise ConvergenceError(
        f"The gap is {best.gap:.1e}, and tol is {tol:g}: {solver} fell short in every encoding. {advice}.",
        replace(best, seconds=history.seconds),
    )


def _polish(model: Model, raw: Solution, tol: float, history: History) -> Solution:
    try:
        return _by_newton(model, tol, model.program.anchored(raw.values), None, history)
    except ConvergenceError as error:
        return min(error.solution, raw, key=lambda each: each.gap)
