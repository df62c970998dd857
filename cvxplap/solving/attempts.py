"""Asking a solver for iterates until one passes the check."""

import math
from dataclasses import replace

from cvxplap.arrays import Floats
from cvxplap.models import Model
from cvxplap.program.rigid import log_contrast
from cvxplap.solvers.newton import newton_iterates
from cvxplap.solving.checking import check
from cvxplap.solving.history import History
from cvxplap.solving.solution import ConvergenceError, Solution

DEFAULT_GAP = 1e-8
_WORTH_POLISHING = 1e-5  # with a larger gap than this, a conic solver has stalled


def by_newton(
    model: Model, tol: float, start: Floats | None, max_iter: int | None, history: History
) -> Solution:
    """Run Newton's method, aiming higher each time that the check fails."""
    program, accuracy, max_iter = model.program, math.sqrt(tol) / 10, max_iter or 500
    # Neither the gap nor Newton's step sees a part that is held this weakly, so there the values are proved too.
    pointwise = log_contrast(program) > math.log(1e16) and not program.is_grouped
    wanted = accuracy * (program.bounds[1] - program.bounds[0]) if pointwise else math.inf
    passed: list[Solution] = []
    failed: list[Solution] = []
    for iterate in newton_iterates(
        program, gap=tol, accuracy=accuracy, start=start, max_iter=max_iter, observe=history.record
    ):
        solution = replace(check(model, iterate, pointwise=pointwise), solver="newton", note="")
        if solution.gap > tol or (iterate.stopped and solution.gap > 0):
            failed = [min([*failed, solution], key=lambda each: each.gap)]
            continue
        passed.append(solution)
        if solution.error_bound <= wanted or len(passed) == 6:
            break
    if passed:
        return min(reversed(passed), key=lambda each: each.error_bound)
    cause = (
        f"Newton reached max_iter={max_iter} before its values had settled. Raise max_iter."
        if iterate.stopped
        else "Rounding allows no better. Raise tol, or centre labels that differ only in their last digits."
    )
    best = replace(failed[0], seconds=history.seconds, history=tuple(history.steps))
    raise ConvergenceError(f"The gap is {best.gap:.1e}, and tol is {tol:g}. {cause}", best)


def by_cones(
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
            polished = polished or _polish(model, raw, min(tol, DEFAULT_GAP), history)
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
        return by_newton(model, tol, model.program.anchored(raw.values), None, history)
    except ConvergenceError as error:
        return min(error.solution, raw, key=lambda each: each.gap)
