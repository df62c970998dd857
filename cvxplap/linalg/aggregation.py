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
    # Positive floats sort as their bits do, so one integer holds a conductance and, below it, a neighbour.
    bits, strongest = conductances.view(np.int64), np.zeros(n + 1, np.int64)
    for node in range(n):
        best = strongest[node]
        for edge in range(starts[node], starts[node + 1]):
            tail, key = tails[edge], bits[edge] & ~_LOW_BITS
            best, strongest[tail] = max(best, key | tail), max(strongest[tail], key | node)
        strongest[node] = best
    largest = strongest.view(np.float64)

    groups, ties, count = np.zeros(n + 1, np.uint32), np.empty(n, np.uint32), 0  # groups count from 1 here
    groups[n] = n + 1
    for node in range(n):
        if not groups[node]:
            willing = 0
            for edge in range(starts[node], starts[node + 1]):
                willing += (groups[tails[edge]] == 0) & (conductances[edge] >= _STRONG * largest[tails[edge]])
            if (
                willing < 3 and groups[strongest[node] & _LOW_BITS]
            ):  # too small a star, and it has a place to go
                continue
            for edge in range(starts[node], starts[node + 1]):
                tail = tails[edge]
                if (groups[tail] == 0) & (conductances[edge] >= _STRONG * largest[tail]):
                    groups[tail] = groups[node] = count + 1
                    ties[tail] = ties[node] = edge
            count += groups[node] > 0
    for node in range(n):
        if not groups[node]:  # left alone, it follows the strongest edges, which cannot lead in a circle
            leader = strongest[node] & _LOW_BITS
            ties[node] = starts[min(node, leader)]
            while tails[ties[node]] != max(node, leader):
                ties[node] += 1
            while not groups[leader]:
                leader = strongest[leader] & _LOW_BITS
            groups[node] = groups[leader]
    for node in range(n + 1):
        groups[node] = min(groups[node] - 1, count)
    return groups, count, ties
