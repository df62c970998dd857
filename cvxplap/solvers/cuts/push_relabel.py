"""Goldberg and Tarjan's maximum flow on one set of nodes, from any flow that keeps to the capacities.

A node's costs can absorb any inflow between two limits. On `side` 0, inflow above the upper limit is an excess, and is
pushed along arcs to nodes that are below theirs. Side 1 is the mirror image: inflow below the lower limit is pushed
against the arcs. Neither side makes new work for the other.
"""

from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Indices
from cvxplap.compiled import inner, prefetch
from cvxplap.solvers.cuts.levels import TIE
from cvxplap.solvers.cuts.network import CAPACITY, FLOW, Arcs

FAR = 2**30
"""The distance of a node that a search has not reached. One that plays no further part has FAR + 1."""

_AHEAD = 16  # nodes down a queue, whose memory is fetched while the present one is worked on
_LOOKS_PER_VISIT = 4  # so many nodes are looked at in the time that a search takes to visit one


class Loads(NamedTuple):
    """What flows into each node, its (n, 2) limits with the lower one negated, and its distance in a search."""

    inflows: Floats
    limits: Floats
    distances: Indices


@inner
def excess(loads: Loads, node: int, side: int) -> float:
    """Return what a node must get rid of or, if negative, what it has room for."""
    return (1 - 2 * side) * loads.inflows[node] - loads.limits[node, side]


@inner
def _fetch(arcs: Arcs, later: int, sooner: int) -> None:
    """Ask for the memory of two nodes further down a queue. The second step needs the first."""
    prefetch(arcs.starts, later)
    prefetch(arcs.ends, later)
    prefetch(arcs.links, 2 * arcs.starts[sooner])


@inner
def _fetch_loads(arcs: Arcs, loads: Loads, node: int) -> None:
    prefetch(loads.inflows, node)
    prefetch(loads.limits, 2 * node)
    for link in (arcs.starts[node], np.uint32(arcs.ends[node] - 1)):
        prefetch(arcs.table, 2 * arcs.links[link, 1])


