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
    counts = np.maximum(targets.sum(axis=0), 1)
    winners = _winners(scores, levels, counts)
    if exact:
        winners[nodes] = targets.argmax(axis=1)
    votes = _vote(walk, winners, counts, nodes if exact else nodes[:0])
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


def _winners(scores: Floats, levels: Floats, counts: Floats) -> Indices:
    """Take each level out, halfway between subtracting it and dividing by it, which favours small classes."""
    excess = (scores - levels) * np.sqrt(counts / levels)
    return np.where(levels > _TINY, excess, -np.inf).argmax(axis=1)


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
