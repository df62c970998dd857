"""The penalized model at p = inf: the least change of the labels that lets every step stay within a limit.

Only the labeled nodes are unknowns. Two of them d edges apart may differ by d · limit, and such a constraint
joins the problem once a search of the graph finds it broken.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order, dijkstra
from scipy.sparse.linalg import spsolve

from cvxplap.arrays import Floats, Indices
from cvxplap.certificates.lipschitz import Walks
from cvxplap.certificates.rounding import ROUNDING
from cvxplap.graphs.edges import label_components
from cvxplap.models.model import penalty_term
from cvxplap.program import Program


def fit_labels(links: sp.csr_array, labels: Floats, limit: float, q: float) -> Iterator[tuple[Floats, Walks]]:
    """Yield ever better labels that meet the limit, with the flows that hold them. NaN means "unlabeled"."""
    nodes, fitted, walks = np.flatnonzero(~np.isnan(labels)), labels, Walks([], np.empty(0))
    found: dict[tuple[int, int], list[int]] = {}
    attempts: Iterator[tuple[Floats, Floats]] = iter(())
    while True:
        (below, downhill), (above, uphill) = (
            _envelope(links, side * fitted, nodes, limit) for side in (1, -1)
        )
        before = len(found)
        for walk in [*downhill, *(walk[::-1] for walk in uphill)]:
            found.setdefault((walk[0], walk[-1]), walk)
        feasible = np.where(below == -above, fitted, below / 2 - above / 2)
        if len(found) > before:
            walks = Walks(list(found.values()), np.empty(0))
            attempts = _fit(labels, nodes, walks, limit, q, (feasible - labels)[nodes])
        else:
            yield feasible, walks
        if (attempt := next(attempts, None)) is None:
            return
        fitted, walks = labels.copy(), walks._replace(amounts=attempt[1])
        fitted[nodes] += attempt[0]


def _envelope(
    links: sp.csr_array, labels: Floats, nodes: Indices, limit: float
) -> tuple[Floats, list[list[int]]]:
    """Raise each label to the greatest (other label − limit · distance). Return the walks that do so, too."""
    n, top = len(labels), labels[nodes].max()
    # An extra node n reaches each label by an edge that is the shorter, the higher the label.
    lengths = np.r_[np.full(links.nnz, limit), top - labels[nodes] + limit]
    layout = np.r_[links.indices, nodes].astype(np.int32), np.r_[links.indptr, len(lengths)].astype(np.int32)
    search = sp.csr_array((lengths, *layout), shape=(n + 1, n + 1))
    previous = dijkstra(search, indices=n, return_predecessors=True)[1]
    raised, walks = labels.copy(), {}
    for node in nodes[previous[nodes] != n].tolist():
        walk = walks[node] = [node, int(previous[node])]
        while np.isnan(labels[walk[-1]]):
            walk.append(int(previous[walk[-1]]))
    order = breadth_first_order(_tree(previous), n, return_predecessors=False)
    for node in order[np.isin(order, list(walks))].tolist():
        raised[node] = max(labels[node], raised[walks[node][-1]] - limit * (len(walks[node]) - 1))
    noise = ROUNDING / 8 * np.abs(labels[nodes]).max()
    raised = np.where(raised - labels > noise, raised, labels)
    return raised, [walk[::-1] for node, walk in walks.items() if raised[node] > labels[node]]


def _tree(previous: Indices) -> sp.csr_array:
    children = np.flatnonzero(previous >= 0)
    return sp.csr_array((np.ones(len(children)), (previous[children], children)), shape=previous.shape * 2)


def _fit(
    labels: Floats, nodes: Indices, walks: Walks, limit: float, q: float, guess: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """Yield each conic attempt's changes of the labels, and its multiplier of each walk."""
    from cvxplap.program.cones import ConeProgram
    from cvxplap.solvers.conic import conic_iterates

    k, (firsts, lasts, steps) = len(nodes), walks.ends()
    room = limit * steps - (labels[firsts] - labels[lasts])
    unit = -room.min() if room.min() < 0 else limit
    firsts, lasts, room = nodes.searchsorted(firsts), nodes.searchsorted(lasts), room / unit
    program = Program((penalty_term(np.arange(k), k, q, 1.0),), np.r_[np.full(k, np.nan), np.zeros(k)], k)
    stated: list = []

    def constraints(cones: ConeProgram) -> list:
        stated[:] = [cones.f[firsts] - cones.f[lasts] <= room]
        return stated

    start = program.anchored(guess / unit)
    for iterate in conic_iterates(program, "clarabel", start=start, constraints=constraints):
        if iterate.flow is not None:
            changes, amounts = iterate.values[:k], np.atleast_1d(stated[0].dual_value)
            tight = amounts / amounts.max() > room - changes[firsts] + changes[lasts]
            polished = _polish(firsts, lasts, room, tight, k, q) if q > 1 else None
            if polished is not None and _norm(polished, q) <= _norm(changes, q) * (1 + 1e-9):
                changes = polished
            yield changes * unit, amounts


def _norm(changes: Floats, q: float) -> float:
    largest = np.abs(changes).max() or 1.0
    return largest * float(np.linalg.norm(changes / largest, q))


def _polish(
    firsts: Indices, lasts: Indices, room: Floats, tight: np.ndarray, k: int, q: float
) -> Floats | None:
    """Tight walks tie the labels into rigid clusters. Slide each to its best place, to rounding."""
    identity = sp.eye_array(k, format="csr")
    differences = identity[firsts] - identity[lasts]
    for _ in range(20):
        clusters = np.unique(label_components(k, firsts[tight], lasts[tight]), return_inverse=True)[1]
        ties, pins = differences[tight], identity[np.unique(clusters, return_index=True)[1]]
        offsets = np.atleast_1d(spsolve((ties.T @ ties + pins.T @ pins).tocsc(), ties.T @ room[tight]))
        reach = np.zeros(clusters.max() + 1)
        np.maximum.at(reach, clusters, np.abs(offsets))
        shifts, scales = np.zeros(len(reach)), np.where(reach > 0, reach, 1)[clusters]
        for halving in range(1, 55):
            changes = (offsets + shifts[clusters]) / scales
            slopes = np.bincount(clusters, np.sign(changes) * np.abs(changes) ** (q - 1))
            shifts -= np.sign(slopes) * reach / 2**halving
        changes = offsets + shifts[clusters]
        broken = differences @ changes > room + 1e-12 * (1 + np.abs(room))
        if not broken.any():
            return changes
        tight = tight | broken
    return None
