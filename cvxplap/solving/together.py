"""Solving models that differ only in the values of their labels."""

import math
from collections.abc import Callable
from dataclasses import replace

from cvxplap.linalg import HarmonicExtension
from cvxplap.models import Model
from cvxplap.program import Flow
from cvxplap.program.rigid import log_contrast
from cvxplap.solvers.iterate import Iterate
from cvxplap.solving.checking import check
from cvxplap.solving.dispatch import solve
from cvxplap.solving.solution import Solution


def solver_for_all_like(example: Model, solver: str, tol: float) -> Callable[[Model], Solution]:
    """Return `solve` for models with the graph and the labeled nodes of `example`.

    With hard labels at p = 2 they share one linear system, which is set up once.
    """
    (term, *penalties), fixed = example.program.terms, ~example.program.free
    if solver != "newton" or penalties or term.p != 2 or term.width > 1 or log_contrast(example.program) > 25:
        return lambda model: solve(model, solver, tol=tol)
    extend = HarmonicExtension(term.heads, term.tails, term.weights, fixed)

    def solve_one(model: Model) -> Solution:
        values = extend(model.program.known[fixed], math.sqrt(tol) / 50)
        flow = Flow(2 * term.weights * term.differences(values)[0], term.weights.copy(), term.log_factor)
        solution = check(model, Iterate(values, flow, solver))
        return (
            replace(solution, solver=solver) if solution.gap <= tol else solve(model, tol=tol, start=values)
        )

    return solve_one
