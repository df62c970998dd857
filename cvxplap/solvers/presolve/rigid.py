"""Edges so much stronger than any flow that can reach them that their ends agree to rounding.

Dense Gaussian kernels and extreme factors ε^-d make such edges. A difference of one unit in the last place
across them would outweigh the whole true objective, so their ends must be merged, not solved for.
"""

import math

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask, joined
from cvxplap.compiled import compiled
from cvxplap.graphs.edges import unite
from cvxplap.program import Program, Term

_NEGLIGIBLE = math.log(1e-13)  # a difference, as a share of the label range
_HARMLESS = math.log(1e6)  # a contrast this mild leaves nothing to merge that is worth the search


def find_rigid_edges(program: Program, names: Indices, free: int) -> Indices:
    """Return a forest of rigid edges, where node i is called names[i], and names from `free` up are fixed.

    Let the strength of an edge be its flow at a difference of the whole label range. Add the edges in order
    of strength, until a node's cluster meets a second fixed value. Only weaker edges lead out of that cluster,
    which bounds the flow through every edge inside it.
    """
    low, high = program.enclosure.levels
    terms = [term for term in program.terms if len(term.weights)]
    if not terms or low == high or program.is_grouped or not all(term.is_plain for term in terms):
        return np.empty(0, np.intp)
    count = len(program.edges[0])
    margins = [math.log(2 * count) - (term.function.degree - 1) * _NEGLIGIBLE for term in terms]
    if log_contrast(program) <= max(min(margins), _HARMLESS):
        return np.empty(0, np.intp)
    strengths = joined([np.log(term.weights) + _log_unit_strength(program, term) for term in terms])
    order = np.argsort(-strengths, kind="stable")
    heads, tails = (names[ends[order]] for ends in program.edges)
    forest, ceilings = _clusters(heads, tails, strengths[order], free, int(names.max()) + 1)
    edges = order[forest]
    margin = np.repeat(margins, [len(term.weights) for term in terms])[edges]
    return edges[strengths[edges] - margin > ceilings[heads[forest]]]


def log_contrast(program: Program) -> float:
    """Return the logarithm of the ratio of the strongest edge to the weakest, walls aside."""
    extremes = [
        math.log(weight) + _log_unit_strength(program, term)
        for term in program.terms
        if len(term.weights) and not term.function.is_constraint
        for weight in (term.weights.min(), term.weights.max())
    ]
    return max(extremes, default=0.0) - min(extremes, default=0.0)


def _log_unit_strength(program: Program, term: Term) -> float:
    low, high = program.enclosure.levels
    return term.log_factor + float(term.function.log_slope(np.log([high - low or 1.0]))[0])


@compiled
def _clusters(heads: Indices, tails: Indices, strengths: Floats, free: int, size: int) -> tuple[Mask, Floats]:
    """Return Kruskal's forest, and the strength at which each node's cluster met a second fixed value."""
    parent, joined_to, values = np.arange(size), np.arange(size), np.zeros(size, np.int64)
    values[free:] = 1
    met, forest = np.full(size, -np.inf), np.zeros(len(heads), np.bool_)
    for edge in range(len(heads)):
        a, b = np.int64(heads[edge]), np.int64(tails[edge])
        while parent[a] != a or parent[b] != b:  # halve the paths on the way to the roots
            parent[a], parent[b] = parent[parent[a]], parent[parent[b]]
            a, b = parent[a], parent[b]
        if unite(parent, a, b):
            a, b = min(a, b), max(a, b)  # the lower root stays one
            joined_to[b], forest[edge], values[a] = a, True, values[a] + values[b]
            if values[a] > 1:
                met[a], met[b] = max(met[a], strengths[edge]), max(met[b], strengths[edge])
    for node in range(size):
        met[node] = met[joined_to[node]] if met[node] == -np.inf else met[node]
    return forest, met
