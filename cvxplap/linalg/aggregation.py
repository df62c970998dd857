"""Grouping the nodes of a Laplacian into stars, which become the nodes of a coarser one."""

import numpy as np

from cvxplap.arrays import Floats, Indices
from cvxplap.compiled import in_place
from cvxplap.linalg.laplacian import Laplacian

_STRONG = 0.25  # an edge is strong for a node if it has this share of the node's largest conductance
_LOW_BITS = 0xFFFFFFFF


def aggregate(matrix: Laplacian) -> tuple[Indices, int, Indices]:
    """Return each node's group, the number of groups (which is the ground's group), and each node's tie.

    A node joins a group only by its tie, an edge that is strong for that node. So a tight cluster becomes
    one node before it merges with anything else, and some level sees it, however weakly it is attached.
    """
    n = matrix.n
    strongest, groups, ties = np.zeros(n + 1, np.int64), np.zeros(n + 1, np.uint32), np.empty(n, np.uint32)
    matrix.run(_find_strongest, matrix.conductances.view(np.int64), strongest)
    count = _form_stars(
        matrix.starts, matrix.tails, matrix.conductances, strongest, strongest.view(float), groups, ties
    )
    return groups, count, ties


@in_place
def _find_strongest(
    first: int, last: int, starts: Indices, tails: Indices, bits: Indices, strongest: Indices
) -> None:
    """Positive floats sort as their bits do, so one integer holds a conductance and, below it, a neighbour."""
    for node in range(first, last):
        best = strongest[node]
        for edge in range(starts[node], starts[node + 1]):
            tail, key = tails[edge], bits[edge] & ~_LOW_BITS
            best = max(best, key | tail)
            if tail < len(strongest) - 1:
                strongest[tail] = max(strongest[tail], key | node)
        strongest[node] = best


@in_place
def _form_stars(
    starts: Indices,
    tails: Indices,
    conductances: Floats,
    strongest: Indices,
    largest: Floats,
    groups: Indices,
    ties: Indices,
) -> int:
    n, count = len(ties), 0  # groups count from 1 here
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
    return count
