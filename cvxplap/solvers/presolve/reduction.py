"""An equivalent program that is easier to solve, and the way back from it."""

from dataclasses import replace

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask, gather, joined
from cvxplap.compiled import in_place, span
from cvxplap.graphs.edges import label_components
from cvxplap.program import Flow, Program, Term
from cvxplap.program.enclosure import driving
from cvxplap.solvers.presolve.rigid import find_rigid_edges
from cvxplap.solvers.presolve.traversal import adjacency, breadth_first, find_leaders, upward_edges
from cvxplap.threads import even_pieces, in_pieces


class Reduction:
    """Drop what needs no solving, and order the rest for the cache.

    In the reduced `program` the first `size` nodes are free, in breadth-first order, and the others hold the
    distinct fixed values. Each edge points to its higher node. Gone are the edges between fixed nodes, bounds that
    cannot bind, rigid edges, and the parts that hang from one node with nothing to drive them: those are constant,
    and for p > 2 have no curvature by which a solver could find that out. A solver that needs none `keeps_hanging`
    parts, and saves the search for them.

    A reduced edge remembers its origin by a code: twice the original edge, plus 1 if it has been turned round.
    """

    def __init__(self, original: Program, *, keeps_hanging: bool = False) -> None:
        self.original, program = original, _without_idle_walls(original)
        fixed, ranks = np.unique(program.known[~program.free], return_inverse=True)
        names, free = self._merge(program, fixed, ranks)
        starts, links, names = _order(program, names, free, free + len(fixed))

        nodes = np.arange(free + len(fixed))
        leaders = (
            nodes if keeps_hanging else find_leaders(starts, links, free, _driven(program, names, len(nodes)))
        )
        kept = np.flatnonzero(leaders == nodes)
        numbers = np.zeros(len(leaders), np.uint32)  # no edge leads up to 0, so followers lose theirs
        numbers[kept] = np.arange(len(kept))
        self._numbers, self._size = numbers[leaders[names]], len(kept) - len(fixed)
        self._leading = original.free & (leaders[names] == names)

        terms = self._reduce_terms(*upward_edges(starts, links, kept[: self._size], numbers))
        self.program = Program(terms, np.concatenate([np.full(self._size, np.nan), fixed]), self._size)

    def _merge(self, program: Program, fixed: Floats, ranks: Indices) -> tuple[Indices, int]:
        """Give one name to each fixed value and rigid cluster, and count the free names, which come first."""
        free = int(np.count_nonzero(program.free))
        names = np.empty(len(program.known), np.uint32)
        names[program.free] = np.arange(free)
        names[~program.free] = free + ranks
        self._rigid = find_rigid_edges(program, names, free)
        if not len(self._rigid):
            return names, free
        # Components are numbered by their first nodes, so counting down keeps the fixed ones last.
        backward = free + len(fixed) - 1 - names
        merged = label_components(free + len(fixed), *(backward[ends[self._rigid]] for ends in program.edges))
        return (merged.max() - merged[backward]).astype(np.uint32), free - len(self._rigid)

    def _reduce_terms(self, heads: Indices, tails: Indices, codes: Indices) -> tuple[Term, ...]:
        terms, term_codes, first = [], [], 0
        for term in self.original.terms:
            last = first + len(term.heads)
            if term.width > 1:
                reduced, kept = self._reduce_groups(term)
            else:
                own = slice(None) if len(self.original.terms) == 1 else _within(codes, first, last)
                kept = codes[own] - 2 * first if first else codes[own]
                reduced = _reduce_edges(term, heads[own], tails[own], kept)
            if len(kept):
                terms.append(reduced)
                term_codes.append(kept + 2 * first if first else kept)
            first = last
        self._codes = joined(term_codes, np.uint32)
        return tuple(terms)

    def _reduce_groups(self, term: Term) -> tuple[Term, Indices]:
        """Keep a group whole as long as one of its edges is left. A norm does not mind which way they point."""
        heads, tails = self._numbers[term.heads], self._numbers[term.tails]
        lower, higher, is_turned = np.minimum(heads, tails), np.maximum(heads, tails), heads > tails
        groups = ((lower < self._size) & (lower < higher)).reshape(term.width, -1).any(axis=0)
        edges, part = np.flatnonzero(np.tile(groups, term.width)), term.subset(np.flatnonzero(groups))
        offsets = None if part.offsets is None else np.where(is_turned[edges], -part.offsets, part.offsets)
        part = replace(
            part, heads=lower[edges].view(np.int32), tails=higher[edges].view(np.int32), offsets=offsets
        )
        return part, (2 * edges + is_turned[edges]).astype(np.uint32)

    def reduce(self, values: Floats) -> Floats:
        """Carry values over to the reduced program."""
        reduced = self.program.known.copy()
        reduced[self._numbers[self._leading]] = values[self._leading]
        return np.where(self.program.free, reduced, self.program.known)

    def restore(self, values: Floats) -> Floats:
        """Carry values back to the original program."""
        return np.where(self.original.free, values[self._numbers], self.original.known)

    def restore_flow(self, flow: Flow, values: Floats) -> Flow:
        """Carry back a flow. On the edges that were dropped it is the derivative at the restored `values`."""
        restored = Flow.unknown(len(self.original.edges[0]), flow.log_unit)
        in_pieces(_scatter, even_pieces(len(self._codes)), self._codes, *flow[:3], *restored[:3])
        restored = restored.completed(self.original, values)
        restored.conductances[self._rigid] = np.inf  # so they take up the flow through their cluster
        return restored


