"""A program as a flow network: arcs between its free nodes, and a convex cost on each of them.

Values count in units of `scale`, and flows in units of exp(`log_unit`) · 2^`exponent`.
"""

import math
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.compiled import in_place
from cvxplap.logs import LOG_2, split
from cvxplap.program import Flow, Program, Term
from cvxplap.solvers.presolve.traversal import adjacency

FLOW, CAPACITY = 0, 1
"""The columns of `Arcs.table`."""

ANCHOR, GAIN, POWER, LEAST, MOST, SLOPE, CURVATURE = range(7)
"""The columns of `Costs.table`."""

_FIRMNESS = 1e6  # a kink with room for a flow is a better path for an imbalance than any curved term


class Arcs(NamedTuple):
    """Node i has the links starts[i] to ends[i], each a neighbour and a row of `table`. It last pushed at cursors[i].

    Rows 2 e and 2 e + 1 are the two directions of edge e, so their flows differ in sign alone. `has_room` says
    where the flow is below the capacity: searches need no more, and it stays in the cache.
    """

    starts: Indices
    ends: Indices
    cursors: Indices
    links: Indices
    table: Floats
    has_room: Mask


class Costs(NamedTuple):
    """Node i has the costs starts[i] to starts[i + 1], one for each edge to a fixed node.

    With z = f_i − ANCHOR, the slope of one is GAIN · sign(z) |z|^POWER, clipped to lie between LEAST and MOST.
    SLOPE and CURVATURE are filled in at the answer.
    """

    starts: Indices
    table: Floats


