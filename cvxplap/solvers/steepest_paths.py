"""The absolutely minimal Lipschitz extension, by steepest paths.

The steepest path of free nodes between two fixed ones must fall evenly. Fixing it, then the next steepest,
and so on gives the extension. As Kyng, Rao, Sachdeva and Spielman observe, the paths can be found in the
manner of quicksort: two searches keep just the nodes that lie on a path steeper than some pivot.

Heights are 60-bit integers. Where all edges are equally long, `lengths` is None and slopes are integers too, so every
comparison is exact, and no tie can stall the method. Otherwise each pivot leaves room for the rounding of the drops.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.compiled import in_place, inner
from cvxplap.solvers.slope_search import NEVER, Cones, Links, announce, border, spread_cones

_TOP = 2**60
_SAMPLE = 15  # paths, of whose slopes the pivot is the median
_ROUNDED_DROPS, _ROUNDED_LENGTHS = (
    1024,
    1e-9,
)  # what rounding can take from a path: in units of height, and as a share
_BUDGET = 200_000  # nodes that are searched between looks up, which takes a small part of a second


class Tasks(NamedTuple):
    """A stack. Task t is to fix each path among nodes[stretches[t, 0]:stretches[t, 1]] as steep as slopes[t].

    `places` is the inverse of `nodes`. Those that are `waiting` have yet to be put into a stretch.
    """

    stretches: Indices
    slopes: Any
    nodes: Indices
    places: Indices
    waiting: Mask
    free: Mask
    heights: Indices


def extend(links: sp.csr_array, known: Floats, observe: Callable[[float], None]) -> Floats:
    """Fill the NaNs of `known`, so that each rises as steeply as it falls. `links` holds the lengths, symmetrically.

    `observe` is told now and then what share of the nodes is left.
    """
    free, labels = np.isnan(known), np.unique(known[~np.isnan(known)])
    if len(labels) == 1 or not free.any():
        return np.where(free, labels[0], known)
    levels = (labels - labels[0]) / (labels[-1] - labels[0]) * _TOP
    order = reverse_cuthill_mckee(links, symmetric_mode=True)  # for the cache
    heights = np.where(free, 0, levels[labels.searchsorted(np.nan_to_num(known, nan=labels[0]))])
    heights = heights[order].astype(np.int64)
    _fix_all(links[order][:, order], heights, free[order], observe)
    values = np.empty(len(known))
    values[order] = np.interp(heights, np.floor(levels), labels)  # a plateau gets its label exactly
    return np.where(free, values, known)


def _fix_all(matrix: sp.csr_array, heights: Indices, free: Mask, observe: Callable[[float], None]) -> None:
    n, lengths = len(free), matrix.data / np.median(matrix.data) if np.ptp(matrix.data) else None
    links = Links(matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32))
    kind = np.int64 if lengths is None else np.float64
    cones, nodes = Cones.of(n, kind), np.arange(n, dtype=np.uint32)
    # Open tasks nest, each with one more that is still to come, and a stretch has fewer nodes than the one around it.
    stretches, slopes = np.zeros((2 * n + 2, 2), np.int64), np.zeros(2 * n + 2, kind)
    tasks, count = Tasks(stretches, slopes, nodes, nodes.copy(), np.zeros(n, bool), free, heights), 1
    stretches[0, 1] = n
    _announce_labels(links, cones, heights, free)
    while count:
        count = _work(links, lengths, cones, tasks, count, np.empty(_SAMPLE, kind))
        observe(np.count_nonzero(free) / n)


@in_place
def _announce_labels(links: Links, cones: Cones, heights: Indices, free: Mask) -> None:
    for node in range(len(free)):
        if not free[node]:
            announce(links, cones, node, heights[node])


@in_place
def _work(links: Links, lengths: Floats | None, cones: Cones, tasks: Tasks, count: int, sample: Any) -> int:
    """Work on the first `count` tasks for a while, and return how many are left."""
    budget = _BUDGET
    while count and budget > 0:
        count -= 1
        first, last, slope = tasks.stretches[count, 0], tasks.stretches[count, 1], tasks.slopes[count]
        budget -= last - first
        steep = cones.reached[: _find_steep(links, lengths, cones, tasks, tasks.nodes[first:last], slope)]
        for node in steep:
            tasks.waiting[node] = True
        for seed in steep:
            if not tasks.waiting[seed]:
                continue
            last = _gather_component(links, tasks, seed, first)
            pivot = _pivot(lengths, cones, tasks.nodes[first:last], slope, sample)
            if pivot > slope:
                for each in (slope, pivot):
                    tasks.stretches[count, 0], tasks.stretches[count, 1], tasks.slopes[count] = (
                        first,
                        last,
                        each,
                    )
                    count += 1
            else:
                _fix(links, cones, tasks, tasks.nodes[first:last])
            first = last
    return count


@inner
def _find_steep(
    links: Links, lengths: Floats | None, cones: Cones, tasks: Tasks, nodes: Indices, slope: Any
) -> int:
    """List in `cones.reached`, and count, the free ones of `nodes` that lie on a path at least so steep."""
    count, lowest = 0, NEVER
    for node in nodes:
        if tasks.free[node]:
            cones.reached[count], count = node, count + 1
            lowest = min(lowest, -border(links, lengths, cones, tasks.heights, tasks.free, node, 1, slope))
    for side in range(2):
        for node in cones.reached[:count]:
            cones.needs[node] = -cones.heights[node, 0] if side else lowest
            cones.heights[node, side] = border(
                links, lengths, cones, tasks.heights, tasks.free, node, side, slope
            )
        count = spread_cones(links, lengths, cones, count, side, slope)
    return count


@inner
def _gather_component(links: Links, tasks: Tasks, seed: int, first: int) -> int:
    """Swap the waiting nodes that are connected to `seed` into nodes[first:last], and return `last`."""
    _swap_into(tasks, seed, first)
    read, last = first, first + 1
    while read < last:
        node, read = tasks.nodes[read], read + 1
        for link in range(links.starts[node], links.starts[node + 1]):
            if tasks.waiting[links.ends[link]]:
                _swap_into(tasks, links.ends[link], last)
                last += 1
    return last


@inner
def _swap_into(tasks: Tasks, node: int, place: int) -> None:
    nodes, places, evicted = tasks.nodes, tasks.places, tasks.nodes[place]
    nodes[places[node]], places[evicted] = evicted, places[node]
    nodes[place], places[node], tasks.waiting[node] = node, place, False


@inner
def _pivot(lengths: Floats | None, cones: Cones, nodes: Indices, slope: Any, sample: Any) -> Any:
    """Return the slope of a middling one of the steeper paths just found, or `slope` if there is none."""
    count, stride = 0, 1 + len(nodes) // len(sample)
    for start in range(stride):
        for node in nodes[start::stride]:
            spare, length = (
                cones.heights[node, 0] + cones.heights[node, 1],
                cones.ways[node, 0] + cones.ways[node, 1],
            )
            if lengths is None:
                steeper = slope + spare // length
            else:
                steeper = slope + (spare * (1 - _ROUNDED_LENGTHS) - _ROUNDED_DROPS - len(nodes)) / length
            if steeper > slope and count < len(sample):
                place, count = count, count + 1
                while place and sample[place - 1] > steeper:
                    sample[place], place = sample[place - 1], place - 1
                sample[place] = steeper
        if 2 * count > len(sample):
            break
    return sample[count // 2] if count else slope


@inner
def _fix(links: Links, cones: Cones, tasks: Tasks, nodes: Indices) -> None:
    for node in nodes:
        spare = cones.heights[node, 0] + cones.heights[node, 1]  # what rounding the slope down has left over
        share = spare * cones.ways[node, 0] // (cones.ways[node, 0] + cones.ways[node, 1])
        tasks.heights[node], tasks.free[node] = cones.heights[node, 0] - np.int64(share), False
        announce(links, cones, node, tasks.heights[node])
