"""Three classical iterations on a program whose terms are plain edges. Each yields iterates without end.

All work on u = (f − least label) / label range, and on Σ_e (w_e / p_e) |u_head − u_tail|^p_e.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.compiled import compiled
from cvxplap.program import Program
from cvxplap.solvers.harmonic import solve_laplacian


class Network(NamedTuple):
    """The edges that touch a free node, each with its own weight and exponent."""

    heads: Indices
    tails: Indices
    weights: Floats
    powers: Floats
    free: Mask

    @classmethod
    def of(cls, program: Program) -> Self:
        """Restate a program for labels between 0 and 1."""
        (low, high), (heads, tails), terms = program.enclosure.levels, program.edges, program.terms
        powers = np.concatenate([np.full(len(term.weights), term.function.degree) for term in terms])
        logs = np.concatenate([np.log(term.weights) + term.log_factor for term in terms])
        logs += np.log(powers) + powers * math.log(high - low)
        live = program.free[heads] | program.free[tails]
        weights = np.exp(np.maximum(logs[live] - logs[live].max(), -600))
        return cls(heads[live], tails[live], weights, powers[live], program.free)

    def differences(self, u: Floats) -> Floats:
        """Return the difference along each edge."""
        return u.take(self.heads) - u.take(self.tails)


def coordinate_descent(network: Network, u: Floats) -> Iterator[Floats]:
    """Sweep over the free nodes, and give each the value that is best with its neighbours held."""
    nodes, others = np.r_[network.heads, network.tails], np.r_[network.tails, network.heads]
    order = np.argsort(nodes, kind="stable")
    starts = np.searchsorted(nodes[order], np.arange(len(u) + 1))
    around = others[order], np.tile(network.weights, 2)[order], np.tile(network.powers, 2)[order]
    free = np.flatnonzero(network.free)
    while True:
        _sweep(u, free, starts, *around)
        yield u


@compiled
def _sweep(
    u: Floats, free: Indices, starts: Indices, others: Indices, weights: Floats, powers: Floats
) -> None:
    for node in free:
        edges = slice(starts[node], starts[node + 1])
        u[node] = _balance(u[node], u[others[edges]], weights[edges], powers[edges])


@compiled
def _balance(x: float, neighbors: Floats, weights: Floats, powers: Floats) -> float:
    """Minimize Σ (w / p) |x − neighbour|^p by Newton's method, kept inside a shrinking bracket."""
    low, high = neighbors.min(), neighbors.max()
    x = first = min(max(x, low), high)
    previous = np.inf
    for _ in range(100):
        slope, curvature = 0.0, 0.0
        for k in range(len(neighbors)):
            z = x - neighbors[k]
            conductance = weights[k] * abs(z) ** (powers[k] - 2) if z else 0.0
            slope += conductance * z
            curvature += conductance * (powers[k] - 1)
        if slope == 0:
            break
        low, high = (low, x) if slope > 0 else (x, high)
        step = -slope / curvature
        if not (low <= x + step <= high and abs(step) < previous / 2):
            step = (low + high) / 2 - x
        x, previous = x + step, abs(step)
        if previous <= max(1e-3 * abs(x - first), 1e-16):
            break
    return x


def irls(network: Network, u: Floats) -> Iterator[Floats]:
    """Solve the least-squares problem with the weights w (z² + δ²)^(p/2 − 1), and search towards its answer.

    The search is needed for p ≥ 3, where the plain iteration diverges. δ shrinks with the steps.
    """
    from scipy.optimize import brentq

    def conductances(z: Floats) -> Floats:
        logs = log_weights + (network.powers / 2 - 1) * np.log(z * z + delta * delta)
        return np.exp(np.maximum(logs - logs.max(), -600))

    def slope(length: float) -> float:
        there = z + length * dz
        return float(np.sum(conductances(there) * there * dz))

    known, log_weights, delta = np.where(network.free, np.nan, u), np.log(network.weights), 1.0
    while True:
        z = network.differences(u)
        direction = solve_laplacian(network.heads, network.tails, conductances(z), known, tol=1e-13) - u
        dz = network.differences(direction)
        if slope(0) < 0 < slope(1):
            direction *= brentq(slope, 0, 1, xtol=1e-3 / network.powers.max())
        elif not slope(1) < 0:  # rounding hides the slope: take the length of Newton's step
            direction /= max(1, network.powers.max() - 1)
        u += direction
        delta = max(min(delta / 1.1, np.abs(direction).max()), delta / 4, 1e-14)
        yield u


def primal_dual(network: Network, u: Floats) -> Iterator[Floats]:
    """Chambolle and Pock's iteration, with a step for each node and edge that needs no operator norm.

    For p > 2 the steps follow the curvature of each edge, and are set afresh at ever longer intervals.
    """
    from scipy.sparse.csgraph import dijkstra

    heads, tails, weights, powers, free = network
    links = sp.csr_array((np.ones(len(heads)), (heads, tails)), shape=(len(u), len(u)))
    hops = dijkstra(links, False, np.flatnonzero(~free), unweighted=True, min_only=True)[free].max()
    duals, roots, ahead = np.zeros(len(heads)), np.zeros(len(heads)), u.copy()
    sizes = np.full(len(heads), 0.5 / hops)
    for interval in itertools.count(20, 5):
        # Damping by 1 / hops lets a change cross the graph before it dies out.
        sigmas = np.maximum(sizes ** (powers - 2), 1e-200) / hops
        loads = np.bincount(heads, weights * sigmas, len(u)) + np.bincount(tails, weights * sigmas, len(u))
        steps = np.divide(0.5, loads, out=np.zeros(len(u)), where=free)
        for _ in range(interval):
            _dual_step(duals, roots, network.differences(ahead), powers, sigmas)
            flow = weights * duals
            move = steps * (np.bincount(tails, flow, len(u)) - np.bincount(heads, flow, len(u)))
            u += move
            ahead = u + move
            yield u
        # A step may halve at most, and must stay in scale with a dual that lags behind its difference.
        least = np.maximum(roots, sizes / 2 ** (1 / np.maximum(powers - 2, 1)))
        sizes = np.where(powers > 2, np.maximum(np.abs(network.differences(u)), least), sizes)


@compiled
def _dual_step(duals: Floats, roots: Floats, z: Floats, powers: Floats, sigmas: Floats) -> None:
    """Apply the proximal map of the conjugate: y ← ±t^(p−1), where t^(p−1) + σt = |y + σz|."""
    for e in range(len(duals)):
        pushed, p, sigma = duals[e] + sigmas[e] * z[e], powers[e], sigmas[e]
        size = abs(pushed)
        if p == 1:
            dual = min(size, 1.0)
        elif p < 2:  # in y the equation is convex, as it is in t for p > 2
            dual = roots[e] = _root(roots[e], sigma, 1 / (p - 1), 1.0, size)
        else:
            roots[e] = _root(roots[e], 1.0, p - 1, sigma, size)
            dual = size - sigma * roots[e]
        duals[e] = math.copysign(dual, pushed)


@compiled
def _root(t: float, a: float, power: float, b: float, c: float) -> float:
    """Solve a t^power + b t = c for t ≥ 0, with power ≥ 1, by Newton's method from the last root."""
    for _ in range(100):
        ratio = a * t ** (power - 1)
        step = (c - (ratio + b) * t) / (power * ratio + b)
        # From below, a step along a steep convex curve can overshoot far.
        t = min(t + step, (c / a) ** (1 / power)) if step * power > t else max(t + step, 0.0)
        if abs(step) <= 1e-6 * t:
            break
    return t
