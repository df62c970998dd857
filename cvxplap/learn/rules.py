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
    parts, classes, held = graph.components, targets.shape[1], nodes if exact else nodes[:0]
    counts = np.zeros((parts.max() + 1, classes))
    np.add.at(counts, parts[nodes], targets)
    excess = _excess(graph, degrees, scores, levels, counts)
    if exact:
        excess[nodes] = np.where(targets == targets.max(axis=1, keepdims=True), 1, -np.inf)
    priors = _priors(counts, _tally(graph, excess.argmax(axis=1), classes))
    winners = (excess * priors[parts]).argmax(axis=1)
    # A class that won more nodes than its prior suggests has a lighter vote.
    weights = np.sqrt(priors / _tally(graph, winners, classes))[parts]
    votes = _vote(walk, weights * (winners[:, None] == np.arange(classes)), held)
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


def _excess(graph: Graph, degrees: Floats, scores: Floats, levels: Floats, counts: Floats) -> Floats:
    """Return the scores above their levels, on a scale that does not grow with a class's number of labels.

    The levels go wholly where the scores are flat or rest on one label a class, else partly. Both a level
    and the rise above it grow with the labels. Dividing by the level alone would favour small classes.
    """
    parts = graph.components
    support = 1 - np.count_nonzero(counts, axis=1) / np.maximum(counts.sum(axis=1), 1)
    variances = _component_means(graph, degrees, np.sum((scores - levels) ** 2, axis=1))
    contrast = variances / np.maximum(np.sum(levels * (1 - levels), axis=1), _TINY)  # 1 for scores of 0 and 1
    kept = (contrast * support[parts]).clip(0, 1)
    excess, scales = scores - (1 - kept[:, None]) * levels, np.sqrt(counts[parts] * levels)
    return np.divide(excess, scales, out=np.full_like(excess, -np.inf), where=scales > 0)


def _tally(graph: Graph, winners: Indices, classes: int) -> Floats:
    """Count each class's nodes in each component, at least 1."""
    cells = (graph.components.max() + 1) * classes
    return np.bincount(graph.components * classes + winners, minlength=cells).clip(1.0).reshape(-1, classes)


def _priors(counts: Floats, sizes: Floats) -> Floats:
    """Raise the label counts to a power: 1 if they follow the classes' sizes, 0 if they are unrelated.

    Random labels tell how large the classes are, and chosen ones do not. The power is the slope of log size
    on log count, shrunk unless the fit is close. It is doubled since sizes found without priors are too even.
    """
    present = counts > 0

    def centred_logs(table: Floats) -> Floats:
        logs = np.log(np.where(present, table, 1))
        return present * (logs - logs.sum(axis=1, keepdims=True) / present.sum(axis=1, keepdims=True).clip(1))

    x, y = centred_logs(counts), centred_logs(sizes)
    xx, xy, yy = (np.sum(product, axis=1, keepdims=True) for product in (x * x, x * y, y * y))
    slope, r_squared = xy / (xx + _TINY), xy**2 / (xx * yy + _TINY)
    return np.where(present, counts, 1) ** ((2 * slope).clip(0, 1) * r_squared**2)


def _vote(walk: sp.csr_array, votes: Floats, held: Indices) -> Floats:
    """Average the votes over short walks, which stop at the `held` nodes."""
    held_votes = votes[held]
    for _ in range(_VOTING_STEPS):
        votes = walk @ votes
        votes[held] = held_votes
    return votes
