"""Proofs for p = inf. A walk proves the lower bound, and the midrange equation identifies the extension.

`links` is always the symmetric matrix of the edges of `program.extension`. Weights play no part.
"""

import math

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.certificates.gap import Gap
from cvxplap.compiled import compiled
from cvxplap.logs import exp
from cvxplap.program import Program, Total
from cvxplap.rounding import ROUNDING

_PATIENCE = 1.5e9  # looks along an edge, in the search for one barrier
_GRID_DIGITS, _FINEST_GRID = 51, -1000  # two heights on the grid add up exactly, and no step of it underflows


def links_of(program: Program) -> sp.csr_array:
    """Return the links."""
    edges = program.extension
    assert edges is not None
    upper = sp.csr_array(
        (np.ones(len(edges.heads), bool), (edges.heads, edges.tails)), shape=(program.size,) * 2
    )
    return upper + upper.T


def _extended(program: Program) -> Mask:
    """Return the nodes that are neither fixed nor labeled by a penalty."""
    free, (heads, tails) = program.free[: program.size].copy(), program.edges
    free[heads[tails >= program.size]] = False
    return free


def steepest_walk(program: Program, links: sp.csr_array, values: Floats) -> list[int]:
    """Go on from the steepest edge uphill and downhill, as steeply as possible, to fixed nodes."""
    heads, tails = program.edges
    if not (z := values[heads] - values[tails]).any():
        return []
    steepest, halves = np.abs(z).argmax(), []
    ends = sorted((int(heads[steepest]), int(tails[steepest])), key=lambda node: -values[node])
    for node, heights in zip(ends, (values, -values), strict=True):
        half = [node]
        while program.free[node]:
            around = links.indices[links.indptr[node] : links.indptr[node + 1]]
            node = int(around[heights[around].argmax()])
            if heights[node] <= heights[half[-1]]:
                break
            half.append(node)
        halves.append(half)
    return halves[0][::-1] + halves[1]


def prove_walk_gap(program: Program, values: Floats, walk: list[int]) -> Gap:
    """No values that meet the fixed ones can fall along the walk more gently than evenly."""
    objective = program.objective(values)
    if not (steepest := np.abs(program.terms[0].differences(values)).max(initial=0)):
        return Gap(objective, objective, 0.0)
    drop = float(np.nan_to_num(program.known[walk[0]] - program.known[walk[-1]]))
    share = drop / (len(walk) - 1) / steepest * (1 - ROUNDING)
    return Gap(
        objective, Total(share - exp(objective.log_doubt - objective.log_size), objective.log_size), 1 - share
    )


def midrange_residual(program: Program, links: sp.csr_array, values: Floats) -> float:
    """Return the largest distance of a free value from the mean of its highest and its lowest neighbour."""
    linked = np.flatnonzero(np.diff(links.indptr))
    around, starts = values[links.indices], links.indptr[linked]
    up, down = (extreme.reduceat(around, starts) - values[linked] for extreme in (np.maximum, np.minimum))
    return float(np.abs(up + down)[_extended(program)[linked]].max(initial=0)) / 2


def prove_extension_error(program: Program, values: Floats) -> float:
    """Bound the distance of `values` from the extension of the labels, or return infinity if labels give way.

    Values that are nowhere below their midrange, nor below a label, lie above the extension. Such a barrier
    is found on each side by raising values on a grid of integers, where the test is exact.
    """
    penalties = [term for term in program.terms if term is not program.extension]
    if any(
        term.function.sizes(term.differences(values)).any()
        for term in penalties
        if not term.function.is_constraint
    ):
        return math.inf
    links, free, values = links_of(program), _extended(program), values[: program.size]
    if not free.any() or not np.ptp(values):
        return 0.0
    exponent = max(math.frexp(np.abs(values).max())[1] - _GRID_DIGITS, _FINEST_GRID)
    starts, ends = links.indptr.astype(np.uint32), links.indices.astype(np.uint32)
    widest = 0
    for side in (values, -values):
        heights = np.ceil(np.ldexp(side, -exponent)).astype(np.int64) + 1  # the 1 covers underflow
        barrier = heights.copy()
        if not _raise_to_midrange(starts, ends, barrier, free.copy(), _PATIENCE):
            return math.inf
        widest = max(widest, int((barrier - heights).max()))
    return math.ldexp(widest + 2, exponent)


@compiled
def _raise_to_midrange(starts: Indices, ends: Indices, heights: Indices, free: Mask, patience: float) -> bool:
    doubtful, settled = free.copy(), False
    while not settled and patience > 0:
        settled, patience = True, patience - len(free)
        for node in range(len(free)):
            if not doubtful[node]:
                continue
            doubtful[node], around = False, ends[starts[node] : starts[node + 1]]
            highest = lowest = heights[around[0]]
            for other in around:
                highest, lowest = max(highest, heights[other]), min(lowest, heights[other])
            patience -= len(around)
            if 2 * heights[node] < highest + lowest:
                heights[node], settled = (highest + lowest + 1) >> 1, False
                for other in around:
                    doubtful[other] = free[other]
    return settled
