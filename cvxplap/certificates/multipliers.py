"""Multipliers prove a lower bound under constraints that stand beside a program.

For multipliers μ ≥ 0, the objective of a feasible f is at least L(f) = objective(f) + μ · (constraints at f), and L
is a program again. So the objective at any values x, plus μ · (constraints at x), less the gap of L at x, is a bound.
"""

import math
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, joined
from cvxplap.certificates.balance import OUTSIDE, balance
from cvxplap.certificates.gap import Gap, prove_gap
from cvxplap.certificates.residuals import distances_from_fixed
from cvxplap.logs import exp, log, log_sum
from cvxplap.program import Flow, Power, Program, Steepest, Total
from cvxplap.program.lagrangian import Multipliers, lagrangian
from cvxplap.program.rows import Budget, Rows
from cvxplap.rounding import ROUNDING, UNIT, enclose_sum, log_factor_error, two_product

NO_BOUND = Total(-math.inf, 0.0)
_LOG_SHORTEST = -600  # a length is rounded up to this, so that its edge stays stored
_DOUBLINGS = 50


def prove_constrained_bound(
    program: Program,
    rows: Rows,
    budgets: Sequence[Budget],
    multipliers: Multipliers,
    values: Floats,
    flow: Flow,
) -> Total:
    """Return a bound below the objective of all f that meet the rows and the budgets.

    `values` must meet the fixed values, and `flow` is on the first edges of the Lagrangian.
    """
    if (multipliers.budgets < 0).any() or (multipliers.rows[~rows.is_equality] < 0).any():
        return NO_BOUND
    whole, own = lagrangian(program, rows, budgets, multipliers), values[: program.size]
    if not all(np.isfinite(term.weights).all() for term in whole.terms):
        return NO_BOUND
    at_whole, flow = np.r_[own, whole.known[whole.size :]], flow.resized(len(whole.edges[0]))
    flow, parts = flow.completed(whole, at_whole), [_row_terms(rows, multipliers, own)]
    if any(isinstance(term.function, Steepest) for term in program.terms):
        return _steepest_bound(whole, at_whole, flow, parts[0]) if not multipliers.budgets.any() else NO_BOUND
    gap = prove_gap(whole, at_whole, balance(whole, flow))
    parts += [
        program.objective(values),
        Total(-gap.relative * (1 + math.sqrt(UNIT)), _log_size(gap.objective)),
    ]
    for budget, multiplier in zip(budgets, multipliers.budgets, strict=True):
        if multiplier > 0:
            spent = budget.program.objective(np.r_[own, budget.program.known[program.size :]])
            parts += [
                _scaled(part, math.log(multiplier) + multipliers.log_unit)
                for part in (spent, _total(-budget.limit))
            ]
    return least(parts)


def _log_size(objective: Total) -> float:
    return log_sum([objective.log_size, objective.log_doubt])


def _total(number: float) -> Total:
    return Total(math.copysign(1, number), log(abs(number)))


def _scaled(total: Total, log_factor: float) -> Total:
    log_doubt = log_sum([total.log_doubt, total.log_size + math.log(2 * log_factor_error(log_factor))])
    return Total(total.share, total.log_size + log_factor, log_doubt + log_factor)


def least(parts: list[Total]) -> Total:
    """Return a number below the sum of these, whatever their doubts."""
    if any(not part.share > -math.inf for part in parts):
        return NO_BOUND
    total = Total.of(
        [
            Total(math.copysign(1, part.share), part.log_size + log(abs(part.share)), part.log_doubt)
            for part in parts
        ]
    )
    if (log_unit := _log_size(total)) == -math.inf:
        return Total(0.0, -math.inf)
    return Total(
        total.over(log_unit) - exp(total.log_doubt - log_unit) - ROUNDING * (abs(log_unit) + len(parts)),
        log_unit,
    )


