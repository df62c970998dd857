"""An equivalent program that is easier to solve, and the way back from it."""

import math

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask, gather
from cvxplap.compiled import compiled
from cvxplap.graphs.edges import label_components
from cvxplap.program.program import Flow, Program, Term, joined
from cvxplap.program.rigid import find_rigid_edges
from cvxplap.program.traversal import adjacency, breadth_first, find_leaders, upward_edges


class Reduction:
    """Scale a program, drop what needs no solving, and order the rest for the cache.

    In the reduced `program` the first `size` nodes are free, in breadth-first order, and the others hold the
    distinct fixed values, which span between 1/2 and 1. Each term's largest weight is 1, and each edge points
    to its higher node. Gone are the edges between fixed nodes, rigid edges, and the parts that hang from one
    node: those are constant, and for p > 2 have no curvature by which a solver could find that out.
    """

    def __init__(self, original: Program) -> None:
        self.original = original
        low, high = original.bounds
        # Both steps are exact, so a value that meets a label here meets it in the user's units too.
        self.shift = original.offset
        self.scale = math.ldexp(1.0, math.frexp(high - low)[1])
        fixed = np.unique(original.known[~original.free])
        names, free = self._merge(fixed)
        starts, links, names = _order(original, names, free, free + len(fixed))

        leaders = find_leaders(starts, links, free)
        kept = np.flatnonzero(leaders == np.arange(len(leaders)))
        numbers = np.zeros(len(leaders), np.uint32)  # no edge leads up to 0, so followers lose theirs
        numbers[kept] = np.arange(len(kept))
        self._numbers, self._size = numbers[leaders[names]], len(kept) - len(fixed)
        self._leading = original.free & (leaders[names] == names)

        terms = self._reduce_terms(*upward_edges(starts, links, kept[: self._size], numbers))
        known = np.concatenate([np.full(self._size, np.nan), (fixed - self.shift) / self.scale])
        self.program = Program(terms, known, self._size)

    def _merge(self, fixed: Floats) -> tuple[Indices, int]:
        """Give one name to each fixed value and rigid cluster, and count the free names, which come first."""
        program = self.original
        free = int(np.count_nonzero(program.free))
        names = np.empty(len(program.known), np.uint32)
        names[program.free] = np.arange(free)
        names[~program.free] = free + fixed.searchsorted(program.known[~program.free])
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
            last, spacing = first + len(term.heads), None
            if term.spacing is None:
                own = (
                    slice(None)
                    if last - first == len(self.original.edges[0])
                    else _within(codes, first, last)
                )
                ends, kept = (heads[own], tails[own]), codes[own]
                weights = gather(term.weights, (kept - 2 * first if first else kept) >> 1)
            else:  # a group stays whole as long as one of its edges is left
                old_ends = self._numbers[term.heads], self._numbers[term.tails]
                lower, higher = np.minimum(*old_ends), np.maximum(*old_ends)
                groups = ((lower < self._size) & (lower < higher)).reshape(term.width, -1).any(axis=0)
                edges = np.flatnonzero(np.tile(groups, term.width))
                ends, weights = (lower[edges], higher[edges]), term.weights[groups]
                kept = (2 * (first + edges) + (old_ends[0] > old_ends[1])[edges]).astype(np.uint32)
                spacing = np.ascontiguousarray(term.spacing[:, groups])
            if len(weights):
                heaviest = weights.max()
                weights /= heaviest
                log_factor = term.log_factor + term.p * math.log(self.scale) + math.log(heaviest)
                terms.append(
                    Term(ends[0].view(np.int32), ends[1].view(np.int32), weights, term.p, log_factor, spacing)
                )
                term_codes.append(kept)
            first = last
        self._codes = joined(term_codes, np.uint32)
        return tuple(terms)

    def reduce(self, values: Floats) -> Floats:
        """Carry values over to the reduced program, keeping them within the range of the fixed ones."""
        reduced, leading = self.program.known.copy(), values[self._leading].clip(*self.original.bounds)
        reduced[self._numbers[self._leading]] = (leading - self.shift) / self.scale
        return reduced

    def restore(self, values: Floats) -> Floats:
        """Carry values back to the original program."""
        return np.where(
            self.original.free, (values * self.scale + self.shift)[self._numbers], self.original.known
        )

    def restore_flow(self, flow: Flow, factor: float = 1.0) -> Flow:
        """Carry back `factor` times a flow. Hanging parts carry none, and between fixed nodes it is the derivative."""
        program = self.original
        amounts, conductances = np.zeros(len(program.edges[0])), np.zeros(len(program.edges[0]))
        _scatter(self._codes, factor, flow.amounts, flow.conductances, amounts, conductances)
        log_unit = flow.log_unit - math.log(self.scale)
        if len(self._codes) < len(amounts):
            values = self.restore(self.program.feasible(self.program.known))
            for term, part, kept in zip(
                program.terms, program.split(amounts), program.split(conductances), strict=True
            ):
                groups = np.flatnonzero(kept[0] == 0)
                derivative, log_size = term.subset(groups).derivative(values)
                if log_size > log_unit + 300:  # the unit must leave room for these flows too
                    amounts *= math.exp(log_unit - (log_size - 300))
                    log_unit = log_size - 300
                if derivative.any():
                    part[:, groups] = derivative * math.exp(log_size - log_unit)
        conductances[self._rigid] = np.inf  # so they take up the flow through their cluster
        return Flow(amounts, conductances, log_unit if log_unit > -math.inf else 0.0)


def _order(program: Program, names: Indices, free: int, size: int) -> tuple[Indices, Indices, Indices]:
    """Return the starts and links of the named nodes in breadth-first order, and each node's new name."""
    starts, links = adjacency(size, *(ends.view(np.uint32) for ends in program.edges), names)
    starts, links, numbers, depth = breadth_first(starts, links, free)
    if depth**2 > 2 * free:  # a long graph has the narrowest front when searched from one of its ends
        names = numbers[names]
        starts, links, numbers, _ = breadth_first(starts, links, free)
    return starts, links, numbers[names]


def _within(codes: Indices, first: int, last: int) -> Mask:
    return (codes >= 2 * first) & (codes < 2 * last)


@compiled
def _scatter(
    codes: Indices,
    factor: float,
    amounts: Floats,
    conductances: Floats,
    all_amounts: Floats,
    all_conductances: Floats,
) -> None:
    for place in range(len(codes)):
        edge = np.uint32(codes[place] >> 1)
        all_amounts[edge] = amounts[place] * (-factor if codes[place] & 1 else factor)
        all_conductances[edge] = conductances[place]
