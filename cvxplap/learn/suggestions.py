"""Which points to label first: representatives of dominant sets that, together, cover the graph."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, Indices, as_count, tolerates_underflow
from cvxplap.graphs import Graph
from cvxplap.learn.dominant import DominantSets, dominant_sets, named
from cvxplap.learn.neighborhoods import find_neighborhoods, is_graph, read_graph
from cvxplap.learn.walks import affinity_matrix

_MAX_CELLS = 1000  # diffusion between the cells is dense
_MAX_DOUBLINGS = 12
_WIDEST_COVER = 0.7  # a diffusion that covers more of the graph says little about where it began
_LEAST_WEIGHT = 1e-200  # so that a sum of resistances stays finite
_LEAST_CHANCE = 1e-12  # smaller ones would lead to subnormal numbers, which are slow
_NEARBY_DOUBLINGS = 3  # a set is compared with those that a walk of 8 steps reaches


@tolerates_underflow
def suggest_labels(
    data: Any, budget: int, *, k: int | None = None, metric: str = "auto", labeled: Iterable[Any] = ()
) -> Any:
    """Return the `budget` points that are most worth labeling, the best first.

    The candidates are the heaviest members of the dominant sets. Each pick is the one whose diffusion over
    the graph, at all time scales, covers the most points not yet covered, weighted by its set's size and
    cohesion. A smaller budget gives the start of the same list.

    Parameters
    ----------
    data : (n, d) points, dense or sparse; a Graph; or a networkx graph
    budget : int
    k, metric
        For points, as for `neighbor_graph`.
    labeled : nodes
        Points that have a label already. They are not suggested, and their surroundings count as covered.

    Returns
    -------
    An array of row or node numbers, or a list of names if the nodes have names.
    """
    budget = as_count(budget, "budget", least=0)
    if is_graph(data):
        graph = cliques = read_graph(data)
    else:
        neighborhoods = find_neighborhoods(data, k, metric)
        graph, cliques = neighborhoods.shared_graph(), neighborhoods.mutual_graph()
    taken = np.unique(np.array([graph.index(node) for node in labeled], np.intp))
    if budget > graph.n - len(taken):
        raise ValueError(
            f"The budget is {budget}, but there are only {graph.n - len(taken)} unlabeled points."
        )
    sets = dominant_sets(cliques)
    picks = np.array(list(islice(_covering_picks(graph, sets, taken), budget)), np.intp)
    reserves = _by_rank(sets)
    picks = np.r_[picks, reserves[~np.isin(reserves, np.r_[taken, picks])]][:budget]
    return named(graph, picks)


def _covering_picks(graph: Graph, sets: DominantSets, taken: Indices) -> Iterator[int]:
    """Yield one representative for each cell of the graph, greedily."""
    representatives = sets.leaders
    if not len(representatives):
        return
    matrix = affinity_matrix(graph)
    cells = _grow_cells(matrix, representatives[_sample(len(representatives))])
    by_cohesion = np.argsort(-sets.cohesion, kind="stable")
    numbers, firsts = np.unique(cells[representatives[by_cohesion]], return_index=True)
    best_sets = by_cohesion[firsts[numbers >= 0]]
    times = _coverage(matrix, cells)
    trust = _trust(sets, best_sets, nearby=times[: _NEARBY_DOUBLINGS + 1][-1] ** 2)
    for cell in _greedy_cover(np.hstack(times), trust, np.setdiff1d(cells[taken], -1)):
        yield representatives[best_sets[cell]]


def _trust(sets: DominantSets, chosen: Indices, nearby: Floats) -> Floats:
    """Favour large sets, and ones more cohesive than those nearby: a sparse class then has its turn too.

    The root keeps the preference mild. Among texts, the most cohesive sets are near copies on narrow subjects.
    """
    sizes = 1 / np.bincount(sets.labels + 1, sets.weights**2)[1:][chosen]
    cohesion = sets.cohesion[chosen]
    return np.sqrt(np.sqrt(sizes) * cohesion * nearby.sum(axis=1) / (nearby @ cohesion))


def _sample(count: int) -> Indices:
    """Choose the sets that seed cells: most of the first, and some of the rest, for the sparse classes."""
    size = min(count, _MAX_CELLS)
    return np.arange(size) + ((count - size) * np.linspace(0, 1, size) ** 4).astype(int)


def _grow_cells(matrix: sp.csr_array, seeds: Indices) -> Indices:
    """Return each node's nearest seed (−1 for none), with an edge as long as its resistance."""
    from scipy.sparse.csgraph import dijkstra

    resistances = matrix.copy()
    resistances.data = 1 / np.maximum(matrix.data, _LEAST_WEIGHT)
    sources = dijkstra(resistances, indices=seeds, min_only=True, return_predecessors=True)[2]
    numbers = np.full(matrix.shape[0] + 1, -1)
    numbers[seeds] = np.arange(len(seeds))
    return numbers[np.maximum(sources, -1)]


def _coverage(matrix: sp.csr_array, cells: Indices) -> list[Floats]:
    """Return √(H_ab s_b), for a walk H of 1, 2, 4, ... steps between cells with shares s of the nodes.

    At each of these times, the square of a row's sum is the share of nodes that it covers.
    """
    inside = np.flatnonzero(cells >= 0)
    membership = sp.csr_array(
        (np.ones(len(inside)), (cells[inside], inside)), shape=(cells.max() + 1, len(cells))
    )
    flows = (membership @ matrix @ membership.T).toarray()
    walk = ((flows / flows.sum(axis=1, keepdims=True) + np.eye(len(flows))) / 2).astype(np.float32)
    shares = (membership.sum(axis=1) / len(inside)).astype(np.float32)
    times = [np.sqrt(walk * shares)]
    for _ in range(_MAX_DOUBLINGS):
        walk[walk < _LEAST_CHANCE] = 0
        walk = walk @ walk
        covers = np.sqrt(walk * shares)
        if np.median(covers.sum(axis=1)) ** 2 > _WIDEST_COVER:
            break
        times.append(covers)
    return times


def _greedy_cover(coverage: Floats, trust: Floats, taken: Indices) -> Iterator[int]:
    """Yield the rows by what they add to the cover. Gains only shrink, so few need to be recomputed."""
    covered = coverage[taken].max(axis=0, initial=0)
    queue = [(-np.inf, row) for row in np.setdiff1d(np.arange(len(coverage)), taken).tolist()]
    while queue:
        _, row = heapq.heappop(queue)
        gain = float(trust[row] * np.maximum(coverage[row] - covered, 0).sum())
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, row))
        else:
            covered = np.maximum(covered, coverage[row])
            yield row


def _by_rank(sets: DominantSets) -> Indices:
    """Order all nodes: every cluster's heaviest member, then every second heaviest, and the outliers last."""
    ranks = np.full(sets.graph.n, sets.graph.n)
    for members in sets.positions:
        ranks[members] = np.arange(len(members))
    return np.lexsort((sets.labels, ranks))
