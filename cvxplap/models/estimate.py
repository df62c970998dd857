"""A rough minimizer, from which a cone program takes its scale."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from cvxplap.arrays import Floats
from cvxplap.graphs.edges import label_components
from cvxplap.linalg import solve_laplacian
from cvxplap.program import Program, Term
from cvxplap.program.program import joined, norms


def estimate(program: Program) -> Floats:
    """Return values whose objective is within a modest factor of the optimum.

    They come from a few reweighted harmonic extensions, with the exponents raised in stages: at p = 20 the
    plain harmonic extension can have a million times the least energy.
    """
    lowest, highest = _enclosure(program)
    values = lowest + (highest - lowest) / 2
    if np.array_equal(lowest, highest) or any(term.p == math.inf for term in program.terms):
        return values
    largest = max(term.p for term in program.terms)
    caps = [2.0, *np.geomspace(2, largest, math.ceil(math.log(max(largest / 2, 1), 1.3)) + 1)[1:]]
    for step, cap in enumerate([*caps, largest, largest]):
        stage = soften(program, cap, values)
        weights = conductances(stage, values, 1e-3 if step else 1)
        target = solve_laplacian(*program.edges, weights, program.known, tol=1e-6).clip(lowest, highest)
        values = _best_between(stage, values, target)
    # Under a weak penalty the minimizer is constant to rounding, and the least ripple would set the scale.
    flat = np.where(program.free, np.median(values[program.free]), values).clip(lowest, highest)
    return min(values, flat, key=program.log_objective)


def conductances(program: Program, values: Floats, floor: float) -> Floats:
    """Return flow / difference on each edge, scaled to at most 1.

    A difference counts as at least `floor` times the largest; for p > 4, a conductance as `floor` squared.
    """
    parts = []
    for term in program.terms:
        sizes = norms(term.differences(values))
        largest = _largest(sizes, values)
        logs = np.log(np.maximum(sizes / largest, floor ** (1 / max(1, term.p / 2 - 1)))) + math.log(largest)
        logs = term.log_factor + math.log(term.p) + np.log(term.weights) + (term.p - 2) * logs
        parts.append(logs if term.spacing is None else logs - 2 * np.log(term.spacing))
    logs = joined(parts)
    return np.exp(np.maximum(logs - logs.max(initial=-math.inf), -300))


def _enclosure(program: Program) -> tuple[Floats, Floats]:
    """Return, for each node, the least and the greatest of the fixed values that border its free part."""
    (heads, tails), free, known = program.edges, program.free, program.known
    inner = free[heads] & free[tails]
    parts = label_components(len(known), heads[inner], tails[inner])
    lowest, highest = np.full(len(known), np.nan), np.full(len(known), np.nan)
    for near, far in ((heads, tails), (tails, heads)):
        border = free[near] & ~free[far]
        np.fmin.at(lowest, parts[near[border]], known[far[border]])
        np.fmax.at(highest, parts[near[border]], known[far[border]])
    return np.where(free, lowest[parts], known), np.where(free, highest[parts], known)


def soften(program: Program, cap: float, values: Floats) -> Program:
    """Lower the exponents to `cap`, keeping each term's slope at its largest difference in `values`."""

    def softened(term: Term) -> Term:
        largest = _largest(norms(term.differences(values)), values)
        log_factor = term.log_factor + math.log(term.p / cap) + (term.p - cap) * math.log(largest)
        return replace(term, p=cap, log_factor=log_factor)

    return replace(program, terms=tuple(softened(term) if term.p > cap else term for term in program.terms))


def _largest(sizes: Floats, values: Floats) -> float:
    return float(sizes.max(initial=0) or np.ptp(values) or 1)


def _best_between(program: Program, values: Floats, target: Floats) -> Floats:
    def cost(log_length: float) -> float:
        return max(program.log_objective(values + math.exp(log_length) * (target - values)), -1e300)

    found = minimize_scalar(cost, bounds=(-12, 0), method="bounded", options={"xatol": 0.05})
    return min((target, values + math.exp(found.x) * (target - values), values), key=program.log_objective)
