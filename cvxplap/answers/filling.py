"""Taking a CVXPY problem in place of a model, and writing the answer back into it."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from cvxplap.answers.solution import Solution

_Options = ParamSpec("_Options")


def is_problem(given: Any) -> bool:
    """Whether this is a CVXPY problem. CVXPY is not imported to find out."""
    return "cvxpy" in sys.modules and isinstance(given, sys.modules["cvxpy"].Problem)


def takes_problems(
    call: Callable[Concatenate[Any, _Options], Solution],
) -> Callable[Concatenate[Any, _Options], Solution]:
    """Let a call read a problem, and fill its variables and duals. A failed solve leaves them as they were."""

    @wraps(call)
    def filling(model: Any, *args: _Options.args, **kwargs: _Options.kwargs) -> Solution:
        if not is_problem(model):
            return call(model, *args, **kwargs)
        from cvxplap.models.reading import from_cvxpy

        stated = from_cvxpy(model)
        solution = call(stated, *args, **kwargs)
        try:
            flow = solution._balanced if model.constraints else None
        except ValueError:
            flow = None
        stated.fill(solution.values, flow, solution.multipliers, solution.curved_duals)
        return solution

    return filling