@inner
def search(arcs: Arcs, distances: Indices, queue: Indices, read: int, count: int, backward: int) -> int:
    """Go one step from queue[read:count], along arcs with room or against them. Return the queue's new length."""
    links, has_room, write = arcs.links, arcs.has_room, np.uint32(count)
    for place in range(read, count):
        node = queue[np.uint32(place)]
        if place + _AHEAD < write:
            _fetch(arcs, queue[place + _AHEAD], queue[place + _AHEAD // 2])
        further = distances[node] + 1
        for link in range(arcs.starts[node], arcs.ends[node]):
            other, arc = links[link, 0], np.uint32(links[link, 1] ^ backward)
            # Without a branch: the outcome is hard to predict.
            is_new = (distances[other] == FAR) & has_room[arc]
            distances[other] += is_new * (further - FAR)
            queue[write] = other
            write = np.uint32(write + is_new)
    return int(write)


@inner
def spread(arcs: Arcs, distances: Indices, queue: Indices, count: int, backward: int) -> int:
    """Search from queue[:count] as far as possible, and return how many nodes are reached."""
    read = 0
    while read < count:
        read, count = count, search(arcs, distances, queue, read, count, backward)
    return count


@inner
def take_turn(
    arcs: Arcs, loads: Loads, nodes: Indices, queue: Indices, side: int, effort: float
) -> tuple[int, bool]:
    """Measure the distances to the nodes with room, and push for `effort` times as long as that took.

    Nodes that are cut off from all room play no further part on either side, and go to the end of `nodes`.
    Return how many are left, and whether there was nothing to push.
    """
    distances, count, missing = loads.distances, 0, 0
    for node in nodes:
        amount = excess(loads, node, side)
        distances[node], queue[count] = FAR * (amount >= 0), node
        count, missing = count + (amount < 0), missing + (amount > 0)
    if not missing:
        return len(nodes), True
    read, waiting, live = 0, 0, len(nodes)
    while read < count and waiting < missing:
        read, count = count, search(arcs, distances, queue, read, count, 1 - side)
        for node in queue[read:count]:
            waiting += excess(loads, node, side) > 0
    if waiting < missing:
        live = 0
        for place, node in enumerate(nodes):
            nodes[place], nodes[live] = nodes[live], node
            live += distances[node] < FAR
            distances[node] += distances[node] == FAR
    if waiting:
        patience = int(effort * (count + len(nodes) / _LOOKS_PER_VISIT)) + 1
        ring = queue[len(nodes) + 1 : len(nodes) + live + 2]
        _discharge(arcs, loads, ring, _sweep(arcs, loads, queue[:count], ring, side), side, patience)
    return live, not waiting


@inner
def _sweep(arcs: Arcs, loads: Loads, reached: Indices, ring: Indices, side: int) -> int:
    """Push from the farthest node to the nearest, so that excesses gather. List and count those that are stuck."""
    stuck = 0
    for place in range(len(reached) - 1, -1, -1):
        node = reached[place]
        if place >= _AHEAD and excess(loads, reached[place - _AHEAD], side) > 0:
            _fetch_loads(arcs, loads, reached[place - _AHEAD])
        if excess(loads, node, side) > 0:
            _relieve(arcs, loads, node, side, ring[stuck:], 0)  # whoever receives is still to come
            ring[stuck] = node
            stuck += excess(loads, node, side) > 0
    return stuck


@inner
def _discharge(arcs: Arcs, loads: Loads, ring: Indices, write: int, side: int, patience: int) -> None:
    """Relieve the nodes of a circular queue in turn, `patience` times at most. Raise each one that is stuck."""
    size, read = len(ring), 0
    while read != write and patience > 0:
        node, patience = ring[read], patience - 1
        if read + _AHEAD < (write if read < write else size):
            _fetch(arcs, ring[read + _AHEAD], ring[read + _AHEAD // 2])
            _fetch_loads(arcs, loads, ring[read + _AHEAD // 4])
        write, nearest = _relieve(arcs, loads, node, side, ring, write)
        if excess(loads, node, side) > 0:
            loads.distances[node] = nearest + 1 if nearest < size else FAR
            if nearest < size:  # it goes again at once, while its links are in the cache
                continue
        read = read + 1 if read + 1 < size else 0


@inner
def _relieve(arcs: Arcs, loads: Loads, node: int, side: int, ring: Indices, write: int) -> tuple[int, int]:
    """Push a node's excess to nearer nodes, and queue those that come to have some.

    Return the next place in the queue and, if excess is left, the least distance of a node that could take it.
    """
    first, last, own, nearest = arcs.starts[node], arcs.ends[node], loads.distances[node], FAR
    link = arcs.cursors[node] if arcs.cursors[node] < last else first
    for _ in range(
        last - first
    ):  # round from where it left off, or a hub would read its links again and again
        other, arc = arcs.links[link, 0], np.uint32(arcs.links[link, 1] ^ side)
        distance = loads.distances[other] | FAR * (not arcs.has_room[arc])
        if distance >= own:
            nearest = min(nearest, distance)
        else:
            if _push(arcs, loads, node, other, arc, side):
                ring[write], write = other, write + 1 if write + 1 < len(ring) else 0
            if not excess(loads, node, side) > 0:
                break
        link = np.uint32(link + 1) if link + 1 < last else first
    arcs.cursors[node] = link
    return write, nearest


@inner
def _push(arcs: Arcs, loads: Loads, node: int, other: int, arc: int, side: int) -> bool:
    """Move as much excess along an arc as fits, and say whether the other node has newly come to have some.

    Whatever the push fills or empties but for a tie is filled or emptied exactly.
    """
    table, back, sign = arcs.table, np.uint32(arc ^ 1), 1.0 - 2.0 * side
    left, room = excess(loads, node, side), table[arc, CAPACITY] - table[arc, FLOW]
    amount, lacking = min(left, room), -excess(loads, other, side)
    flow = table[arc, CAPACITY] if left >= room * (1 - TIE) else table[arc, FLOW] + amount
    table[arc, FLOW], table[back, FLOW] = flow, -flow
    arcs.has_room[arc], arcs.has_room[back] = flow < table[arc, CAPACITY], -flow < table[back, CAPACITY]
    for end, change, to_limit in ((node, -amount, left), (other, amount, lacking)):
        is_tie = abs(to_limit - amount) <= TIE * amount
        loads.inflows[end] = sign * loads.limits[end, side] if is_tie else loads.inflows[end] + sign * change
    return lacking >= 0 and excess(loads, other, side) > 0
