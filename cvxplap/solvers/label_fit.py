"""The penalized model at p = inf: the least change of the labels that lets every step stay within a limit.

Only the labeled nodes are unknowns. Two of them a distance d apart may differ by d · limit, and such a wall
joins the program once a search of the graph finds it broken.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order, dijkstra

from cvxplap.arrays import Floats, Indices
from cvxplap.certificates.extension import length_of
from cvxplap.program import Flow, Program, Term, Wall
from cvxplap.rounding import ROUNDING
from cvxplap.solvers import newton
from cvxplap.solvers.iterate import Iterate, Request

Walk = list[int]
"""Nodes along edges, from a high label down to a low one."""


def fit_labels(
    links: sp.csr_array, penalty: Term, labels: Floats, limit: float, request: Request
) -> Iterator[tuple[Floats, list[Walk], Flow]]:
    """Yield ever better labels that meet the limit, the walks that hold them, and the flow on the penalty and these.

    `labels` holds a value for each node, with NaN for "unlabeled".
    """
    nodes, fitted = penalty.heads, labels
    places = np.arange(len(nodes), dtype=np.int32)
    alone = replace(penalty, heads=places, tails=places + len(nodes))
    found: dict[tuple[int, int], Walk] = {}
    fits: Iterator[Iterate] = iter(())
    flow = Flow.of(np.zeros(len(nodes)), np.ones(len(nodes)))
    while True:
        (below, downhill), (above, uphill) = (
            _envelope(links, side * fitted, nodes, limit) for side in (1, -1)
        )
        before = len(found)
        for walk in [*downhill, *(walk[::-1] for walk in uphill)]:
            found.setdefault((walk[0], walk[-1]), walk)
        if len(found) > before:
            highs, lows = nodes.searchsorted(list(found)).astype(np.int32).T.copy()
            rises = limit * np.array([length_of(links, walk) for walk in found.values()])
            walls = Term(Wall(), highs, lows, np.ones(len(found)), offsets=rises)
            program = Program((alone, walls), np.r_[np.full(len(nodes), np.nan), labels[nodes]], len(nodes))
            fits = newton.iterates(program, request._replace(start=None))
        else:
            yield np.where(below == -above, fitted, below / 2 - above / 2), list(found.values()), flow
        if (fit := next(fits, None)) is None:
            return
        assert fit.flow is not None
        fitted, flow = labels.copy(), fit.flow
        fitted[nodes] = fit.values[: len(nodes)] + fit.shift


def _envelope(
    links: sp.csr_array, labels: Floats, nodes: Indices, limit: float
) -> tuple[Floats, list[list[int]]]:
    """Raise each label to the greatest (other label − limit · distance). Return the walks that do so, too."""
    n, top = len(labels), labels[nodes].max()
    head_start = min(limit * links.data.min(initial=1), 1.0)  # keeps the extra edges stored and finite
    # An extra node n reaches each label by an edge that is the shorter, the higher the label.
    lengths = np.r_[limit * links.data, top - labels[nodes] + head_start]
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
        raised[node] = max(labels[node], raised[walks[node][-1]] - limit * length_of(links, walks[node]))
    noise = ROUNDING / 8 * np.abs(labels[nodes]).max()
    raised = np.where(raised - labels > noise, raised, labels)
    return raised, [walk[::-1] for node, walk in walks.items() if raised[node] > labels[node]]


def _tree(previous: Indices) -> sp.csr_array:
    children = np.flatnonzero(previous >= 0)
    return sp.csr_array((np.ones(len(children)), (previous[children], children)), shape=previous.shape * 2)
