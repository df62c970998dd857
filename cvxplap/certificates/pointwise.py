"""A proved bound on the distance of every value from a true minimizer. docs/proofs.md has the arguments."""

import math
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, joined
from cvxplap.certificates.balance import INSIDE, BalancedFlow
from cvxplap.certificates.misfits import find_misfits
from cvxplap.certificates.residuals import bound_from_residuals
from cvxplap.graphs.edges import label_components
from cvxplap.program import Program
from cvxplap.program.posedness import is_grounded
from cvxplap.rounding import enclose_sum


class Distance(NamedTuple):
    """No value is further than `bound` from some minimizer, and whether that is proved to be the only one."""

    bound: float
    is_unique: bool


def prove_distance(program: Program, values: Floats, flow: BalancedFlow | None) -> Distance:
    """Bound the error of `values`, which must meet the fixed ones. The bound is infinite if none can be proved."""
    if not program.free.any():
        return Distance(0.0, True)
    if all(term.is_plain and not term.differences(values).any() for term in program.terms):
        return Distance(0.0, is_grounded(program))
    if flow is None:
        return Distance(math.inf, False)
    with np.errstate(all="ignore"):
        misfits = find_misfits(program, values, flow)
        if program.is_grouped:
            bound = bound_from_residuals(program, values, flow, misfits)
            return Distance(bound, True) if bound < math.inf else Distance(math.inf, False)
        bound = _sum_of_largest(program, misfits)
    return Distance(bound, _is_unique(program, flow)) if bound < math.inf else Distance(math.inf, False)


def _sum_of_largest(program: Program, misfits: Floats) -> float:
    """The true flow and a balanced one carry the same total out of {error > t}.

    So for every t some edge out of that set carries no more than it should, and across that edge the error falls by
    at most its misfit. Edges to fixed nodes cover only the lowest levels, and the rest need one edge a node at most.
    """
    free_heads, free_tails = (program.free[ends] for ends in program.edges)
    inner, count = misfits[free_heads & free_tails], np.count_nonzero(program.free)
    if len(inner) > count:
        inner = np.partition(inner, -count)[-count:]
    return sum(enclose_sum(joined([inner, misfits[free_heads != free_tails].max(initial=0, keepdims=True)])))


def _is_unique(program: Program, flow: BalancedFlow) -> bool:
    """Whether edges whose flow fits just one difference connect each free node to a fixed one."""
    is_inside = flow.states == INSIDE
    if is_inside[flow.tree].all():
        return True
    names = np.arange(1, len(program.known) + 1) * program.free
    parts = label_components(len(names) + 1, *(names[ends[is_inside]] for ends in program.edges))
    return not parts[names].any()
