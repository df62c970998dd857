"""A balanced flow proves a lower bound on the objective.

For a summand φ(z) = w ‖z‖^p and any J, φ(z) ≥ J·z − φ*(J). If J balances at the free nodes, Σ J·z is the
same for all feasible values, and so Σ J·z − Σ φ*(J) is a lower bound. Here φ*(J) = (p − 1) w ψ^p, where ψ is
the length of the difference that would carry J.
"""

import math
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats
from cvxplap.certificates.balance import BalancedFlow
from cvxplap.certificates.rounding import ROUNDING, TINY, enclose_sum, log_factor_error
from cvxplap.program import Program, Term
from cvxplap.program.program import exp, log, norms


class Gap(NamedTuple):
    """The logarithms of the objective and of a lower bound, and a bound on their relative difference."""

    log_objective: float
    log_lower_bound: float
    relative: float


def prove_gap(program: Program, values: Floats, flow: BalancedFlow | None, *, enclosed: bool = True) -> Gap:
    """Bound how far the objective at `values`, which must be feasible, is above the least possible.

    Pass `enclosed=False` if something outside the program can push the minimizer out of the label range.
    """
    log_objective = program.log_objective(values)
    if log_objective == -math.inf:
        return Gap(log_objective, log_objective, 0.0)
    doubt = ROUNDING * (abs(log_objective) + 20) + sum(
        log_factor_error(term.log_factor) + ROUNDING * term.p for term in program.terms if len(term.weights)
    )
    if not program.free.any():
        return Gap(log_objective, log_objective - doubt, 0.0)
    with np.errstate(all="ignore"):
        log_lower_bound = -math.inf if flow is None else _log_lower_bound(program, values, flow, enclosed)
    if not log_lower_bound < math.inf:  # a flow with a NaN or an infinity proves nothing
        log_lower_bound = -math.inf
    return Gap(log_objective, log_lower_bound, -math.expm1(log_lower_bound - log_objective - doubt))


def _log_lower_bound(program: Program, values: Floats, flow: BalancedFlow, enclosed: bool) -> float:
    parts, shrink, (low, high) = [], 1.0, program.bounds
    for term, amounts, radii in zip(
        program.terms, program.split(flow.amounts), program.split(flow.radii), strict=True
    ):
        shift = flow.log_unit - term.log_factor, log_factor_error(term.log_factor)
        for groups, block in term.blocks():
            z = block.edge_differences(values)
            pairing, error = enclose_sum((z * amounts[:, groups]).ravel())
            parts.append(pairing - error - 2 * (np.abs(z) * radii[:, groups]).sum())
            sizes = np.abs(amounts[:, groups]) + radii[:, groups]
            sizes = sizes[0] if block.spacing is None else norms(sizes * block.spacing)
            loads = log_loads(block, sizes, *shift, 1)
            if term.p == 1:  # φ* is 0 up to a capacity and infinite beyond, so scale the whole flow to fit
                shrink = min(shrink, exp(-loads.max()))
                continue
            lengths = np.exp(loads / (term.p - 1)) * ((term.p - 1) / term.p)
            # No difference of a minimizer exceeds the label range: that tames p near 1.
            if enclosed and term.spacing is None:
                np.minimum(lengths, high - low, out=lengths)
            parts.append(-sum(enclose_sum(lengths * sizes)) * (1 + ROUNDING))
    total, error = enclose_sum(np.array(parts))
    log_bound = log(shrink * (total - error))  # φ*(s J) ≤ s φ*(J) for s ≤ 1
    return log_bound + flow.log_unit - ROUNDING * (abs(log_bound) + abs(flow.log_unit) + 1)


def log_loads(term: Term, sizes: Floats, shift: float, shift_error: float, side: int) -> Floats:
    """Bound log(e^shift · sizes / (p w)), which is (p − 1) log ψ, from above (side 1) or below (side −1)."""
    loads = sizes / term.weights
    loads = np.log(loads + 2 * TINY if side > 0 else (loads - 2 * TINY).clip(0, 1e308))
    shift -= math.log(term.p)
    margin = np.abs(loads)
    margin *= side * ROUNDING
    loads += margin
    loads += shift + side * (shift_error + ROUNDING * (abs(shift) + math.log(term.p) + 1))
    return loads
