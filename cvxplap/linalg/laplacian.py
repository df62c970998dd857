"""A grounded graph Laplacian, stored as each node's edges to higher nodes.

Nodes 0 to n − 1 are unknown and node n is the ground. A vector has n + 1 entries, the last of them 0.
Indices are unsigned, which spares the compiled loops a test for negative ones.
"""

from typing import Self

import numpy as np

from cvxplap.arrays import Floats, Indices, gather
from cvxplap.compiled import compiled


class Laplacian:
    """The pattern is fixed, and `assemble` sets the conductances.

    The edges of node i are starts[i] to starts[i + 1]. If the caller's edges are listed in another way,
    `slots` says where each one goes; the slot past the end takes those that have become loops.
    """

    def __init__(self, starts: Indices, tails: Indices, slots: Indices | None = None) -> None:
        self.n, self.starts, self.tails, self.slots = len(starts) - 1, starts, tails, slots
        self._scratch: Indices | None = None

    @classmethod
    def from_edges(cls, n: int, heads: Indices, tails: Indices) -> Self:
        """Take edges with head ≤ tail, where every node from n upward is the ground."""
        heads, tails = heads.view(np.uint32), np.minimum(tails, n).view(np.uint32)
        if (heads[:-1] <= heads[1:]).all() and (heads < tails).all():
            return cls(heads.searchsorted(np.arange(n + 1, dtype=np.uint32)).astype(np.uint32), tails)
        return cls(*_merged(n, np.minimum(heads, n), tails))

    def contracted(self, groups: Indices, count: int) -> Self:
        """Return the Laplacian whose `count` nodes are groups of these. Group `count` is the ground.

        It takes over the memory of the one returned before.
        """
        if self._scratch is None:
            self._scratch = np.empty((3, len(self.tails) + 1), np.uint32)
        _, heads, tails, slots = _merge_parallel(self.starts, self.tails, groups, count, self._scratch)
        # Those edges still have a direction, but there are now few enough to sort cheaply.
        starts, tails, merged_slots = _merged(count, heads, tails)
        return type(self)(starts, tails, gather(merged_slots, slots[:-1], out=slots[:-1]))

    def _collect(self, on_edges: Floats) -> Floats:
        return on_edges if self.slots is None else add_by_slot(on_edges, self.slots, len(self.tails))[:-1]

    def assemble(self, conductances: Floats) -> None:
        """Set the conductance of each of the caller's edges. The array may be kept, not copied."""
        self.conductances = self._collect(conductances)
        self.degrees = _add_at_ends(self.starts, self.tails, self.conductances, 1.0)
        self.leaks = np.zeros(self.n + 1)

    def leak(self, leaks: Floats) -> None:
        """Give each node this further conductance to the ground."""
        self.leaks = leaks
        self.degrees += leaks

    def outflow(self, flow: Floats) -> Floats:
        """Return what leaves each node, given the flow from head to tail of the caller's edges."""
        return _add_at_ends(self.starts, self.tails, self._collect(flow), -1.0)

    def __call__(self, x: Floats) -> Floats:
        return _multiply(self.starts, self.tails, self.conductances, self.leaks, x)


def _merged(n: int, heads: Indices, tails: Indices) -> tuple[Indices, Indices, Indices]:
    """Return the starts, tails and slots of edges that come in any order and direction."""
    starts, tails, places = _sort_by_lower_end(n, heads, tails)
    scratch = np.empty((3, len(tails) + 1), np.uint32)
    starts, _, tails, slots = _merge_parallel(starts, tails, np.arange(n + 1, dtype=np.uint32), n, scratch)
    return starts, tails, gather(slots, places, out=places)


@compiled
def add_by_slot(values: Floats, slots: Indices, last: int) -> Floats:
    """Return the sum of the values in each of the slots 0 to `last`."""
    sums = np.zeros(last + 1)
    for place in range(len(values)):
        sums[slots[place]] += values[place]
    return sums


@compiled
def _add_at_ends(starts: Indices, tails: Indices, values: Floats, tail_sign: float) -> Floats:
    sums = np.zeros(len(starts))
    for node in range(len(starts) - 1):
        total = 0.0
        for edge in range(starts[node], starts[node + 1]):
            total += values[edge]
            sums[tails[edge]] += tail_sign * values[edge]
        sums[node] += total
    sums[-1] = 0.0
    return sums


@compiled
def _multiply(starts: Indices, tails: Indices, conductances: Floats, leaks: Floats, x: Floats) -> Floats:
    """Differences come first, so that a weak edge is not lost in the rounding of a strong one."""
    product = np.zeros(len(x))
    for node in range(len(x) - 1):
        own, total = x[node], 0.0
        for edge in range(starts[node], starts[node + 1]):
            tail = tails[edge]
            flow = conductances[edge] * (own - x[tail])
            total += flow
            product[tail] -= flow
        product[node] += total + leaks[node] * own
    product[-1] = 0.0
    return product


@compiled
def _sort_by_lower_end(n: int, heads: Indices, tails: Indices) -> tuple[Indices, Indices, Indices]:
    """Return the starts, the higher ends, and the new place of each edge. Loops are placed past the end."""
    starts = np.zeros(n + 2, np.uint32)
    for edge in range(len(heads)):
        starts[min(heads[edge], tails[edge])] += heads[edge] != tails[edge]
    for node in range(n):
        starts[node + 1] += starts[node]
    count = starts[n]
    higher, places = np.empty(count + 1, np.uint32), np.empty(len(heads), np.uint32)
    for edge in range(len(heads)):
        lower, proper = min(heads[edge], tails[edge]), heads[edge] != tails[edge]
        starts[lower] -= proper
        places[edge] = starts[lower] if proper else count
        higher[places[edge]] = max(heads[edge], tails[edge])
    return starts[:-1], higher[:-1], places


@compiled
def _merge_parallel(
    starts: Indices, tails: Indices, groups: Indices, count: int, scratch: Indices
) -> tuple[Indices, Indices, Indices, Indices]:
    """Merge the edges that lead from one group to the same other one.

    Return the merged starts, heads and tails, and the slot of each edge and of the place past the end.
    """
    n = len(starts) - 1
    first, following = np.zeros(count + 1, np.uint32), np.empty(n, np.uint32)  # members, numbered from 1
    for node in range(n - 1, -1, -1):
        following[node], first[groups[node]] = first[groups[node]], node + 1
    new_starts, slot_of = np.empty(count + 1, np.uint32), np.zeros(count + 1, np.uint32)
    new_heads, new_tails, slots, used = scratch[0], scratch[1], scratch[2], 0
    for group in range(count + 1):
        new_starts[group] = row_start = used
        member = first[group]
        while member:
            node = member - 1
            for edge in range(starts[node], starts[node + 1]):
                target = groups[tails[edge]]
                new_heads[np.uint32(used)], new_tails[np.uint32(used)] = group, target
                fresh = slot_of[target] <= row_start  # branch-free: the outcome is hard to predict
                used += fresh
                slot_of[target] = max(slot_of[target], fresh * used)
                slots[edge] = slot_of[target] - 1
            member = following[node]
    slots[-1] = used
    return new_starts, new_heads[:used], new_tails[:used], slots
