"""Proofs for p = inf. A walk proves the lower bound, and the midrange equation identifies the extension.

`links` is always the symmetric matrix of the lengths of the edges of `program.extension`. Weights play no part. The
midrange of a node's neighbours is the value from which the steepest rise equals the steepest fall.
"""

import math

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.certificates.gap import Gap
from cvxplap.compiled import in_place, inner
from cvxplap.logs import exp
from cvxplap.program import Program, Total
from cvxplap.rounding import ROUNDING

_PATIENCE = 1.5e9  # looks along an edge, in the search for one barrier
_GRID_DIGITS, _FINEST_GRID = 51, -1000  # two heights on the grid add up exactly, and no step of it underflows


def links_of(program: Program) -> sp.csr_array:
    """Return the links."""
    edges = program.extension
    assert edges is not None
    lengths = np.ones(len(edges.heads)) if edges.spacing is None else edges.spacing[0]
    upper = sp.csr_array((lengths, (edges.heads, edges.tails)), shape=(program.size,) * 2)
    return upper + upper.T


def length_of(links: sp.csr_array, walk: list[int]) -> float:
    """Return the length of a walk, correctly rounded."""
    return math.fsum(links[walk[:-1], walk[1:]]) if len(walk) > 1 else 0.0


def _extended(program: Program) -> Mask:
    """Return the nodes that are neither fixed nor labeled by a penalty."""
    free, (heads, tails) = program.free[: program.size].copy(), program.edges
    free[heads[tails >= program.size]] = False
    return free


def steepest_walk(program: Program, links: sp.csr_array, values: Floats) -> list[int]:
    """Go on from the steepest edge uphill and downhill, as steeply as possible, to fixed nodes."""
    heads, tails = program.edges
    if not (z := program.terms[0].differences(values)).any():
        return []
    steepest, halves = np.abs(z).argmax(), []
    ends = sorted((int(heads[steepest]), int(tails[steepest])), key=lambda node: -values[node])
    for node, heights in zip(ends, (values, -values), strict=True):
        half = [node]
        while program.free[node]:
            around = slice(links.indptr[node], links.indptr[node + 1])
            slopes = (heights[links.indices[around]] - heights[node]) / links.data[around]
            node = int(links.indices[around][slopes.argmax()])
            if heights[node] <= heights[half[-1]]:
                break
            half.append(node)
        halves.append(half)
    return halves[0][::-1] + halves[1]


def prove_walk_gap(program: Program, links: sp.csr_array, values: Floats, walk: list[int]) -> Gap:
    """No values that meet the fixed ones can fall along the walk more gently than evenly."""
    objective = program.objective(values)
    if not (steepest := np.abs(program.terms[0].differences(values)).max(initial=0)):
        return Gap(objective, objective, 0.0)
    drop = float(np.nan_to_num(program.known[walk[0]] - program.known[walk[-1]]))
    share = drop / length_of(links, walk) / steepest * (1 - ROUNDING)
    return Gap(
        objective, Total(share - exp(objective.log_doubt - objective.log_size), objective.log_size), 1 - share
    )


def midrange_residual(program: Program, links: sp.csr_array, values: Floats) -> float:
    """Return the largest distance of a free value from the midrange of its neighbours."""
    return _largest_shortfall(*_layout(links), np.array(values), _extended(program))


def _layout(links: sp.csr_array) -> tuple[Indices, Indices, Floats]:
    """Return the starts, the neighbours, and the slope of a unit rise along each link."""
    return (
        links.indptr.astype(np.uint32),
        links.indices.astype(np.uint32),
        links.data.min(initial=np.inf) / links.data,
    )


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
    # With equal lengths the test is exact. With others, the rise must be less than the fall by their rounding.
    layout, margin, widest = _layout(links), 1 + ROUNDING * (np.ptp(links.data) > 0), 0
    for side in (values, -values):
        heights = np.ceil(np.ldexp(side, -exponent)) + 1  # the 1 covers underflow
        barrier = heights.copy()
        if not _raise_to_midrange(*layout, barrier, free, margin):
            return math.inf
        widest = max(widest, int((barrier - heights).max()))
    return math.ldexp(widest + 2, exponent)


def _raise_to_midrange(
    starts: Indices, ends: Indices, gains: Floats, heights: Floats, free: Mask, margin: float
) -> bool:
    doubtful, looks = free.copy(), 0
    while doubtful.any() and looks < _PATIENCE:
        looks += _sweep(starts, ends, gains, heights, free, margin, doubtful)
    return not doubtful.any() and heights.max() < 2.0 ** (_GRID_DIGITS + 1)


@in_place
def _sweep(
    starts: Indices, ends: Indices, gains: Floats, heights: Floats, free: Mask, margin: float, doubtful: Mask
) -> int:
    """Raise each doubtful node that is below its midrange, and doubt it and its neighbours. Count the looks."""
    looks = len(free)
    for node in range(len(free)):
        if doubtful[node]:
            shortfall = _shortfall(starts, ends, gains, heights, node, margin)
            doubtful[node], looks = shortfall > 0 and margin > 1, looks + starts[node + 1] - starts[node]
            if shortfall > 0:
                heights[node] += np.ceil(shortfall)
                for other in ends[starts[node] : starts[node + 1]]:
                    doubtful[other] = free[other]
    return looks


@in_place
def _largest_shortfall(starts: Indices, ends: Indices, gains: Floats, heights: Floats, free: Mask) -> float:
    largest = 0.0
    for node in range(len(free)):
        if free[node]:
            largest = max(largest, abs(_shortfall(starts, ends, gains, heights, node, 1.0)))
    return largest


@inner
def _shortfall(
    starts: Indices, ends: Indices, gains: Floats, heights: Floats, node: int, margin: float
) -> float:
    """Return the move that would even out a node's steepest rise, times `margin`, and its steepest fall."""
    rise = fall = -np.inf
    gain_up = gain_down = 0.0
    for link in range(starts[node], starts[node + 1]):
        slope = (heights[ends[link]] - heights[node]) * gains[link]
        rise, gain_up = (slope, gains[link]) if slope > rise else (rise, gain_up)
        fall, gain_down = (-slope, gains[link]) if -slope > fall else (fall, gain_down)
    return (margin * rise - fall) / (gain_up + gain_down) if gain_up else 0.0
