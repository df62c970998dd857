"""A smaller program for the part of a larger one that its energy cannot see.

At large p the flows of a flat region lie hundreds of decades below the rest. And a cluster on which large forces
cancel exactly is held in place by flows that are lost in their rounding. So the nodes that have converged are
fixed, such a cluster becomes one node, and what is left is solved at its own scale.
"""

import math
from dataclasses import replace

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask, joined
from cvxplap.graphs.edges import label_components
from cvxplap.program import Flow, Linear, Program, Term, Wall
from cvxplap.program.functions.stand_in import FLOOR

_FIRM = 1e-6  # of the largest flow. An edge that resists this much has converged when the energy has
_UNDERFLOW = 2.0 ** (FLOOR + 60)
_CANCELLING = 1e-9  # a sum this far below its parts is added again, exactly


def find_unseen(
    program: Program, flow: Flow, grips: Floats, is_still: Mask, moving: Mask, *, peels: bool
) -> tuple[Mask, Mask]:
    """Return the free nodes that no firm edges tie to a fixed one, and the firm edges, whose differences are final.

    An edge is firm if it is still, and grips far more than any edge of a `moving` node, or than a share of the
    largest flow. Only the second counts if it `peels`, or if large forces act on a cluster that they leave afloat.
    The flow's edges must share one exponent.
    """
    (heads, tails), sizes = program.edges, np.abs(flow.amounts)
    strong = _FIRM * np.nanmax(sizes, initial=0)
    firm = _firm(program, sizes, grips, is_still, strong)
    clusters = _clusters(program, firm)
    afloat = clusters != clusters[-1]
    if not peels and not (afloat[heads] & (sizes > strong)).any():
        if not moving.any():
            return moving, firm
        moving = np.pad(moving, (0, len(afloat) - len(moving)))
        unsettled = np.fmax(grips, sizes)[moving[heads] | moving[tails]]
        firm = _firm(
            program, sizes, grips, is_still, min(strong, np.nanmax(unsettled, initial=_UNDERFLOW) / _FIRM)
        )
        clusters = _clusters(program, firm)
        afloat = (clusters != clusters[-1]) | moving
    return afloat[: program.size], firm


def _firm(program: Program, sizes: Floats, grips: Floats, is_still: Mask, least: float) -> Mask:
    """An edge to a fixed node is also firm if it holds a firm flow, which could not be kept without it."""
    (heads, tails), firm, held = program.edges, is_still & (grips > least), np.zeros(len(program.known))
    for ends in (heads, tails):
        np.maximum.at(held, ends[firm], sizes[firm])
    return firm | (is_still & (tails >= program.size) & (held[heads] > 0) & (grips > _FIRM * held[heads]))


def _clusters(program: Program, edges: Mask) -> Indices:
    """Number the components that these edges make, with all fixed nodes as one more, the last."""
    heads, tails = (np.minimum(ends[edges], program.size) for ends in program.edges)
    return label_components(program.size + 1, heads, tails)[
        np.minimum(np.arange(len(program.known)), program.size)
    ]


