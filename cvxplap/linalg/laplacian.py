"""A grounded graph Laplacian, stored as each node's edges to higher nodes.

Nodes 0 to n − 1 are unknown and node n is the ground. A vector has n + 1 entries, the last of them 0.
Indices are unsigned, which spares the compiled loops a test for negative ones.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, Self

import numpy as np

from cvxplap.arrays import Floats, Indices, gather
from cvxplap.compiled import ONE, in_place, span
from cvxplap.threads import Pieces, even_pieces, in_pieces

_WIDEST_SEAMS = 0.4  # of a body, for all seams together: with more, threads would wait longer than they gain


class Laplacian:
    """The pattern is fixed, and `assemble` sets the conductances.

    The edges of node i are starts[i] to starts[i + 1]. If the caller's edges are listed in another way,
    `slots` says where each one goes; the slot past the end takes those that have become loops.

    No node up to i has an edge beyond reach[i], the ground aside. So a large matrix falls into `bodies`, stretches of
    nodes on which threads can work side by side, and the thin `seams` whose edges lead on into the next body.
    """

    def __init__(self, starts: Indices, tails: Indices, slots: Indices | None = None) -> None:
        self.n, self.starts, self.tails, self.slots = len(starts) - 1, starts, tails, slots
        self._scratch: Indices | None = None
        self.reach = np.empty(self.n, np.int64)
        _find_reach(starts, tails, self.reach)
        self.bodies, self.seams = self._divided(even_pieces(len(tails)))

    def _divided(self, pieces: Pieces) -> tuple[Pieces, Pieces]:
        if len(pieces) == 1:
            return [(0, self.n)], []
        borders = self.starts.searchsorted(np.array([last for _, last in pieces[:-1]], np.uint32))
        seams = self.reach.searchsorted(borders)
        ends = [0, *np.column_stack([seams, borders]).ravel().tolist(), self.n]
        if ends != sorted(ends) or (borders - seams).sum() > _WIDEST_SEAMS * self.n / len(pieces):
            return self._divided(even_pieces(len(self.tails), len(pieces) // 2))
        stretches = list(pairwise(ends))
        return stretches[::2], stretches[1::2]

    def run(self, loop: Callable[..., None], *arguments: Any) -> None:
        """Call loop(first, last, starts, tails, *arguments) on all bodies, and then on the seams."""
        in_pieces(loop, self.bodies, self.starts, self.tails, *arguments)
        for seam in self.seams:
            loop(*seam, self.starts, self.tails, *arguments)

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
        _, heads, tails, slots = _without_parallels(self.starts, self.tails, groups, count, self._scratch)
        # Those edges still have a direction, but there are now few enough to sort cheaply.
        starts, tails, merged_slots = _merged(count, heads, tails)
        return type(self)(starts, tails, gather(merged_slots, slots[:-1], out=slots[:-1]))

    def _collect(self, on_edges: Floats) -> Floats:
        return on_edges if self.slots is None else add_by_slot(on_edges, self.slots, len(self.tails))[:-1]

    def assemble(self, conductances: Floats, leaks: Floats | None = None) -> None:
        """Set the conductance of each of the caller's edges, and each node's to the ground. They may be kept."""
        self.conductances, self.leaks = (
            self._collect(conductances),
            np.zeros(self.n + 1) if leaks is None else leaks,
        )
        self._degrees: Floats | None = None

    @property
    def degrees(self) -> Floats:
        """The diagonal, which a level that is factorized never needs."""
        if self._degrees is None:
            degrees = self.leaks.copy()
            self.run(_add_at_ends, self.conductances, 1.0, degrees)
            self._degrees = degrees  # only when whole, since threads may share a matrix
        return self._degrees

    def leak(self, leaks: Floats) -> None:
        """Give each node this further conductance to the ground."""
        self._degrees, self.leaks = self.degrees + leaks, self.leaks + leaks

    def outflow(self, flow: Floats) -> Floats:
        """Return what leaves each node, given the flow from head to tail of the caller's edges."""
        sums = np.zeros(self.n + 1)
        self.run(_add_at_ends, self._collect(flow), -1.0, sums)
        return sums

    def __call__(self, x: Floats) -> Floats:
        product = np.zeros(self.n + 1)
        self.run(_multiply, self.conductances, self.leaks, x, product)
        return product


