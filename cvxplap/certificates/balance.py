"""Repairing a flow so that it balances exactly at every free node."""

from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Indices, gather
from cvxplap.certificates.rounding import UNIT, two_sum
from cvxplap.compiled import compiled
from cvxplap.program import Flow, Program


class BalancedFlow(NamedTuple):
    """An exactly balanced flow lies within `radii` of `amounts`. Off the edges `tree` the radii are 0."""

    amounts: Floats
    log_unit: float
    tree: Indices
    radii: Floats


def balance(program: Program, flow: Flow) -> BalancedFlow:
    """Keep the flow off a spanning tree of well-conducting edges, which then has just one way to balance it.

    All fixed nodes count as one, the root, where nothing need balance.
    """
    names = np.arange(1, len(program.known) + 1, dtype=np.uint32) * program.free
    heads, tails = (gather(names, ends) for ends in program.edges)
    tree = _spanning_tree(heads, tails, flow.conductances, len(names) + 1, np.count_nonzero(names))
    amounts, radii = flow.amounts.copy(), np.zeros(len(heads))
    amounts[tree] = 0
    radii[tree] = _route(heads, tails, amounts, tree, len(names) + 1)
    return BalancedFlow(amounts, flow.log_unit, tree, radii)


@compiled
def _spanning_tree(heads: Indices, tails: Indices, conductances: Floats, size: int, wanted: int) -> Indices:
    """Kruskal's algorithm, with the edges sorted only by the binary exponent of their conductance."""
    bits, starts = conductances.view(np.int64), np.zeros(2049, np.uint32)
    for edge in range(len(bits)):
        starts[np.uint32(2048 - (bits[edge] >> 52 & 2047))] += 1
    for place in range(2048):
        starts[place + 1] += starts[place]
    order = np.empty(len(bits), np.uint32)
    for edge in range(len(bits)):
        bucket = np.uint32(2047 - (bits[edge] >> 52 & 2047))
        order[starts[bucket]] = edge
        starts[bucket] += 1
    parent, tree, count = np.empty(size, np.uint32), np.empty(wanted, np.uint32), 0
    for node in range(size):
        parent[node] = node
    for candidate in order:
        a, b = heads[candidate], tails[candidate]
        while parent[a] != parent[b]:  # Rem's union
            if parent[a] < parent[b]:
                a, b = b, a
            above, parent[a] = parent[a], parent[b]
            if above == a:
                tree[count] = candidate
                count += 1
                break
            a = above
        if count == wanted:
            break
    return tree[:count]


@compiled
def _add(sums: Floats, node: int, amount: float) -> None:
    """A node's outflow is sums[node, 0] + sums[node, 1], to within UNIT times sums[node, 2]."""
    sums[node, 0], error = two_sum(sums[node, 0], amount)
    sums[node, 1] += error
    sums[node, 2] += abs(sums[node, 1])


@compiled
def _route(heads: Indices, tails: Indices, amounts: Floats, tree: Indices, size: int) -> Floats:
    """Peel the tree leaf by leaf: each leaf's edge must bring in all that leaves it. Return the radii."""
    sums = np.zeros((size, 3))
    for edge in range(len(amounts)):
        _add(sums, heads[edge], amounts[edge])
        _add(sums, tails[edge], -amounts[edge])
    degrees, places = np.zeros(size, np.int32), np.zeros(size, np.int32)  # a leaf's `places` is its one edge
    for place in range(len(tree)):
        for node in (heads[tree[place]], tails[tree[place]]):
            degrees[node] += 1
            places[node] ^= place
    radii = np.zeros(len(tree))
    for start in range(1, size):
        leaf = np.int64(start)
        while leaf and degrees[leaf] == 1:
            place = places[leaf]
            edge = tree[place]
            outflow = sums[leaf, 0] + sums[leaf, 1]
            amounts[edge] = -outflow if heads[edge] == leaf else outflow
            radii[place] = 4 * UNIT * (abs(outflow) + sums[leaf, 2])
            other = np.int64(heads[edge] ^ tails[edge]) ^ leaf
            _add(sums, other, sums[leaf, 0])
            _add(sums, other, sums[leaf, 1])
            sums[other, 2] += sums[leaf, 2]
            degrees[leaf], degrees[other], places[other] = 0, degrees[other] - 1, places[other] ^ place
            leaf = other
    return radii
