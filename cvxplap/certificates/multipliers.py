"""A flow and multipliers prove a lower bound under affine side constraints G f ≤ h.

For μ ≥ 0 the objective of a feasible f is at least objective(f) + μ·(G f − h). If the flow balances the
sources Gᵀμ, that is at least the usual bound, taken at any values x, plus μ·(G x − h).
"""

import math
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

from cvxplap.arrays import Floats
from cvxplap.certificates.balance import balance
from cvxplap.certificates.gap import prove_gap
from cvxplap.certificates.rounding import ROUNDING, UNIT
from cvxplap.program import Flow, Program, Term
from cvxplap.program.program import exp, joined, log


def prove_constrained_bound(
    program: Program, values: Floats, flow: Flow, matrix: sp.csr_array, limits: Floats, multipliers: Floats
) -> float:
    """Return the logarithm of a bound below the objective of all f with multipliers·(matrix f − limits) ≤ 0.

    `multipliers` are in the flow's unit. `values` must meet the labels, but need not meet the constraints.
    """
    x, sizes = values[: program.size], abs(matrix)
    nodes = np.flatnonzero(program.free[: program.size]).astype(np.int32)
    ground = np.full(len(nodes), program.free.argmin(), np.int32)
    # Each source is an edge to a fixed node. It conducts nothing, so balancing leaves it as it is.
    grounded = replace(program, terms=(*program.terms, Term(nodes, ground, np.ones(len(nodes)), 2.0)))
    amounts = np.r_[flow.amounts, (multipliers @ matrix)[nodes]]
    balanced = balance(grounded, Flow(amounts, np.r_[flow.conductances, np.zeros(len(nodes))], flow.log_unit))
    own = balanced._replace(amounts=balanced.amounts[: len(flow.amounts)])
    gap = prove_gap(program, values, own, enclosed=False)
    if gap.log_lower_bound == -math.inf:
        return -math.inf

    weights, in_row, in_column = np.abs(multipliers), np.diff(matrix.indptr), np.diff(matrix.tocsc().indptr)
    slack = matrix @ x - limits
    doubt = weights @ ((ROUNDING + 2 * UNIT * in_row) * (sizes @ np.abs(x) + np.abs(limits)))
    doubt += (ROUNDING + 2 * UNIT * len(limits)) * (weights @ np.abs(slack))
    source_errors = ((ROUNDING + 2 * UNIT * in_column) * (weights @ sizes))[nodes]
    doubt += source_errors.sum() * _furthest(program, gap.log_objective)
    loss = max(doubt - multipliers @ slack, 0.0)
    share = exp(log(loss) + flow.log_unit - gap.log_lower_bound) * (1 + 1e-9)
    log_bound = min(gap.log_lower_bound + log(1 - share), gap.log_objective) if share < 1 else -math.inf
    return log_bound - ROUNDING * (abs(log_bound) + 1)


def relative_gap(log_bound: float, log_objective: float, program: Program) -> float:
    """Bound 1 − bound / objective from above, whatever the rounding of the objective."""
    if log_objective == -math.inf:
        return 0.0
    doubt = ROUNDING * (
        2 * abs(log_objective) + 200 + sum(term.p for term in program.terms if term.p < math.inf)
    )
    return -math.expm1(min(log_bound - log_objective, 0) - doubt)


def _furthest(program: Program, log_objective: float) -> float:
    """Bound the distance between two sets of values, neither of which has more than this objective."""
    lengths = []
    for term in program.terms:
        longest = np.exp(((log_objective - term.log_factor - np.log(term.weights)) / term.p).clip(-600, 600))
        lengths.append(longest if term.spacing is None else longest * term.spacing)
    links = sp.csr_array((joined(lengths), program.edges), shape=(len(program.known),) * 2)
    return 3 * float(dijkstra(links, False, np.flatnonzero(~program.free), min_only=True).max())
