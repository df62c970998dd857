"""Proofs for p = inf. Walks prove the lower bound, and the midrange equation identifies the extension.

`links` is always the symmetric matrix of a graph's edges. Weights play no part.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.certificates.rounding import ROUNDING, enclose_sum
from cvxplap.compiled import compiled

_PATIENCE = 1.5e9  # looks along an edge, in the search for one barrier


class Walks(NamedTuple):
    """Walks along edges, each an array of nodes from a high label to a low one, and the flow on each."""

    nodes: list[list[int]]
    amounts: Floats

    def ends(self) -> tuple[Indices, Indices, Indices]:
        """Return the first node, the last node and the number of steps of each."""
        rows = np.array([(walk[0], walk[-1], len(walk) - 1) for walk in self.nodes], np.intp).reshape(-1, 3)
        return rows[:, 0], rows[:, 1], rows[:, 2]


def steepest_walk(links: sp.csr_array, values: Floats, free: Mask, edge: tuple[int, int]) -> list[int]:
    """Go on from an edge (high end, low end) uphill and downhill, as steeply as possible, to fixed nodes."""
    halves = []
    for node, heights in zip(edge, (values, -values), strict=True):
        half = [node]
        while free[node]:
            around = links.indices[links.indptr[node] : links.indptr[node + 1]]
            node = int(around[heights[around].argmax()])
            if heights[node] <= heights[half[-1]]:
                break
            half.append(node)
        halves.append(half)
    return halves[0][::-1] + halves[1]


def least_step(known: Floats, walk: list[int]) -> float:
    """Bound from below the largest step along a walk of any values that agree with `known`."""
    drop = known[walk[0]] - known[walk[-1]]
    return 0.0 if math.isnan(drop) else float(drop) / (len(walk) - 1) * (1 - ROUNDING)


def least_misfit(labels: Floats, walks: Walks, limit: float, q: float) -> float:
    """Bound from below the q-norm of f − labels, if no step of f exceeds `limit`.

    On a walk of d steps from a to b, the misfit at b less that at a is at least y_a − y_b − d · limit.
    Weigh these by the flows, add them up, and apply Hölder's inequality.
    """
    (firsts, lasts, steps), amounts = walks.ends(), walks.amounts.clip(0)
    drops = labels[firsts] - labels[lasts]
    excess, error = enclose_sum(np.r_[amounts * drops, -amounts * steps * limit])
    out, back = (np.bincount(ends, amounts, len(labels)) for ends in (firsts, lasts))
    counts = np.bincount(np.r_[firsts, lasts], minlength=len(labels))
    forces = np.abs(out - back) + ROUNDING * counts * (out + back)
    if not excess > error:
        return 0.0
    norm = forces.max()
    if q > 1:
        norm *= math.fsum((forces / norm) ** (q / (q - 1))) ** ((q - 1) / q)
    return (excess - error) / norm * (1 - 4 * ROUNDING)


def midrange_residual(links: sp.csr_array, values: Floats, free: Mask) -> float:
    """Return the largest distance of a free value from the mean of its highest and its lowest neighbour."""
    linked = np.flatnonzero(np.diff(links.indptr))
    around, starts = values[links.indices], links.indptr[linked]
    up, down = (extreme.reduceat(around, starts) - values[linked] for extreme in (np.maximum, np.minimum))
    return float(np.abs(up + down)[free[linked]].max(initial=0)) / 2


def prove_extension_error(links: sp.csr_array, values: Floats, free: Mask) -> float:
    """Bound the distance of `values` from the extension of their fixed part, or return infinity.

    Values that are nowhere below their midrange, nor below a label, lie above the extension. Such a barrier
    is found on each side by raising values on a grid of integers, where the test is exact.
    """
    if not free.any() or not np.ptp(values):
        return 0.0
    exponent = max(math.frexp(np.abs(values).max())[1] - 51, -1000)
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
