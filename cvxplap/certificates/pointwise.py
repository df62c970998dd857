"""A proved bound on the distance of every value from the true minimizer. docs/proofs.md has the arguments."""

import math

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats
from cvxplap.certificates.balance import balance
from cvxplap.certificates.gap import Gap, log_loads, prove_gap
from cvxplap.certificates.rounding import ROUNDING, enclose_sum, log_factor_error
from cvxplap.program import Flow, Program, Term
from cvxplap.program.program import joined, norms


def prove_error_bound(program: Program, values: Floats, flow: Flow | None) -> tuple[float, str]:
    """Return a bound on the error of feasible `values` or, if none can be proved, infinity and the reason."""
    if not program.free.any() or not any(term.edge_differences(values).any() for term in program.terms):
        return 0.0, ""
    if program.terms[0].p == 1:
        return math.inf, "For p = 1 the minimizer need not be unique, so no bound on the values is proved."
    bound = math.inf
    with np.errstate(all="ignore"):
        if flow is not None and program.is_grouped:
            bound = _bound_from_convexity(program, values, prove_gap(program, values, balance(program, flow)))
        elif flow is not None:
            bound = _bound_from_flow(program, values, flow)
    if bound < math.inf:
        low, high = program.bounds
        return min(bound, (high - low) * (1 + ROUNDING)), ""
    if any(term.p == 1 for term in program.terms):
        return (
            math.inf,
            "For q = 1 the minimizer need not be unique unless it meets a label, so no bound is proved.",
        )
    return math.inf, "No bound on the values could be proved in floating-point arithmetic."


def _bound_from_flow(program: Program, values: Floats, flow: Flow) -> float:
    """Sum the largest misfits, as many as there are free nodes, between z and the z that would carry the flow.

    The true flow and a balanced one carry the same total out of {error > t}. So for every t some edge out of
    that set carries no more than it should, and across that edge the error falls by at most its misfit.
    """
    energy = program.terms[0]
    flow = _saturate(program, flow)
    balanced = balance(program, flow)
    is_finite = np.isfinite(balanced.amounts).all() and math.isfinite(flow.log_unit + balanced.radii.sum())
    if not is_finite or len(balanced.tree) < np.count_nonzero(program.free):
        return math.inf
    in_tree = np.zeros(len(balanced.amounts), bool)
    in_tree[balanced.tree] = True
    ends = balanced.amounts - balanced.radii, balanced.amounts + balanced.radii
    # A multiple of a balanced flow is balanced, so only the ratio of two terms' factors is in doubt.
    unit_term = next((term for term in program.terms if term.p == 1), energy)
    misfits = []
    for term, least, greatest, tree in zip(program.terms, *map(program.split, (*ends, in_tree)), strict=True):
        z = term.differences(values)[0]
        if term.p == 1:
            inside = np.maximum(-least[0], greatest[0]) < term.weights
            if not inside[tree[0]].all():
                return math.inf
            misfit = np.where(inside | (z * least[0] < 0), np.abs(z), 0)
        else:
            shift = flow.log_unit - term.log_factor
            doubt = (term is not unit_term) * sum(
                log_factor_error(each.log_factor) for each in (term, unit_term)
            )
            highest, lowest = (
                _implied(term, greatest[0], shift, doubt),
                -_implied(term, -least[0], shift, doubt),
            )
            misfit = np.maximum(highest - z, z - lowest)
        misfit += ROUNDING * np.abs(z)
        misfits.append(misfit[program.free[term.heads] | program.free[term.tails]])
    largest = np.partition(joined(misfits), -len(balanced.tree))[-len(balanced.tree) :]
    return sum(enclose_sum(largest))


def _implied(term: Term, amounts: Floats, shift: float, doubt: float) -> Floats:
    """Bound from above the signed difference that would carry each amount."""
    implied = np.zeros(len(amounts))
    for side in (1, -1):
        chosen = np.flatnonzero(side * amounts > 0)
        loads = log_loads(term.subset(chosen), side * amounts[chosen], shift, doubt, side)
        implied[chosen] = side * np.exp(loads / (term.p - 1)) * (1 + side * ROUNDING)
    return implied


def _saturate(program: Program, flow: Flow) -> Flow:
    """Make the flow exactly the capacity of a q = 1 penalty where it is nearly so, and keep it off the tree."""
    for index, term in enumerate(program.terms):
        if term.p == 1:
            unit = np.exp(flow.log_unit - term.log_factor)
            flow = Flow(flow.amounts * unit, flow.conductances.copy(), term.log_factor)
            amounts, conductances = (
                program.split(flow.amounts)[index][0],
                program.split(flow.conductances)[index][0],
            )
            full = np.abs(amounts) >= (1 - 1e-9) * term.weights
            amounts[full], conductances[full] = np.copysign(term.weights, amounts)[full], 0
    return flow


def _bound_from_convexity(program: Program, values: Floats, gap: Gap) -> float:
    """Bound the error along a path to a fixed node, given that gap ≥ Σ κ ‖error of z‖² over the groups."""
    from scipy.sparse.csgraph import dijkstra

    resistances = []
    for term in program.terms:
        p, log_shares = term.p, np.log(term.weights) + term.log_factor - gap.log_objective
        if p >= 2:
            log_curvatures = (p - 2) * np.log(norms(term.differences(values)) / math.sqrt(2)) - math.log(2)
        else:  # no summand exceeds the objective, at these values or at the minimizer
            log_curvatures = np.log(p * (p - 1) / 4) + (2 - p) / p * log_shares
        lengths = np.ones((1, 1)) if term.spacing is None else term.spacing
        resistances.append(lengths**2 * np.exp(-log_shares - (log_curvatures if p != 2 else math.log(0.5))))
    size, fixed = len(values), np.flatnonzero(~program.free)
    # Entries of parallel edges add up, which only lengthens a path. So does the floor, which keeps each stored.
    network = sp.csr_array((np.maximum(joined(resistances), 1e-300), program.edges), shape=(size, size))
    farthest = dijkstra(network, directed=False, indices=fixed, min_only=True).max()
    return math.sqrt(gap.relative * farthest) * (1 + 1e-6)  # far more than the rounding of these few steps
