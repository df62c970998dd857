"""The search for the greatest (fixed height − slope · distance) at each of some free nodes.

Side 0 looks uphill. Side 1 looks downhill, and works on negated heights.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.compiled import inner

NEVER = 2**62
_DEEPEST = 2.0**61  # a drop that is below every height, and still fits an integer


class Links(NamedTuple):
    """The neighbours of node i are ends[starts[i]:starts[i + 1]]."""

    starts: Indices
    ends: Indices


class Cones(NamedTuple):
    """The state of the search. The first three arrays have a column for each side.

    Attributes
    ----------
    extremes : the highest fixed neighbour of each node
    heights, ways : the height of the highest cone over it, and the distance from the tip
    needs : the least height that would be news to it, or NEVER if it is not being searched
    reached : the nodes to search, and afterwards those that the cones have reached
    tips, sources, bands, queue, is_queued : scratch
    """

    extremes: Indices
    heights: Indices
    ways: Any
    needs: Indices
    tips: Indices
    reached: Indices
    sources: Indices
    bands: Indices
    queue: Indices
    is_queued: Mask

    @classmethod
    def of(cls, n: int, kind: type) -> Self:
        """Return the state for n nodes, with distances of this kind."""
        extremes, heights = np.full((2, n, 2), -NEVER)
        (needs, tips), (reached, sources, bands, queue) = (
            np.full((2, n), NEVER),
            np.empty((4, n + 2), np.uint32),
        )
        return cls(
            extremes,
            heights,
            np.empty((n, 2), kind),
            needs,
            tips,
            reached,
            sources,
            bands,
            queue,
            np.zeros(n, bool),
        )


@inner
def announce(links: Links, cones: Cones, node: int, height: int) -> None:
    """Tell the neighbours of a node that has been fixed."""
    for other in links.ends[links.starts[node] : links.starts[node + 1]]:
        cones.extremes[other, 0] = max(cones.extremes[other, 0], height)
        cones.extremes[other, 1] = max(cones.extremes[other, 1], -height)


@inner
def _drop(lengths: Floats | None, link: int, slope: Any) -> tuple[Any, Any]:
    """Return by how much a cone falls along a link, and the link's length."""
    if lengths is None:
        return np.int64(slope), 1  # cast, or the compiler would make a float of the other branch's drop too
    return np.int64(min(slope * lengths[link], _DEEPEST)), lengths[link]


@inner
def border(
    links: Links,
    lengths: Floats | None,
    cones: Cones,
    fixed: Indices,
    free: Mask,
    node: int,
    side: int,
    slope: Any,
) -> int:
    """Return the highest cone that a fixed neighbour casts on a node, and note its distance."""
    if lengths is None:
        cones.ways[node, side] = 1
        return cones.extremes[node, side] - _drop(lengths, 0, slope)[0]
    best = -NEVER
    for link in range(links.starts[node], links.starts[node + 1] * (cones.extremes[node, side] > -NEVER)):
        drop, length = _drop(lengths, link, slope)
        height = (1 - 2 * side) * fixed[links.ends[link]] - drop
        if not free[links.ends[link]] and height > best:
            best, cones.ways[node, side] = height, length
    return best


@inner
def spread_cones(
    links: Links, lengths: Floats | None, cones: Cones, count: int, side: int, slope: Any
) -> int:
    """Spread the `heights` of reached[:count] among them. Keep those whose needs are met, and count them.

    Each round takes the cones one edge further, and starts those that are about as high. With equal lengths no node
    is then visited twice, and with others it is visited again whenever it rises.
    """
    nodes, needs, heights, queue = cones.reached[:count], cones.needs, cones.heights, cones.queue
    total, top, step = _sort_sources(cones, nodes, side), 0, int(min(slope, _DEEPEST))
    taken = read = write = 0
    while taken < total or read != write:
        top = max(top - step, -NEVER)
        while taken < total and (read == write or cones.tips[taken] > top):
            top = cones.tips[taken] - step if read == write else top
            if cones.tips[taken] == heights[cones.sources[taken], side]:  # or a higher cone has covered it
                write = _enqueue(cones, cones.sources[taken], write, count)
            taken += 1
        end = write
        while read != end:
            node, read = queue[read], read + 1 if read < count else 0
            cones.is_queued[node], own = False, heights[node, side]
            for link in range(links.starts[node], links.starts[node + 1]):
                other, (drop, length) = links.ends[link], _drop(lengths, link, slope)
                if own - drop >= needs[other]:
                    heights[other, side], needs[other] = own - drop, own - drop + 1
                    cones.ways[other, side] = cones.ways[node, side] + length
                    write = _enqueue(cones, other, write, count)
    count = 0
    for node in nodes:
        nodes[count], count = node, count + (heights[node, side] > -NEVER)
        needs[node] = NEVER
    return count


@inner
def _enqueue(cones: Cones, node: int, write: int, last: int) -> int:
    """Put a node into the circular queue unless it is there, and return the next place."""
    cones.queue[write] = node
    write, cones.is_queued[node] = write + (not cones.is_queued[node]), True
    return write if write <= last else 0


@inner
def _sort_sources(cones: Cones, nodes: Indices, side: int) -> int:
    """List and count the nodes whose needs are already met, in bands of falling height. The others lose theirs."""
    heights, needs, total, top, bottom = cones.heights, cones.needs, 0, -NEVER, NEVER
    for node in nodes:
        if heights[node, side] >= needs[node]:
            needs[node], cones.queue[total], total = heights[node, side] + 1, node, total + 1
            top, bottom = max(top, heights[node, side]), min(bottom, heights[node, side])
        else:
            heights[node, side] = -NEVER
    bands, per_height = cones.bands[: total + 2], total / (top - bottom + 1.0)
    bands[:] = 0
    for node in cones.queue[:total]:
        bands[int((top - heights[node, side]) * per_height) + 1] += 1
    for band in range(total):
        bands[band + 1] += bands[band]
    for node in cones.queue[:total]:
        band = int((top - heights[node, side]) * per_height)
        cones.sources[bands[band]], cones.tips[bands[band]] = node, heights[node, side]
        bands[band] += 1
    return total
