"""`solve` and `reference`: check the arguments, find a solver that accepts the program, and run the loop."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from cvxplap.answers.filling import is_problem, takes_problems
from cvxplap.answers.history import History
from cvxplap.answers.loop import Goal, answer
from cvxplap.answers.second_opinion import with_second_opinion
from cvxplap.answers.solution import ConvergenceError, Solution
from cvxplap.arrays import Floats, as_count, as_number, tolerates_underflow
from cvxplap.models import Model
from cvxplap.solvers import conic, cuts, lipschitz, newton
from cvxplap.solvers.iterate import Iterate, Observer, Request

DEFAULT_GAP = 1e-8
TOLERANCES = {"newton": DEFAULT_GAP, "clarabel": DEFAULT_GAP, "scs": 1e-4}
SOLVERS = (conic, lipschitz, cuts, newton)

_ACCURACY = 1e-5  # of the range: what every answer keeps to, unless a looser tol asks for less
_REFERENCE_AIM = 1e-14, 1e-12  # the gap and the accuracy
_BOUND_FROM_2, _BOUND_BELOW_2 = 1e-10, 1e-8  # ten times and more inside what the manual promises
_PATIENCE, _PATIENCE_NEAR_1, _NEAR_1 = 2, 8, 1.2


@takes_problems
@tolerates_underflow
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
    model : Constrained, Penalized, Improved, Continuum or cvxpy.Problem
        A problem is read by `from_cvxpy`. Its variables, duals, value and status are filled in.
    solver : "newton", "clarabel" or "scs"
        The fast solver, which is minimum cuts at p = 1 and steepest paths at p = inf; or the CVXPY program on a
        conic one.
    tol : float, optional
        The largest relative gap: by default 1e-8, and 1e-4 for SCS. A gap says little about the values,
        so Newton also goes on until they are within about √tol / 10 of their range from a minimizer.
    start : (n,) array-like or Solution, optional
        A guess, such as the solution of a similar model. Only Newton's method can use one.
    max_iter : int, optional
        A limit on Newton's steps (by default 500), or on the iterations of each conic attempt.
    constraints : function, optional
        Maps the CVXPY expression f to a list of further convex constraints.
    polish : bool
        Whether Newton finishes a conic solver's answer, whose values can be far off at large p.

    Raises
    ------
    ConvergenceError
        If the gap or the accuracy is missed. It carries the best solution found.
    ValueError
        If the model turns out to be unbounded or infeasible.
    """
    program, solver = as_model(model).program, as_solver(solver)
    tol = TOLERANCES[solver] if tol is None else as_number(tol, "tol", above=0)
    max_iter = None if max_iter is None else as_count(max_iter, "max_iter")
    if constraints is not None:
        return _solve_under(model, constraints, solver=solver, tol=tol, max_iter=max_iter, polish=polish)
    tol /= model.gap_growth
    guess = None if start is None else program.anchored(model.to_nodes(model.read_values(start, "start")))
    gap = tol if solver == "newton" else min(tol, DEFAULT_GAP)
    with History() as history:
        request = Request(solver, tol, gap, accuracy_for(gap), guess, max_iter, polish, history.record)
        return answer(model, _iterates(model, request), Goal(tol, max(request.accuracy, _ACCURACY)), history)


def _solve_under(model: Model, constraints: Callable[[Any], Any], **options: Any) -> Solution:
    """Solve the model that the constraints restrict, and give the answer in terms of the first."""
    from cvxplap.models.reading import restrict

    def unrestricted(solution: Solution) -> Solution:
        values = solution.values[: model.program.size]
        return replace(solution, model=model, values=values, dual=None, has_side_constraints=True)

    restricted = restrict(model, constraints)
    if restricted.program.size == model.program.size:
        with suppress(ConvergenceError):
            if not restricted.violation((free := solve(model, tol=min(options["tol"], DEFAULT_GAP))).values):
                return replace(
                    free, note="The minimizer without side constraints meets them, so its proof stands."
                )
    try:
        return unrestricted(solve(restricted, **options))
    except ConvergenceError as error:
        raise ConvergenceError(str(error), unrestricted(error.solution)) from None


@takes_problems
@tolerates_underflow
def reference(model: Model, solver: str | None = None) -> Solution:
    """Solve `model` to rounding, prove `error_bound`, and have CVXPY give a second opinion if that is quick.

    No value is further than `error_bound` from the true minimizer, rounding included. Where that cannot
    be proved, as when there are many minimizers, the bound is infinite and `note` says why.

    Parameters
    ----------
    solver : "clarabel", "scs" or "newton", optional
        Who gives the second opinion, however long it takes. "newton" asks for none. By default it is Clarabel,
        unless that would be slow. The answer and its proof are the fast solver's in any case.

    Raises
    ------
    RuntimeError
        If feasible values of the conic solver beat the proved lower bound, which would be a fault of cvxplap.
    """
    program, solver = as_model(model).program, None if solver is None else as_solver(solver)
    least = min((term.function.degree for term in program.terms if term.function.degree > 1), default=2)
    bound = math.inf if program.extension else _BOUND_FROM_2 if least >= 2 else _BOUND_BELOW_2
    goal = Goal(DEFAULT_GAP, _ACCURACY, bound, _PATIENCE if least >= _NEAR_1 else _PATIENCE_NEAR_1)
    with History() as history:
        request = Request("newton", DEFAULT_GAP, *_REFERENCE_AIM, observe=history.record)
        exact = answer(model, _iterates(model, request), goal, history)
        return (
            exact
            if solver == "newton"
            else replace(with_second_opinion(exact, solver), seconds=history.seconds)
        )


def _iterates(model: Model, request: Request) -> Iterator[Iterate]:
    if model.rows is None and not model.curved:
        for solver in SOLVERS:
            if solver.accepts(model.program, request):
                return solver.iterates(model.program, request)
    from cvxplap.answers.constrained import Search

    return Search(model, request, partial(_solve_lagrangian, request.observe)).iterates()


def _solve_lagrangian(observe: Observer | None, model: Model, start: Floats | None) -> Solution:
    guess = None if start is None else model.program.anchored(start)
    request = Request("newton", DEFAULT_GAP, *_REFERENCE_AIM, guess, observe=observe)
    return answer(model, newton.iterates(model.program, request), Goal(DEFAULT_GAP, _ACCURACY), History())


def accuracy_for(gap: float) -> float:
    """Return the accuracy of the values that goes with a gap."""
    return math.sqrt(gap) / 10


def as_model(model: Any) -> Model:
    """Read a CVXPY problem, and refuse anything else but a model."""
    if is_problem(model):
        from cvxplap.models.reading import from_cvxpy

        return from_cvxpy(model)
    if not isinstance(model, Model):
        raise TypeError(
            f"model must be a Constrained, Penalized, Improved or Continuum, or a cvxpy.Problem, "
            f"not a {type(model).__name__}."
        )
    return model


def as_solver(solver: Any) -> str:
    """Return the name of a known solver, in lower case."""
    if not isinstance(solver, str) or solver.lower() not in TOLERANCES:
        raise ValueError(f"Unknown solver {solver!r}: choose from {list(TOLERANCES)}.")
    return solver.lower()
