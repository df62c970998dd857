"""Solving models that differ only in the values of their labels."""

from collections.abc import Callable, Iterator

from cvxplap.answers.calls import accuracy_for, solve
from cvxplap.answers.history import History
from cvxplap.answers.loop import Goal, answer
from cvxplap.answers.solution import Solution
from cvxplap.models import Model
from cvxplap.program import Flow, Power, Program
from cvxplap.solvers import newton
from cvxplap.solvers.harmonic import HarmonicExtension
from cvxplap.solvers.iterate import Iterate, Request
from cvxplap.solvers.presolve import log_contrast

_LOG_MOST_CONTRAST = 25  # of the weights, within which the plain linear solve sees every node
_SAFETY = 5  # by which the linear solve aims below the accuracy


def solver_for_all_like(example: Model, solver: str, tol: float) -> Callable[[Model], Solution]:
    """Return `solve` for models with the graph and the labeled nodes of `example`.

    With hard labels at p = 2 they share one linear system, which is set up once.
    """
    (term, *others), fixed, accuracy = example.program.terms, ~example.program.free, accuracy_for(tol)
    is_shared = not others and term.function == Power(2.0) and term.width == 1
    if solver != "newton" or not is_shared or log_contrast(example.program) > _LOG_MOST_CONTRAST:
        return lambda model: solve(model, solver, tol=tol)
    extend = HarmonicExtension(term.heads, term.tails, term.weights, fixed)

    def iterates(program: Program) -> Iterator[Iterate]:
        values = extend(program.known[fixed], accuracy / _SAFETY)
        flow = Flow.of(2 * term.weights * term.differences(values)[0], term.weights.copy(), term.log_factor)
        yield Iterate(values, flow, solver, is_settled=True)
        yield from newton.iterates(program, Request(solver, tol, tol, accuracy, start=values))

    return lambda model: answer(model, iterates(model.program), Goal(tol, accuracy), History())