def _merged(n: int, heads: Indices, tails: Indices) -> tuple[Indices, Indices, Indices]:
    """Return the starts, tails and slots of edges that come in any order and direction."""
    starts, (higher, places) = np.zeros(n + 2, np.uint32), np.empty((2, len(heads) + 1), np.uint32)
    count = _sort_by_lower_end(heads, tails, starts, higher, places)
    nodes, scratch = np.arange(n + 1, dtype=np.uint32), np.empty((3, count + 1), np.uint32)
    new_starts, _, tails, slots = _without_parallels(starts[:-1], higher, nodes, n, scratch)
    return new_starts, tails, gather(slots, places[:-1], out=places[:-1])


def _without_parallels(
    starts: Indices, tails: Indices, groups: Indices, count: int, scratch: Indices
) -> tuple[Indices, Indices, Indices, Indices]:
    """Merge the edges that lead from one group to the same other one.

    Return the merged starts, heads and tails, and the slot of each edge and of the place past the end.
    """
    by_group, following = np.zeros((3, count + 1), np.uint32), np.empty(len(starts), np.uint32)
    used = _merge_parallel(starts, tails, groups, *by_group, following, *scratch)
    return by_group[0], scratch[0, :used], scratch[1, :used], scratch[2]


def add_by_slot(values: Floats, slots: Indices, last: int) -> Floats:
    """Return the sum of the values in each of the slots 0 to `last`."""
    sums = np.zeros(last + 1)
    _add_by_slot(values, slots, sums)
    return sums


@in_place
def _add_by_slot(values: Floats, slots: Indices, sums: Floats) -> None:
    for place in range(len(values)):
        sums[slots[place]] += values[place]


@in_place
def _find_reach(starts: Indices, tails: Indices, reach: Indices) -> None:
    furthest = 0
    for node in range(len(reach)):
        furthest = max(furthest, node)
        for edge in range(starts[node], starts[node + 1]):
            furthest = max(furthest, tails[edge] * np.int64(tails[edge] < len(reach)))
        reach[node] = furthest


@in_place
def _add_at_ends(
    first: int, last: int, starts: Indices, tails: Indices, values: Floats, tail_sign: float, sums: Floats
) -> None:
    for node in span(first, last):
        total = 0.0
        for edge in range(starts[node], starts[node + ONE]):
            total += values[edge]
            if tails[edge] < len(sums) - 1:
                sums[tails[edge]] += tail_sign * values[edge]
        sums[node] += total


@in_place
def _multiply(
    first: int,
    last: int,
    starts: Indices,
    tails: Indices,
    conductances: Floats,
    leaks: Floats,
    x: Floats,
    product: Floats,
) -> None:
    """Differences come first, so that a weak edge is not lost in the rounding of a strong one."""
    for node in span(first, last):
        own, total = x[node], 0.0
        for edge in range(starts[node], starts[node + ONE]):
            tail = tails[edge]
            flow = conductances[edge] * (own - x[tail])
            total += flow
            if tail < len(x) - 1:
                product[tail] -= flow
        product[node] += total + leaks[node] * own


@in_place
def _sort_by_lower_end(
    heads: Indices, tails: Indices, starts: Indices, higher: Indices, places: Indices
) -> int:
    """Fill in the starts, the higher ends, and each edge's new place. Count the edges: loops are placed past them."""
    for edge in range(len(heads)):
        starts[min(heads[edge], tails[edge])] += heads[edge] != tails[edge]
    for node in range(len(starts) - 2):
        starts[node + 1] += starts[node]
    count = starts[-2]
    for edge in range(len(heads)):
        lower, proper = min(heads[edge], tails[edge]), heads[edge] != tails[edge]
        starts[lower] -= proper
        places[edge] = starts[lower] if proper else count
        higher[places[edge]] = max(heads[edge], tails[edge])
    return count


@in_place
def _merge_parallel(
    starts: Indices,
    tails: Indices,
    groups: Indices,
    new_starts: Indices,
    first: Indices,
    slot_of: Indices,
    following: Indices,
    new_heads: Indices,
    new_tails: Indices,
    slots: Indices,
) -> int:
    for node in range(len(starts) - 2, -1, -1):  # list the members of each group, numbered from 1
        following[node], first[groups[node]] = first[groups[node]], node + 1
    used = 0
    for group in range(len(first)):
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
    return used
