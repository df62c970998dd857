"""A balanced flow proves a lower bound on the objective.

For any z and J, w φ(z) ≥ J·z − w φ*(J / w), where φ* is the convex conjugate. If J balances at the free nodes,
Σ J·z is the same for all feasible values, and so Σ J·z − Σ w φ*(J / w) is a lower bound. A linear term that
carries its own slope adds exactly its value to that, and so nothing to the gap.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Indices
from cvxplap.certificates.balance import OUTSIDE, BalancedFlow, by_group, has_ends, log_loads
from cvxplap.logs import exp, log, split
from cvxplap.program import Flow, Program, Term, Total
from cvxplap.program.differences import norms
from cvxplap.rounding import ROUNDING, enclose_sum, log_factor_error

DEPTH = 100
"""Binary digits below the largest flow, from which on a flow adds nothing to a gap."""

_LOG_LEAST_LENGTH = -690.0  # rounding a conjugate up to this keeps it from underflowing


class Gap(NamedTuple):
    """The objective, a bound below the least one, and a bound on their difference as a share of its size."""

    objective: Total
    lower_bound: Total
    relative: float


def prove_gap(program: Program, values: Floats, flow: BalancedFlow | None) -> Gap:
    """Bound how far the objective at `values`, which must meet the fixed ones, is above the least possible."""
    totals = [term.total(values) for term in program.terms]
    objective = Total.of(totals)
    curved = [total for total, term in zip(totals, program.terms, strict=True) if not term.function.is_linear]
    is_positive = len(curved) == len(totals)
    if is_positive and objective.log_size == -math.inf:
        return Gap(objective, objective, 0.0)
    log_unit = max(objective.log_size, objective.log_doubt)
    log_unit = 0.0 if log_unit == -math.inf else log_unit
    cost, noise = Total.of(curved), exp(objective.log_doubt - log_unit)
    if not program.free.any():
        return Gap(objective, Total(objective.over(log_unit) - noise, log_unit), 0.0)
    with np.errstate(all="ignore"):
        proved = -math.inf if flow is None else _dual_value(program, values, flow, log_unit)
    proved = proved if proved < math.inf else -math.inf  # or NaN
    excess = max(cost.over(log_unit) + exp(cost.log_doubt - log_unit) - proved, 0.0)
    lower_bound, size = objective.over(log_unit) - noise - excess, exp(objective.log_size - log_unit) - noise
    if is_positive and not proved > 0:
        return Gap(objective, Total(0.0, log_unit), 1.0)
    if is_positive:
        return Gap(objective, Total(min(proved, 1.0), log_unit), min(excess / (1 + noise), 1.0))
    return Gap(objective, Total(lower_bound, log_unit), excess and (excess / size if size > 0 else math.inf))


def _dual_value(program: Program, values: Floats, balanced: BalancedFlow, log_unit: float) -> float:
    """Bound Σ J·z − Σ w φ*(J / w) from below, over the terms that are not linear."""
    flow, parts = balanced.flow, [0.0]
    factor, doublings = split(flow.log_unit - log_unit)
    arrays = map(program.split, (flow.amounts, flow.exponents, balanced.states))
    for term, amounts, exponents, states in zip(program.terms, *arrays, strict=True):
        if term.function.is_linear:
            parts.append(-math.inf if (states == OUTSIDE).any() else 0.0)
            continue
        on_edges = flow._replace(amounts=amounts, exponents=exponents)
        parts += term.map_blocks(partial(_dual_part, program, values, on_edges, states[0], doublings))
    total, error = enclose_sum(np.array(parts))
    total = (total - error) * factor
    return total - abs(total) * (log_factor_error(flow.log_unit) + ROUNDING * abs(log_unit))


def _dual_part(
    program: Program, values: Floats, flow: Flow, states: Indices, doublings: int, groups: slice, block: Term
) -> float:
    """Bound one block's part of that sum from below, times 2^doublings. `flow` is that on the block's term."""
    slopes, scales = by_group(block, flow.amounts[:, groups], flow.exponents[:, groups])
    pairing, error = enclose_sum(np.ldexp(slopes * block.differences(values), scales + doublings).ravel())
    if block.function.degree == 1 and has_ends(block) and OUTSIDE not in states[groups]:
        return pairing - error  # within its range, the conjugate of a kink is 0
    sizes, doubt = norms(slopes), log_factor_error(block.log_factor) + log_factor_error(flow.log_unit)
    loads = log_loads(block, sizes, scales, flow.log_unit, doubt, 1)
    lengths = _conjugate_lengths(program, block, slopes[0], loads, states[groups])
    conjugates = np.ldexp(np.where(sizes > 0, sizes * lengths, 0), scales + doublings)
    return pairing - error - sum(enclose_sum(conjugates))


def _conjugate_lengths(program: Program, term: Term, signs: Floats, loads: Floats, states: Indices) -> Floats:
    """Bound φ*(y) / |y| from above, for the slopes y = ±exp(loads).

    If no difference of some minimizer exceeds R, then φ* may be continued with the slope R from any point on.
    That tames it near p = 1, and keeps it finite where a flow is outside its range.
    """
    function, (low, high) = term.function, program.enclosure[2:4]
    log_most = math.log(function.slopes[1])
    if has_ends(term):
        loads = np.where(states == OUTSIDE, loads, np.minimum(loads, log_most))
    limits = np.where(signs < 0, -np.inf, log_most) if function.slopes[0] == 0 else np.array([log_most])
    # Most edges carry less than any difference of free values could, and need no reach.
    usual = (
        function.log_slope(np.array([log(high - low)])) if term.width == 1 and function.degree > 1 else np.inf
    )
    over, excess = np.flatnonzero(loads > np.minimum(limits, usual)), np.empty(0)
    if over.size:
        reach, limits = (
            _reach(program, term.subset(over), low, high),
            np.broadcast_to(limits, len(loads))[over],
        )
        kept = np.minimum(
            np.minimum(loads[over], limits),
            function.log_slope(np.log(reach)) if function.degree > 1 else np.inf,
        )
        excess = np.where(kept < loads[over], -np.expm1(kept - loads[over]) * reach, 0)
        loads[over] = kept
    log_lengths = function.log_conjugate(loads)
    lengths = np.exp(np.maximum(log_lengths, _LOG_LEAST_LENGTH)) * (log_lengths > -np.inf)
    lengths[over] += excess
    return lengths


def _reach(program: Program, term: Term, low: float, high: float) -> Floats:
    """Bound the size of each group's z, for all free values between `low` and `high`."""
    heads, tails = program.known[term.heads], program.known[term.tails]
    rises = [
        np.where(np.isnan(heads), a, heads) - np.where(np.isnan(tails), b, tails)
        for a, b in ((low, high), (high, low))
    ]
    farthest = np.abs(rises).max(axis=0) + np.abs(term.upward()[2])
    return norms(term.differences.on_edges(farthest.reshape(term.differences.shape)))
