"""A flow and multipliers prove a lower bound under affine side constraints G f ≤ h.

For μ ≥ 0 the objective of a feasible f is at least objective(f) + μ·(G f − h). If the flow balances the
sources Gᵀμ, that is at least the usual bound, taken at any values x, plus μ·(G x − h).
"""

import math
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

from cvxplap.arrays import Floats, joined
from cvxplap.certificates.balance import balance
from cvxplap.certificates.gap import Gap, prove_gap
from cvxplap.logs import exp
from cvxplap.program import Flow, Power, Program, Term, Total
from cvxplap.rounding import ROUNDING, UNIT, log_factor_error

_LOG_LONGEST = 600  # a length is rounded up to e^-600, so that its edge stays stored
_DOUBLINGS = 50


def prove_constrained_bound(
    program: Program, values: Floats, flow: Flow, matrix: sp.csr_array, limits: Floats, multipliers: Floats
) -> Total:
    """Return a bound below the objective of all f with multipliers·(matrix f − limits) ≤ 0.

    `multipliers` are in the unit exp(flow.log_unit). `values` must meet the labels, but not the constraints.
    """
    x, sizes = values[: program.size], abs(matrix)
    nodes = np.flatnonzero(program.free[: program.size]).astype(np.int32)
    ground = np.full(len(nodes), program.free.argmin(), np.int32)
    # Each source is an edge to a fixed node. It conducts nothing, so balancing leaves it as it is.
    grounded = replace(program, terms=(*program.terms, Term(Power(2.0), nodes, ground, np.ones(len(nodes)))))
    sources = Flow.of((multipliers @ matrix)[nodes], np.zeros(len(nodes)))
    balanced = balance(
        grounded, Flow(*map(np.concatenate, zip(flow[:3], sources[:3], strict=True)), flow.log_unit)
    )
    if balanced is None:
        return Total(-math.inf, 0.0)
    carried = balanced.flow.in_unit(flow.log_unit)
    carried_sources = np.ldexp(carried.amounts, carried.exponents)[len(flow.amounts) :]

    weights, in_row, in_column = np.abs(multipliers), np.diff(matrix.indptr), np.diff(matrix.tocsc().indptr)
    slack = matrix @ x - limits
    doubt = weights @ ((ROUNDING + 2 * UNIT * in_row) * (sizes @ np.abs(x) + np.abs(limits)))
    doubt += (ROUNDING + 2 * UNIT * len(limits)) * (weights @ np.abs(slack))
    rescaling = (balanced.flow.log_unit != flow.log_unit) * (
        log_factor_error(flow.log_unit) + log_factor_error(balanced.flow.log_unit)
    )
    source_errors = ((ROUNDING + rescaling + 2 * UNIT * in_column) * (weights @ sizes))[nodes]
    source_errors += np.abs(carried_sources - sources.amounts)
    doubt += source_errors.sum() * _furthest(program, values)
    loss = Total(max(doubt - multipliers @ slack, 0.0) * (1 + 1e-9), flow.log_unit)
    own = Flow(*(part[: len(flow.amounts)] for part in balanced.flow[:3]), balanced.flow.log_unit)
    own_flow = balanced._replace(flow=own, states=balanced.states[: len(flow.amounts)])
    return prove_gap(program, values, own_flow, enclosed=False, loss=loss).lower_bound


def gap_to(bound: Total, objective: Total) -> Gap:
    """Return the gap between an objective and a bound that was proved apart from it."""
    if objective.log_size == -math.inf:
        return Gap(objective, bound, 0.0 if bound.share >= 0 else math.inf)
    if objective.above(bound) < 0:  # the values miss their constraints by a little
        bound = objective
    return Gap(objective, bound, objective.above(bound) + exp(objective.log_doubt - objective.log_size))


def _furthest(program: Program, values: Floats) -> float:
    """Bound the distance between `values` and any others with no larger an objective.

    Powers confine both, within the `budget` that the other terms leave them. With a linear term, that is so up to a
    range R at which the powers cost more than the linear term can gain.
    """
    objective = Total.of([term.total(values) for term in program.terms if not term.function.is_linear])
    pulls = [
        math.log(term.weights.sum()) + term.log_factor for term in program.terms if term.function.is_linear
    ]
    log_budget = objective.log_size + math.log(2)
    for _ in range(_DOUBLINGS):
        reach = _reach(program, log_budget)
        if not pulls or np.logaddexp.reduce(pulls) + math.log(8 * reach) < log_budget:
            return 3 * reach
        log_budget = max(log_budget + 1, np.logaddexp.reduce(pulls) + math.log(16 * reach))
    return math.inf


def _reach(program: Program, log_budget: float) -> float:
    """Bound the distance of a value from a fixed one, if no summand is above the budget."""
    lengths = []
    for term in program.terms:
        longest = np.full(term.differences.shape, np.inf)
        if type(term.function) is Power:
            logs = (log_budget - term.log_factor - np.log(term.weights)) / term.function.degree
            longest[:] = np.exp(logs.clip(-_LOG_LONGEST)) * (
                1 if term.spacing is None else np.abs(term.spacing)
            )
        lengths.append(longest.ravel() + np.abs(term.upward()[2]))
    (heads, tails), length = program.edges, joined(lengths)
    kept = length < np.inf
    links = sp.csr_array((length[kept], (heads[kept], tails[kept])), shape=(len(program.known),) * 2)
    return float(dijkstra(links, False, np.flatnonzero(~program.free), min_only=True).max())
