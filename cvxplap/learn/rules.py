"""Decision rules: from each class's minimizer to class weights at each node.

With few labels a minimizer is nearly constant, at a level that says more about where the class's labels
happen to sit than about any other node. A good rule takes that level out.
"""

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, Indices
from cvxplap.graphs import Graph

RULES = ("auto", "mass", "argmax")
_VOTING_STEPS = 12
_MASS_SHARE = 0.05  # orders the nodes on which the vote is unanimous
_TINY = 1e-100


def decide(rule: str, graph: Graph, scores: Floats, nodes: Indices, targets: Floats, exact: bool) -> Floats:
    """Return (n, classes) probabilities. `targets` is one-hot on `nodes`, which keep it if `exact`."""
    scores = scores.clip(0, 1)
    if rule == "argmax":
        return normalized(scores)
    walk, degrees = random_walk(graph)
    levels = np.maximum(_component_means(graph, degrees, scores), _TINY)
    by_mass = normalized(scores / levels)
    if rule == "mass":
        return by_mass
    winners = _winners(graph, degrees, scores, levels, nodes, targets)
    if exact:
        winners[nodes] = targets.argmax(axis=1)
    votes = _vote(walk, winners, targets.sum(axis=0), nodes if exact else nodes[:0])
    return (1 - _MASS_SHARE) * normalized(votes) + _MASS_SHARE * by_mass


def normalized(weights: Floats) -> Floats:
    """Scale each row to sum to 1. A row of zeros becomes uniform."""
    weights = np.where(weights.any(axis=1, keepdims=True), weights, 1)
    return weights / weights.sum(axis=1, keepdims=True)


def affinity_matrix(graph: Graph) -> sp.csr_array:
    """Return the symmetric weight matrix, scaled so that its largest entry is 1."""
    weights = graph.affinities / graph.affinities.max(initial=0)
    upper = sp.csr_array((weights, (graph.heads, graph.tails)), shape=(graph.n, graph.n))
    return upper + upper.T


def random_walk(graph: Graph) -> tuple[sp.csr_array, Floats]:
    """Return the walk's transition matrix and the degrees. A light loop keeps it still on a lone node."""
    matrix = affinity_matrix(graph)
    loops = 0.05 * matrix.sum(axis=1) + _TINY  # and stops it from swinging between two sides
    walk = matrix + sp.diags_array(loops, format="csr")
    degrees = walk.sum(axis=1)
    walk.data /= np.repeat(degrees, np.diff(walk.indptr))
    return walk, degrees


def _component_means(graph: Graph, degrees: Floats, scores: Floats) -> Floats:
    parts = graph.components
    shares = degrees / np.bincount(parts, degrees)[parts]
    return (sp.csr_array((shares, (parts, np.arange(graph.n)))) @ scores)[parts]


def _winners(
    graph: Graph, degrees: Floats, scores: Floats, levels: Floats, nodes: Indices, targets: Floats
) -> Indices:
    """Take the levels out: wholly where the scores are flat or rest on one label a class, else partly.

    The square root is halfway between subtracting a level and dividing by it, which favours small classes.
    """
    counts = np.zeros((graph.components.max() + 1, targets.shape[1]))
    np.add.at(counts, graph.components[nodes], targets)
    support = 1 - np.count_nonzero(counts, axis=1) / np.maximum(counts.sum(axis=1), 1)
    variances = _component_means(graph, degrees, np.sum((scores - levels) ** 2, axis=1))
    contrast = variances / np.maximum(np.sum(levels * (1 - levels), axis=1), _TINY)  # 1 for scores of 0 and 1
    kept = (contrast * support[graph.components]).clip(0, 1)
    counts = counts[graph.components]
    excess = (scores - (1 - kept[:, None]) * levels) * np.sqrt(counts / levels)
    return np.where(counts > 0, excess, -np.inf).argmax(axis=1)


def _vote(walk: sp.csr_array, winners: Indices, counts: Floats, held: Indices) -> Floats:
    """Average the winners over short walks. A class that won many nodes for each label has a lighter vote."""
    sizes = np.bincount(winners, minlength=len(counts))
    votes = np.zeros((len(winners), len(counts)))
    votes[np.arange(len(winners)), winners] = np.sqrt(counts[winners] / sizes[winners])
    held_votes = votes[held]
    for _ in range(_VOTING_STEPS):
        votes = walk @ votes
        votes[held] = held_votes
    return votes