class Zoom:
    """A reduced program in its `loose` nodes, with the differences along its `firm` edges kept as they are.

    `program` is the new one, and `start` its present values.
    """

    def __init__(self, outer: Program, values: Floats, flow: Flow, loose: Mask, firm: Mask | None) -> None:
        self._values, self._flow, self._outer = values, flow, outer
        nodes, moves = np.arange(len(values), dtype=np.int32), np.pad(loose, (0, len(values) - len(loose)))
        self._leaders = nodes
        if firm is not None and not outer.is_grouped:
            clusters = _clusters(outer, firm)
            is_held, leaders = np.zeros(len(values), bool), np.empty_like(nodes)
            is_held[clusters[~moves]], leaders[clusters] = True, nodes
            moves = ~is_held[clusters]
            self._leaders = np.where(moves, leaders[clusters], nodes)
        self._moves, self._lifts = moves, values - values[self._leaders]
        self._strong = math.inf if firm is None else _FIRM * np.nanmax(np.abs(flow.amounts), initial=0)
        terms, self._places, self._tilted = self._cut_terms()
        used = np.zeros(len(values), bool)
        for term in terms:
            used[term.heads] = used[term.tails] = True
        self._kept, numbers = np.flatnonzero(used), np.cumsum(used, dtype=np.int32) - 1
        terms = [replace(term, heads=numbers[term.heads], tails=numbers[term.tails]) for term in terms]
        self.start = values[self._kept]
        self.program = Program(tuple(terms), np.where(moves[self._kept], np.nan, self.start), 0)
        has_cost = any(not term.function.is_constraint for term in terms)
        self.is_smaller = has_cost and np.count_nonzero(self.program.free) < outer.size

    def _cut_terms(self) -> tuple[list[Term], Indices, Mask]:
        """Return the terms, the outer edge behind each of their edges but the sources, and which are tilted.

        A strong flow at an end of its range stays there. It becomes a source, and a wall keeps its edge on that side.
        """
        outer, terms, places, tilted, pushes = self._outer, [], [], [], []
        arrays = np.arange(len(outer.edges[0])), self._flow.amounts, self._flow.conductances
        for term, numbers, amounts, conductances in zip(outer.terms, *map(outer.split, arrays), strict=True):
            groups = term.touching(self._moves)
            part = self._contracted(term.subset(groups))
            is_live = (part.heads != part.tails).reshape(part.differences.shape).any(axis=0)
            is_full = np.zeros(len(groups), bool)
            if term.width == 1 and term.function.slopes[1] == 1:
                is_full = (conductances[0, groups] == 0) & (np.abs(amounts[0, groups]) > self._strong)
            if (kept := np.flatnonzero(is_live & ~is_full)).size:
                terms.append(part.subset(kept))
                places.append(numbers[:, groups[kept]])
                tilted.append(np.zeros(places[-1].size, bool))
            if (full := np.flatnonzero(is_live & is_full)).size:
                signs = np.sign(amounts[0, groups[full]])
                pushes.append((part.subset(full), signs))
                if not term.function.is_linear:
                    terms.append(_wall_behind(*pushes[-1]))
                    places.append(numbers[:, groups[full]])
                    tilted.append(np.ones(len(full), bool))
        return [*terms, *self._sources(pushes)], joined(places, np.intp), joined(tilted, bool)

    def _contracted(self, term: Term) -> Term:
        shifts = self._lifts[term.tails] - self._lifts[term.heads]
        offsets = (
            term.offsets if not shifts.any() else shifts if term.offsets is None else term.offsets + shifts
        )
        return replace(
            term, heads=self._leaders[term.heads], tails=self._leaders[term.tails], offsets=offsets
        )

    def _sources(self, pushes: list[tuple[Term, Floats]]) -> list[Term]:
        """Return the net push on each node, as a linear term, unless it is 0 on all."""
        if not pushes:
            return []
        log_factor = pushes[0][0].log_factor
        forces = joined(
            [signs * term.weights * math.exp(term.log_factor - log_factor) for term, signs in pushes]
        )
        nodes = joined([*(term.heads for term, _ in pushes), *(term.tails for term, _ in pushes)], np.int32)
        forces, size = np.r_[forces, -forces], len(self._values)
        net, gross = (np.bincount(nodes, part, size) * self._moves for part in (forces, np.abs(forces)))
        order = np.argsort(nodes, kind="stable")
        starts = np.searchsorted(nodes[order], np.arange(size + 1))
        for node in np.flatnonzero(np.abs(net) < _CANCELLING * gross):
            net[node] = math.fsum(forces[order[starts[node] : starts[node + 1]]])
        pushed = np.flatnonzero(net).astype(np.int32)
        ground = np.full(len(pushed), size - 1, np.int32)
        term = Term(
            Linear(), pushed, ground, np.abs(net[pushed]), log_factor, spacing=np.sign(net[pushed])[None]
        )
        return [term] if len(pushed) else []

    def restore(self, values: Floats, flow: Flow) -> tuple[Floats, Flow]:
        """Return the outer program's values and flow, given this one's."""
        leaders = self._values.copy()
        leaders[self._kept] = np.where(self.program.free, values, self.start)
        outer = self._flow.resized(len(self._flow.amounts))
        amounts, conductances, exponents = (
            array[: len(self._places)] for array in flow.in_unit(outer.log_unit)[:3]
        )
        plain, places = ~self._tilted, self._places
        for whole, part in zip(outer[:3], (amounts, conductances, exponents), strict=True):
            whole[places[plain]] = part[plain]
        # A wall that holds has brought its edge back inside its range, where it can take up an imbalance.
        outer.conductances[places[self._tilted & (conductances > 0)]] = np.abs(
            outer.amounts[places[self._tilted & (conductances > 0)]]
        )
        return np.where(self._moves, leaders[self._leaders] + self._lifts, self._values), outer


def _wall_behind(term: Term, signs: Floats) -> Term:
    """Return the walls that keep each f[head] − f[tail] where its flow, of this sign, is at an end of its range."""
    start = np.exp(term.function.log_inverse(np.zeros(1), 1))[0]
    offsets = (0 if term.offsets is None else term.offsets) + signs * start
    return Term(Wall(), term.heads, term.tails, np.ones(len(signs)), offsets=offsets, spacing=-signs[None])