def _row_terms(rows: Rows, multipliers: Multipliers, own: Floats) -> Total:
    """Return multipliers · (matrix @ own − limits). Each row is summed with its rounding kept."""
    entries = rows.matrix.tocoo()
    summands = [*two_product(entries.data, own[entries.col]), -rows.limits]
    factors = multipliers.rows[np.r_[entries.row, entries.row, np.arange(len(rows.limits))]]
    products = np.concatenate(two_product(factors, np.concatenate(summands)))
    total = math.fsum(products) if np.isfinite(products).all() else -math.inf
    return _scaled(_total(total), multipliers.log_unit) if total > -math.inf else NO_BOUND


def _steepest_bound(whole: Program, values: Floats, flow: Flow, row_terms: Total) -> Total:
    """At p = inf the conjugate is 0 while the energy's flows add up to its factor, so all is scaled to fit."""
    balanced = balance(whole, flow)
    if balanced is None or (balanced.states == OUTSIDE).any():
        return NO_BOUND
    parts, log_load = [row_terms], -math.inf
    for term, (amounts,) in zip(whole.terms, whole.split(balanced.flow.numbers()), strict=True):
        if isinstance(term.function, Steepest):
            log_load = log(sum(enclose_sum(np.abs(amounts)))) - term.log_factor
        elif not (term.function.is_constraint or term.function.is_linear):
            return NO_BOUND
        if not term.function.is_linear:
            pairing, error = enclose_sum(amounts * term.differences.rises(values)[0])
            parts.append(_total(pairing - error * (2 + abs(balanced.flow.log_unit))))
    bound = least(parts)
    return least([_scaled(bound, -log_load)]) if bound.share > 0 and math.isfinite(log_load) else NO_BOUND


def gap_to(bound: Total, objective: Total) -> Gap:
    """Return the gap between an objective and a bound that was proved apart from it."""
    if objective.log_size == -math.inf:
        return Gap(objective, bound, 0.0 if bound.share >= 0 else math.inf)
    if objective.above(bound) < 0:  # the values miss their constraints by a little
        bound = objective
    return Gap(objective, bound, objective.above(bound) + exp(objective.log_doubt - objective.log_size))


def furthest(program: Program, values: Floats) -> Floats:
    """Bound, for each node, the distance between `values` and any others with no larger an objective.

    Powers confine both, within the cost that the other terms leave them. With a linear term, that is so up to a
    range at which the powers cost more than the linear term can gain.
    """
    curved = Total.of([term.total(values) for term in program.terms if not term.function.is_linear])
    log_pull = log_sum(
        log(term.weights.sum()) + term.log_factor for term in program.terms if term.function.is_linear
    )
    log_cost = curved.log_size + math.log(2)
    for _ in range(_DOUBLINGS):
        reach = _reach(program, log_cost)
        log_gain = (
            log_pull + log(8 * (reach.max() + np.ptp(program.known[~program.free])))
            if log_pull > -math.inf
            else -math.inf
        )
        if log_gain <= log_cost:
            return np.where(program.free, 3 * (reach + np.ptp(program.known[~program.free])), 0)
        log_cost = log_gain + 1
    return np.full(len(values), np.inf)


def _reach(program: Program, log_cost: float) -> Floats:
    """Bound the distance of each value from a fixed one, if no summand costs more than this."""
    lengths = []
    for term in program.terms:
        longest = np.full(term.differences.shape, np.inf)
        if type(term.function) in (Power, Steepest):
            logs = (log_cost - term.log_factor - np.log(term.weights)) / term.function.degree
            longest[:] = np.exp(logs.clip(_LOG_SHORTEST)) * (
                1 if term.spacing is None else np.abs(term.spacing)
            )
        lengths.append(longest.ravel() + np.abs(term.upward()[2]))
    (heads, tails), length = program.edges, joined(lengths)
    kept = length < np.inf
    links = sp.csr_array((length[kept], (heads[kept], tails[kept])), shape=(len(program.known),) * 2)
    return distances_from_fixed(program, links)
