"""The absolutely minimal Lipschitz extension, by steepest paths.

The steepest path of free nodes between two fixed ones must fall evenly. Fixing it, then the next steepest,
and so on gives the extension. As Kyng, Rao, Sachdeva and Spielman observe, the paths can be found in the
manner of quicksort: two searches keep just the nodes that lie on a path steeper than some pivot.

Heights are 60-bit integers, so every comparison of slopes is exact, and no tie can stall the method.
"""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.compiled import compiled

_TOP = 2**60
_NEVER = 2**62


def extend(links: sp.csr_array, known: Floats) -> Floats:
    """Fill the NaNs of `known`, each with the midrange of its neighbours. `links` must be symmetric."""
    free, labels = np.isnan(known), np.unique(known[~np.isnan(known)])
    if len(labels) == 1 or not free.any():
        return np.where(free, labels[0], known)
    levels = (labels - labels[0]) / (labels[-1] - labels[0]) * _TOP
    order = reverse_cuthill_mckee(links, symmetric_mode=True)  # for the cache
    links = links[order][:, order]
    heights = np.where(free, 0, levels[labels.searchsorted(np.nan_to_num(known, nan=labels[0]))])
    heights = heights[order].astype(np.int64)
    _fix_all(links.indptr.astype(np.uint32), links.indices.astype(np.uint32), heights, free[order])
    values = np.empty(len(known))
    values[order] = np.interp(heights, np.floor(levels), labels)  # a plateau gets its label exactly
    return np.where(free, values, known)


@compiled
def _fix_all(starts: Indices, links: Indices, heights: Indices, free: Mask) -> None:
    """Work off tasks (first, last, slope): fix each path among nodes[first:last] that is at least so steep.

    Side 0 of each array looks uphill. Side 1 looks downhill, and holds negated heights.
    """
    n = len(free)
    borders, needs = np.full((2, n), -_NEVER), np.full(n, _NEVER)
    cones, hops = np.empty((2, n), np.int64), np.empty((2, n), np.int64)
    nodes, places, waiting = np.arange(n), np.arange(n), np.zeros(n, np.bool_)
    for node in np.flatnonzero(~free):
        _announce(node, heights[node], starts, links, borders)
    tasks = [(0, n, 0)]
    while tasks:
        first, last, slope = tasks.pop()
        steep = nodes[first:last][free[nodes[first:last]]]
        for side in range(2):
            lowest = _NEVER
            for node in steep:
                lowest = min(lowest, slope - borders[1, node])
            for node in steep:
                needs[node] = -cones[0, node] if side else lowest
            steep = _spread_cones(steep, slope, starts, links, borders[side], needs, cones[side], hops[side])
        for node in steep:
            waiting[node] = True
        for seed in steep:
            if not waiting[seed]:
                continue
            last = _gather_component(seed, first, starts, links, waiting, nodes, places)
            pivot = _pivot(nodes[first:last], slope, cones, hops)
            if pivot > slope:
                tasks.append((first, last, slope))
                tasks.append((first, last, pivot))
            else:
                for node in nodes[first:last]:
                    spare = cones[0, node] + cones[1, node]  # what rounding the slope down has left over
                    heights[node] = cones[0, node] - spare * hops[0, node] // (hops[0, node] + hops[1, node])
                    free[node] = False
                    _announce(node, heights[node], starts, links, borders)
            first = last


@compiled
def _announce(node: int, height: int, starts: Indices, links: Indices, borders: Indices) -> None:
    """Keep each node's highest and lowest fixed neighbour up to date."""
    for other in links[starts[node] : starts[node + 1]]:
        borders[0, other] = max(borders[0, other], height)
        borders[1, other] = max(borders[1, other], -height)


@compiled
def _spread_cones(
    nodes: Indices,
    slope: int,
    starts: Indices,
    links: Indices,
    borders: Indices,
    needs: Indices,
    cones: Indices,
    hops: Indices,
) -> Indices:
    """Set cones[i] to the greatest (fixed height − slope · hops), and return where that meets needs[i].

    All edges are equally long, so a sorted list of sources and a plain queue do the work of Dijkstra's heap.
    """
    sources = nodes[borders[nodes] - slope >= needs[nodes]]
    sources = sources[np.argsort(-borders[sources])]
    queue, taken, read, written = np.empty(len(nodes), np.int64), 0, 0, 0
    while taken < len(sources) or read < written:
        if read == written or (taken < len(sources) and borders[sources[taken]] >= cones[queue[read]]):
            node, taken = sources[taken], taken + 1
            if needs[node] < _NEVER:
                cones[node], hops[node], needs[node], queue[written] = borders[node] - slope, 1, _NEVER, node
                written += 1
            continue
        node, read = queue[read], read + 1
        height = cones[node] - slope
        for link in range(starts[node], starts[node + 1]):
            other = links[link]
            if height >= needs[other]:
                cones[other], hops[other], needs[other] = height, hops[node] + 1, _NEVER
                queue[written] = other
                written += 1
    for node in nodes:
        needs[node] = _NEVER
    return queue[:written]


@compiled
def _gather_component(
    seed: int, first: int, starts: Indices, links: Indices, waiting: Mask, nodes: Indices, places: Indices
) -> int:
    """Swap the waiting nodes that are connected to `seed` into nodes[first:last], and return `last`."""
    waiting[seed] = False
    _swap_into(seed, first, nodes, places)
    read, last = first, first + 1
    while read < last:
        node, read = nodes[read], read + 1
        for link in range(starts[node], starts[node + 1]):
            if waiting[links[link]]:
                waiting[links[link]] = False
                _swap_into(np.int64(links[link]), last, nodes, places)
                last += 1
    return last


@compiled
def _swap_into(node: int, place: int, nodes: Indices, places: Indices) -> None:
    evicted = nodes[place]
    nodes[places[node]], places[evicted] = evicted, places[node]
    nodes[place], places[node] = node, place


@compiled
def _pivot(nodes: Indices, slope: int, cones: Indices, hops: Indices) -> int:
    """Return the slope of a middling one of the steeper paths just found, or `slope` if there is none."""
    gains, count = np.empty(len(nodes), np.int64), 0
    for node in nodes:
        gains[count] = (cones[0, node] + cones[1, node]) // (hops[0, node] + hops[1, node])
        count += gains[count] > 0
    sample = gains[: count : 1 + count // 32].copy()
    return slope + sample[np.argsort(sample)[len(sample) // 2]] if count else slope
