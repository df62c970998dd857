"""The p-Laplacian energy of a graph."""

import math
import numbers
import sys
from dataclasses import replace
from typing import Any

import numpy as np

from cvxplap.arrays import as_floats, tolerates_underflow
from cvxplap.graphs import Graph
from cvxplap.logs import exp
from cvxplap.models.model import as_exponent, read_values
from cvxplap.program import Power, Steepest, Term

ENERGY_TAG = "_cvxplap_energy"
"""The attribute in which an energy's expression keeps its term and its f, so that it can be read back exactly."""

_LOG_LARGEST_SCALE = 700


@tolerates_underflow
def energy(graph: Graph, f: Any, p: float) -> Any:
    """Return E(f): a number for an array, and a convex expression for a CVXPY expression.

    With an ε, E(f) = (n² ε^p)^-1 Σ_{i,j} W_ij |f_i − f_j|^p, over ordered pairs.
    On any other graph, E(f) = Σ w |f_i − f_j|^p, over the edges.
    For p = inf, E(f) is the Lipschitz constant: the largest |f_i − f_j| on an edge, over ε if there is one.
    If f has shape (n, c), |f_i − f_j| is the Euclidean norm of the difference of two rows.
    """
    term = energy_term(as_graph(graph), p := as_p(p))
    if "cvxpy" in sys.modules and isinstance(f, sys.modules["cvxpy"].Expression):
        if not _fits(f.shape, graph.n):
            raise ValueError(
                f"f must have shape ({graph.n},), one value for each node, or ({graph.n}, c), not {f.shape}."
            )
        expression = _expression(term, p, f)
        if len(term.weights):
            setattr(expression, ENERGY_TAG, (term, f))
        return expression
    if (values := as_floats(f, "f")).ndim != 2 or not _fits(values.shape, graph.n):
        return float(term.total(read_values(values, graph.n, "f")))
    read_values(values.ravel(), values.size, "f")
    # Each length is one difference, from a last node at 0.
    lengths = np.append(np.hypot.reduce(np.abs(values[term.heads] - values[term.tails]), axis=1), 0.0)
    edges = np.arange(len(term.weights), dtype=np.int32)
    return float(replace(term, heads=edges, tails=np.full_like(edges, len(edges))).total(lengths))


def _fits(shape: tuple[int, ...], n: int) -> bool:
    return shape[:1] == (n,) and len(shape) <= 2 and all(shape)


def energy_term(graph: Graph, p: float) -> Term:
    """Return E as a term."""
    if p == math.inf:  # the limit of E^(1/p), in which the weights vanish
        return Term(
            Steepest(), graph.heads, graph.tails, np.ones(len(graph.heads)), -math.log(graph.epsilon or 1)
        )
    log_factor = 0.0
    if graph.epsilon is not None and graph.dimension is not None:
        # The 2 counts each edge in both directions, and ε^-d belongs to the weights.
        log_factor = math.log(2 / graph.n**2) - (p + graph.dimension) * math.log(graph.epsilon)
    return Term(Power(p), graph.heads, graph.tails, graph.affinities, log_factor)


def _expression(term: Term, p: float, f: Any) -> Any:
    """Return the energy as a convex expression in f, on true power cones."""
    import cvxpy as cp
    import scipy.sparse as sp

    count, (matrix,) = len(term.weights), term.differences.matrices(f.shape[0])
    if not count:
        return 0 * cp.sum(f)
    if p == math.inf:
        return exp(term.log_factor) * cp.norm_inf(
            matrix @ f if f.ndim == 1 else cp.norm(matrix @ f, 2, axis=1)
        )
    # With the weights inside the powers and a mean outside, the cones' entries are near the energy's size.
    log_scales = (term.log_factor + np.log(term.weights) + math.log(count)) / p
    if abs(log_scales.max()) > _LOG_LARGEST_SCALE:
        raise ValueError(
            f"The energy's factor, 1e{term.log_factor / math.log(10):.0f}, is outside the floating-point "
            "range. model.to_cvxpy() gives a scaled problem."
        )
    z = (sp.diags_array(np.exp(log_scales)) @ matrix) @ f
    if f.ndim == 2 and p != 2:
        z = cp.norm(z, 2, axis=1)
    if p in (1, 2):
        return (cp.norm1(z) if p == 1 else cp.sum_squares(z)) / count
    return cp.sum(cp.power(cp.abs(z), p, approx=False)) / count


def as_p(p: Any) -> float:
    """Return an exponent from 1 to infinity."""
    return math.inf if isinstance(p, numbers.Real) and p == math.inf else as_exponent(p, "p")


def as_graph(graph: Any) -> Graph:
    """Refuse anything but a Graph."""
    if not isinstance(graph, Graph):
        raise TypeError(
            f"graph must be a cvxplap.Graph, not {type(graph).__name__}: use a Graph.from_... method."
        )
    return graph