class Network:
    """The arcs and the costs of a reduced program, some minimizer of which lies between `low` and `high`."""

    def __init__(self, program: Program) -> None:
        self.size, (heads, tails) = program.size, program.edges
        low, high = program.enclosure.levels
        self.scale = math.ldexp(1.0, math.frexp(high - low or abs(high) or 1.0)[1])
        live = [term for term in program.terms if not term.function.is_constraint]
        self.log_unit = min(live, key=lambda term: term.function.degree).log_factor
        self.exponent = round(max(self._log_force(term) for term in live) / LOG_2)
        self._is_inner = tails < self.size
        masks = [mask for (mask,) in program.split(self._is_inner)]
        outer = [term.subset(np.flatnonzero(~mask)) for term, mask in zip(program.terms, masks, strict=True)]
        self.arcs, nodes = self._arcs(program, masks), heads[~self._is_inner]
        self._by_node = np.argsort(nodes, kind="stable")
        starts = np.r_[0, np.bincount(nodes, minlength=self.size).cumsum()].astype(np.uint32)
        self.costs = Costs(
            starts, np.concatenate([self._costs(term, program.known) for term in outer])[self._by_node]
        )
        self.low, self.high = self._bracket(low / self.scale, high / self.scale)
        self._soften_bounds()

    def _log_force(self, term: Term) -> float:
        log_slope = term.function.log_slope(np.log([self.scale]))[0]
        return term.log_factor - self.log_unit + math.log(term.weights.max()) + log_slope

    def _weights(self, term: Term, log_factor: float = 0.0) -> Floats:
        factor, doublings = split(term.log_factor - self.log_unit + log_factor)
        return np.ldexp(term.weights * factor, doublings - self.exponent)

    def _ranges(self, term: Term) -> tuple[Floats, Floats]:
        """Return the least and the most of each edge's flow from head to tail."""
        weights = self._weights(term)
        least, most = (
            np.full(len(weights), end) if math.isinf(end) else end * weights for end in term.function.slopes
        )
        if term.spacing is None:
            return least, most
        is_turned = term.spacing[0] < 0
        return np.where(is_turned, -most, least), np.where(is_turned, -least, most)

    def _arcs(self, program: Program, masks: list[Mask]) -> Arcs:
        heads, tails = (ends[self._is_inner] for ends in program.edges)
        table, first = np.empty((2 * len(heads), 2)), 0
        for term, is_inner in zip(program.terms, masks, strict=True):
            if is_inner.any():
                first += _fill_arcs(*self._ranges(term), is_inner, table[first:])
        starts, links = adjacency(self.size, heads, tails, np.arange(self.size, dtype=np.uint32))
        return Arcs(
            starts, starts[1:].copy(), starts.copy(), links, table, table[:, FLOW] < table[:, CAPACITY]
        )

    def _costs(self, term: Term, known: Floats) -> Floats:
        table, function = np.empty((len(term.weights), CURVATURE + 1)), term.function
        table[:, ANCHOR] = (known[term.tails] + (0 if term.offsets is None else term.offsets)) / self.scale
        table[:, POWER], (table[:, LEAST], table[:, MOST]) = function.degree - 1, self._ranges(term)
        if function.degree == 1:
            table[:, GAIN] = np.maximum(table[:, MOST], -table[:, LEAST])
        else:
            table[:, GAIN] = function.stiffness * self._weights(
                term, (function.degree - 1) * math.log(self.scale)
            )
        return table

    def _bracket(self, low: float, high: float) -> tuple[float, float]:
        """Beyond the data a curved cost gives way only as far as all the sources together can push it."""
        (anchors, gains, powers, least, most, *_), capacities = (
            self.costs.table.T,
            self.arcs.table[:, CAPACITY],
        )
        if not (push := np.abs(most[least == most]).sum() - capacities.sum(where=capacities < 0)):
            return low, high
        reach = ((2 * push / gains[powers > 0]) ** (1 / powers[powers > 0])).max(initial=0)
        return anchors.min(initial=low) - reach, anchors.max(initial=high) + reach

    def _soften_bounds(self) -> None:
        """Make each bound a kink that is stronger than all other forces together, so that no excess is infinite."""
        (_, gains, powers, *_), capacities = self.costs.table.T, self.arcs.table[:, CAPACITY]
        if (is_bound := np.isinf(gains)).any():
            forces = (gains * (self.high - self.low) ** powers)[~is_bound]
            gains[is_bound] = 2 * (forces.sum() + np.abs(capacities[np.isfinite(capacities)]).sum())

    def flow(self) -> Flow:
        """Return the present flow on the program's edges."""
        (_, _, powers, least, most, slopes, curvatures), table = self.costs.table.T, self.arcs.table
        (amounts, conductances), outer = (
            np.empty((2, len(self._is_inner))),
            np.flatnonzero(~self._is_inner)[self._by_node],
        )
        _read_arcs(table, self._is_inner, amounts, conductances)
        amounts[outer] = slopes
        rooms = np.minimum(slopes - least, most - slopes)
        conductances[outer] = np.where(powers > 0, curvatures, _FIRMNESS * rooms)
        return Flow.of(amounts, conductances, self.log_unit, self.exponent)


@in_place
def _fill_arcs(least: Floats, most: Floats, is_inner: Mask, table: Floats) -> int:
    """Start each inner edge at the flow that is nearest to 0, and count the rows."""
    row = 0
    for edge in range(len(least)):
        if is_inner[edge]:
            flow = min(max(least[edge], 0.0), most[edge])
            table[row, FLOW], table[row, CAPACITY] = flow, most[edge]
            table[row + 1, FLOW], table[row + 1, CAPACITY] = -flow, -least[edge]
            row += 2
    return row


@in_place
def _read_arcs(table: Floats, is_inner: Mask, amounts: Floats, conductances: Floats) -> None:
    row = 0
    for edge in range(len(is_inner)):
        if is_inner[edge]:
            room = min(
                table[row, CAPACITY] - table[row, FLOW], table[row + 1, CAPACITY] - table[row + 1, FLOW]
            )
            amounts[edge], conductances[edge], row = table[row, FLOW], _FIRMNESS * room, row + 2
