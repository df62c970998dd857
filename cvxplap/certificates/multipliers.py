"""Multipliers prove a lower bound under constraints that stand beside a program.

For multipliers μ ≥ 0, the objective of a feasible f is at least L(f) = objective(f) + μ · (constraints at f), and L
is a program again. So the objective at any values x, plus μ · (constraints at x), less the gap of L at x, is a bound.
"""

import math
from collections.abc import Sequence

import numpy as np

from cvxplap.arrays import Floats
from cvxplap.certificates.balance import OUTSIDE, balance
from cvxplap.certificates.gap import Gap, prove_gap
from cvxplap.logs import exp, log, log_sum
from cvxplap.program import Flow, Program, Steepest, Total
from cvxplap.program.lagrangian import Multipliers, lagrangian
from cvxplap.program.rows import Budget, Rows
from cvxplap.rounding import ROUNDING, UNIT, enclose_sum, log_factor_error, two_product

NO_BOUND = Total(-math.inf, 0.0)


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
    if program.has_steepest:
        return _steepest_bound(whole, at_whole, flow, parts[0]) if not multipliers.budgets.any() else NO_BOUND
    gap = prove_gap(whole, at_whole, balance(whole, flow))
    parts += [
        program.objective(values),
        Total(-gap.relative * (1 + math.sqrt(UNIT)), _log_size(gap.objective)),
    ]
    for budget, multiplier in zip(budgets, multipliers.budgets, strict=True):
        if multiplier > 0:
            parts += [
                _scaled(part, math.log(multiplier) + multipliers.log_unit)
                for part in (budget.spent(own), _total(-budget.limit))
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
            lengths = 1 if term.spacing is None else term.spacing[0]
            log_load = log(sum(enclose_sum(np.abs(amounts) * lengths))) - term.log_factor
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
