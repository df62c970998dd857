"""From a solver's iterate to a Solution, by way of the certificate."""

import math
import sys
from typing import Any

from cvxplap.arrays import frozen
from cvxplap.certificates import balance, prove_error_bound, prove_gap
from cvxplap.models import Model
from cvxplap.program.program import exp
from cvxplap.solvers.iterate import Iterate
from cvxplap.solving.solution import Solution


def check(model: Model, iterate: Iterate, *, pointwise: bool = False) -> Solution:
    """Make an iterate feasible, and prove its gap from its flow. With `pointwise`, prove an error bound too."""
    program, flow = model.program, iterate.flow
    values = program.feasible(iterate.values)
    balanced = None if flow is None else balance(program, flow)
    gap = prove_gap(program, values, balanced)
    error_bound, note = prove_error_bound(program, values, flow) if pointwise else (math.inf, "")
    return Solution(
        model,
        frozen(values[: program.size]),
        objective=exp(gap.log_objective),
        lower_bound=math.nextafter(min(exp(gap.log_lower_bound), sys.float_info.max), 0),
        gap=gap.relative,
        error_bound=error_bound,
        note=note,
        dual=None if flow is None or balanced is None else flow._replace(amounts=balanced.amounts),
    )


def as_model(model: Any) -> Model:
    """Refuse anything but a model."""
    if not isinstance(model, Model):
        raise TypeError(
            f"model must be a Constrained, Penalized, Improved or Continuum, not a {type(model).__name__}."
        )
    return model
