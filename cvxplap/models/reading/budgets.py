"""Curved constraints that limit a sum of terms, as a ball or a limit on an energy does."""

import math
from collections.abc import Sequence
from contextlib import suppress

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Inequality

from cvxplap.arrays import Floats
from cvxplap.logs import exp, log
from cvxplap.models.reading.layout import Layout
from cvxplap.models.reading.objective import read_objective
from cvxplap.models.reading.terms import add_terms
from cvxplap.program import Total
from cvxplap.program.assembly import Assembly
from cvxplap.program.rows import Budget
from cvxplap.rounding import ROUNDING


def read_budgets(
    curved: Sequence[cp.Constraint], layout: Layout, scales: Floats | None, known: Floats
) -> list[Budget]:
    """Return those of the constraints that read as an objective would. `known` holds the own nodes' fixed values."""
    budgets = []
    for place, constraint in enumerate(curved):
        if isinstance(constraint, Inequality) and constraint.expr.size == 1:
            with suppress(ValueError), np.errstate(all="ignore"):
                batches, linear, outer, _ = read_objective(cp.Minimize(cp.sum(constraint.expr)), layout)
                assembly = Assembly(known)
                for batch in batches:
                    add_terms(assembly, batch, scales, layout)
                limit, slope = -outer.constant, 1.0
                if not outer.is_plain:
                    log_inner = (log(limit) - outer.log_scale) / outer.exponent
                    # Rounded up, so that the budget allows all that the constraint does.
                    limit = (
                        exp(log_inner) * (1 + ROUNDING * (abs(log_inner) + abs(outer.log_scale) + 1))
                        - outer.shift
                    )
                    slope = outer.slope(Total(1.0, log(limit)))
                program = assembly.program()
                if program.is_sum and not linear.any() and 0 < limit < math.inf and 0 < slope < math.inf:
                    budgets.append(Budget(program, limit, place, slope))
    return budgets
