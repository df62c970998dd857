"""Goldberg and Tarjan's maximum flow on one set of nodes, from any flow that keeps to the capacities.

A node's costs can absorb any inflow between two limits. On `side` 0, inflow above the upper limit is an excess, and is
pushed along arcs to nodes that are below theirs. Side 1 is the mirror image: inflow below the lower limit is pushed
against the arcs. Neither side makes new work for the other.
"""

from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Indices
from cvxplap.compiled import inner
from cvxplap.solvers.cuts.levels import TIE
from cvxplap.solvers.cuts.network import CAPACITY, FLOW, Arcs

FAR = 2**30
"""The distance of a node that a search has not reached."""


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
def search(arcs: Arcs, distances: Indices, queue: Indices, count: int, backward: int) -> int:
    """Go on from queue[:count] along arcs with room, or against them, and return how many nodes are reached."""
    links, table, read = arcs.links, arcs.table, 0
    while read < count < len(queue):
        node = queue[read]
        read += 1
        for link in range(arcs.starts[node], arcs.ends[node]):
            other, arc = links[link, 0], np.uint32(links[link, 1] ^ backward)
            if distances[other] == FAR and table[arc, FLOW] < table[arc, CAPACITY]:
                distances[other], queue[count] = distances[node] + 1, other
                count += 1
    return count


@inner
def push_for_a_while(arcs: Arcs, loads: Loads, nodes: Indices, queue: Indices, side: int, patience: int) -> bool:
    """Measure the distances to the nodes with room, and push until `patience` links have been read in vain.

    Say whether all excess that is left is cut off from such nodes.
    """
    count, waiting = 0, 0
    for node in nodes:
        amount = excess(loads, node, side)
        loads.distances[node], queue[count] = FAR * (amount >= 0), node
        count, waiting = count + (amount < 0), waiting + (amount > 0)
    if not waiting:
        return True
    count, waiting = search(arcs, loads.distances, queue, count, 1 - side), 0
    for node in queue[:count]:
        if excess(loads, node, side) > 0:
            queue[waiting] = node
            waiting += 1
    for place in range(waiting // 2):  # the farthest go first, and gather the others on their way
        queue[place], queue[waiting - 1 - place] = queue[waiting - 1 - place], queue[place]
    return not waiting or not _discharge(arcs, loads, queue, waiting, side, patience)


@inner
def _discharge(arcs: Arcs, loads: Loads, queue: Indices, waiting: int, side: int, patience: int) -> int:
    """Empty each node of the circular queue into nearer ones, or raise its distance. Return how many still wait."""
    links, table, inflows, limits, distances = arcs.links, arcs.table, loads.inflows, loads.limits, loads.distances
    sign, size, read, write = 1.0 - 2.0 * side, len(queue), 0, waiting % len(queue)
    while waiting and patience > 0:
        node = queue[read]
        read, waiting = read + 1 if read + 1 < size else 0, waiting - 1
        left, own, nearest = sign * inflows[node] - limits[node, side], distances[node], FAR
        for link in range(arcs.starts[node], arcs.ends[node]):
            other, arc = links[link, 0], np.uint32(links[link, 1] ^ side)
            if distances[other] >= nearest or not table[arc, FLOW] < table[arc, CAPACITY]:
                continue
            if distances[other] >= own:
                nearest = distances[other]
                continue
            room = table[arc, CAPACITY] - table[arc, FLOW]
            amount = min(left, room)
            flow = table[arc, CAPACITY] if left >= room * (1 - TIE) else table[arc, FLOW] + amount
            table[arc, FLOW], table[np.uint32(arc ^ 1), FLOW] = flow, -flow
            before, limit = sign * inflows[other], limits[other, side]
            after = limit if abs(before + amount - limit) <= TIE * amount else before + amount
            inflows[other], inflows[node] = sign * after, inflows[node] - sign * amount
            if before <= limit < after:
                queue[write] = other
                write, waiting = write + 1 if write + 1 < size else 0, waiting + 1
            left = left - amount if left > amount * (1 + TIE) else 0.0
            if not left:
                inflows[node] = sign * limits[node, side]
                break
        if left > 0:
            distances[node] = nearest + 1 if nearest < size else FAR
            patience -= arcs.ends[node] - arcs.starts[node] + 1
            if nearest < size and sign * inflows[node] > limits[node, side]:
                queue[write] = node
                write, waiting = write + 1 if write + 1 < size else 0, waiting + 1
    return waiting