def _driven(program: Program, names: Indices, size: int) -> Mask:
    """Mark, by their names, the nodes at which a term would rather not have equal ends."""
    driven = np.zeros(size, bool)
    for term in program.terms:
        if not term.is_plain:
            edges = driving(term)
            driven[names[term.heads[edges]]] = driven[names[term.tails[edges]]] = True
    return driven


def _without_idle_walls(program: Program) -> Program:
    """Turn into loops the bounds that the enclosure already meets. Their anchors would tie down flat parts."""
    if not any(term.function.is_constraint for term in program.terms):
        return program
    terms, used = [], np.zeros(len(program.known), bool)
    highest, lowest = (
        np.where(program.free, end, program.known) for end in (program.enclosure.high, program.enclosure.low)
    )
    for term in program.terms:
        if term.function.is_constraint:
            heads, tails, offsets = term.upward()
            is_idle = highest[heads] - lowest[tails] <= offsets
            term = replace(
                term, heads=np.where(is_idle, 0, term.heads), tails=np.where(is_idle, 0, term.tails)
            )
        used[term.heads] = used[term.tails] = True
        terms.append(term)
    return Program(
        tuple(terms), np.where(used | program.free, program.known, program.enclosure.levels[0]), program.size
    )


def _reduce_edges(term: Term, heads: Indices, tails: Indices, codes: Indices) -> Term:
    edges, offsets, spacing = codes >> 1, None, None
    if not term.is_plain:
        signs = 1.0 - 2.0 * (codes & 1)
        offsets = None if term.offsets is None else term.offsets[edges] * signs
        if not term.function.is_even:
            spacing = (signs if term.spacing is None else signs * term.spacing[0, edges])[None]
    weights = gather(term.weights, edges)
    return Term(
        term.function, heads.view(np.int32), tails.view(np.int32), weights, term.log_factor, offsets, spacing
    )


def _order(program: Program, names: Indices, free: int, size: int) -> tuple[Indices, Indices, Indices]:
    """Return the starts and links of the named nodes in breadth-first order, and each node's new name."""
    starts, links = adjacency(size, *program.edges, names)
    starts, links, numbers, depth = breadth_first(starts, links, free)
    if depth**2 > 2 * free:  # a long graph has the narrowest front when searched from one of its ends
        names = numbers[names]
        starts, links, numbers, _ = breadth_first(starts, links, free)
    return starts, links, numbers[names]


def _within(codes: Indices, first: int, last: int) -> Mask:
    return (codes >= 2 * first) & (codes < 2 * last)


@in_place
def _scatter(
    first: int,
    last: int,
    codes: Indices,
    amounts: Floats,
    conductances: Floats,
    exponents: Indices,
    all_amounts: Floats,
    all_conductances: Floats,
    all_exponents: Indices,
) -> None:
    for place in span(first, last):
        edge = np.uint32(codes[place] >> 1)
        all_amounts[edge] = -amounts[place] if codes[place] & 1 else amounts[place]
        all_conductances[edge], all_exponents[edge] = conductances[place], exponents[place]
