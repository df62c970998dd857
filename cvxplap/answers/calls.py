"""`solve` and `reference`: check the arguments, find a solver that accepts the program, and run the loop."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from numpy.typing import ArrayLike

from cvxplap.answers.history import History
from cvxplap.answers.loop import Goal, answer
from cvxplap.answers.problems import is_problem, takes_problems
from cvxplap.answers.solution import ConvergenceError, Solution
from cvxplap.arrays import as_count, as_number, tolerates_underflow
from cvxplap.certificates import Gap
from cvxplap.models import Model
from cvxplap.program import Program, Total
from cvxplap.solvers import conic, lipschitz, newton
from cvxplap.solvers.iterate import Iterate, Request

DEFAULT_GAP = 1e-8
TOLERANCES = {"newton": DEFAULT_GAP, "clarabel": DEFAULT_GAP, "scs": 1e-4}
SOLVERS = (conic, lipschitz, newton)

_ACCURACY = 1e-5  # of the range: what every answer keeps to, unless a looser tol asks for less
_REFERENCE_AIM = 1e-14, 1e-12  # the gap and the accuracy
_REFERENCE_STALL = 1e-2  # Newton finishes a conic answer in any case, so a milder stall is not worth a retry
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
        The fast solver, or the CVXPY program on a conic one.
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
    program, solver = _whole_program(as_model(model)), as_solver(solver)
    tol = TOLERANCES[solver] if tol is None else as_number(tol, "tol", above=0)
    max_iter = None if max_iter is None else as_count(max_iter, "max_iter")
    guess = None if start is None else program.anchored(model.to_nodes(model.read_values(start, "start")))
    gap = tol if solver == "newton" else min(tol, DEFAULT_GAP)
    with History() as history:
        request = Request(solver, tol, gap, accuracy_for(gap), guess, max_iter, polish, history.record)
        goal = Goal(tol, max(request.accuracy, _ACCURACY))
        if constraints is None:
            return answer(model, _iterates(program, request), goal, history)
        from cvxplap.program.user_constraints import SideConstraints
        from cvxplap.solvers import side_constraints

        side = SideConstraints(constraints, program)
        try:
            free = solve(model, tol=min(tol, DEFAULT_GAP))
        except ConvergenceError as error:
            free = error.solution
        total = model.total(free.values)
        proved = Gap(total, Total(total.share - free.gap, total.log_size), free.gap)
        unconstrained = Iterate(
            program.anchored(free.values), free.dual, free.solver, is_settled=True, gap=proved
        )
        return answer(model, side_constraints.iterates(program, request, side, unconstrained), goal, history)


@takes_problems
@tolerates_underflow
def reference(model: Model, solver: str = "clarabel") -> Solution:
    """Solve `model`, polish the answer to rounding, and prove `error_bound`.

    No value is further than `error_bound` from the true minimizer, rounding included. Where that cannot
    be proved, as when there are many minimizers, the bound is infinite and `note` says why.

    Parameters
    ----------
    solver : "clarabel", "scs" or "newton"
        What gives the first answer. The proof is the same, and "newton" also suits graphs too large for CVXPY.
    """
    program, solver = _whole_program(as_model(model)), as_solver(solver)
    least = min((term.function.degree for term in program.terms if term.function.degree > 1), default=2)
    bound = _BOUND_FROM_2 if least >= 2 else _BOUND_BELOW_2
    goal = Goal(DEFAULT_GAP, _ACCURACY, bound, _PATIENCE if least >= _NEAR_1 else _PATIENCE_NEAR_1)
    with History() as history:
        request = Request(solver, _REFERENCE_STALL, *_REFERENCE_AIM, observe=history.record)
        return answer(
            model,
            _iterates(program, request),
            goal if program.extension is None else goal._replace(bound=math.inf),
            history,
        )


def _whole_program(model: Model) -> Program:
    if model.rows is not None or model.curved:
        raise NotImplementedError(
            "No solver takes constraints other than those on one value or one difference."
        )
    return model.program


def _iterates(program: Program, request: Request) -> Iterator[Iterate]:
    return next(solver for solver in SOLVERS if solver.accepts(program, request)).iterates(program, request)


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
