"""Grouping the nodes of a Laplacian into stars, which become the nodes of a coarser one."""

import numpy as np

from cvxplap.arrays import Floats, Indices
from cvxplap.compiled import compiled

_STRONG = 0.25  # an edge is strong for a node if it has this share of the node's largest conductance
_LOW_BITS = 0xFFFFFFFF


@compiled
def aggregate(starts: Indices, tails: Indices, conductances: Floats) -> tuple[Indices, int, Indices]:
    """Return each node's group, the number of groups (which is the ground's group), and each node's tie.

    A node joins a group only by its tie, an edge that is strong for that node. So a tight cluster becomes
    one node before it merges with anything else, and some level sees it, however weakly it is attached.
    """
    n = len(starts) - 1
    # Positive floats sort as their bits do, so one integer holds a conductance and, below it, an edge.
    bits, strongest = conductances.view(np.int64), np.zeros(n + 1, np.int64)
    far_ends = np.empty(len(tails), np.uint32)
    for node in range(n):
        best = strongest[node]
        for edge in range(starts[node], starts[node + 1]):
            key = bits[edge] & ~_LOW_BITS | edge
            best, strongest[tails[edge]] = max(best, key), max(strongest[tails[edge]], key)
            far_ends[edge] = node ^ tails[edge]
        strongest[node] = best
    largest = strongest.view(np.float64)

    groups, ties, count = np.zeros(n + 1, np.uint32), np.empty(n, np.uint32), 0  # groups count from 1 here
    groups[n] = n + 1
    for node in range(n):
        if not groups[node]:
            ties[node] = strongest[node] & _LOW_BITS
            for edge in range(starts[node], starts[node + 1]):
                tail = tails[edge]
                if not groups[tail] and conductances[edge] >= _STRONG * largest[tail]:
                    groups[tail] = groups[node] = count + 1
                    ties[tail] = edge
            count += groups[node] > 0
    for node in range(n):  # a node left alone follows the strongest edges, which cannot lead in a circle
        leader = node
        while not groups[leader]:
            leader ^= far_ends[ties[leader]]
        groups[node] = groups[leader]
    for node in range(n + 1):
        groups[node] = min(groups[node] - 1, count)
    return groups, count, ties
