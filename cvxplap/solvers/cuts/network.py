"""A program as a flow network: arcs between its free nodes, and a convex cost on each of them.

Values count in units of `scale`, and flows in units of exp(`log_unit`) · 2^`exponent`.
"""

import math
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask, joined
from cvxplap.logs import LOG_2, split
from cvxplap.program import Flow, Program, Term
from cvxplap.solvers.presolve.traversal import adjacency

FLOW, CAPACITY = 0, 1
"""The columns of `Arcs.table`."""

ANCHOR, GAIN, POWER, LEAST, MOST, SLOPE, CURVATURE = range(7)
"""The columns of `Costs.table`."""

_FIRMNESS = 1e6  # a kink with room for a flow is a better path for an imbalance than any curved term


class Arcs(NamedTuple):
    """Node i has the links starts[i] to ends[i], each a neighbour and a row of `table`.

    Rows 2 e and 2 e + 1 are the two directions of edge e, so their flows differ in sign alone. `has_room` says
    where the flow is below the capacity: searches need no more, and it stays in the cache.
    """

    starts: Indices
    ends: Indices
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
        inner, outer = np.flatnonzero(tails < self.size), np.flatnonzero(tails >= self.size)
        self._inner, self._outer = inner, outer[np.argsort(heads[outer], kind="stable")]
        gains, least, most = (
            joined(list(part)) for part in zip(*map(self._slopes, program.terms), strict=True)
        )
        self.arcs = _arcs(self.size, heads[inner], tails[inner], least[inner], most[inner])

        offsets = joined([np.zeros(len(t.heads)) if t.offsets is None else t.offsets for t in program.terms])
        powers = joined([np.full(len(t.heads), t.function.degree - 1.0) for t in program.terms])
        table = np.empty((len(outer), CURVATURE + 1))
        table[:, ANCHOR] = (program.known[tails[self._outer]] + offsets[self._outer]) / self.scale
        for column, each in ((GAIN, gains), (POWER, powers), (LEAST, least), (MOST, most)):
            table[:, column] = each[self._outer]
        starts = np.r_[0, np.bincount(heads[outer], minlength=self.size).cumsum()]
        self.costs = Costs(starts.astype(np.uint32), table)
        self.low, self.high = self._bracket(low / self.scale, high / self.scale)
        self._soften_bounds()

    def _log_force(self, term: Term) -> float:
        log_slope = term.function.log_slope(np.log([self.scale]))[0]
        return term.log_factor - self.log_unit + math.log(term.weights.max()) + log_slope

    def _slopes(self, term: Term) -> tuple[Floats, Floats, Floats]:
        """Return each edge's gain, and the least and the most of its flow from head to tail."""

        def weights(log_factor: float) -> Floats:
            factor, doublings = split(term.log_factor - self.log_unit + log_factor)
            return np.ldexp(term.weights * factor, doublings - self.exponent)

        function, plain = term.function, weights(0.0)
        least, most = (
            np.full(len(plain), end) if math.isinf(end) else end * plain for end in function.slopes
        )
        if term.spacing is not None:
            is_turned = term.spacing[0] < 0
            least, most = np.where(is_turned, -most, least), np.where(is_turned, -least, most)
        if function.degree == 1:
            return np.maximum(most, -least), least, most
        return function.stiffness * weights((function.degree - 1) * math.log(self.scale)), least, most

    def _bracket(self, low: float, high: float) -> tuple[float, float]:
        """Beyond the data a curved cost gives way only as far as all the sources together can push it."""
        (anchors, gains, powers, least, most, *_), capacities = (
            self.costs.table.T,
            self.arcs.table[:, CAPACITY],
        )
        if not (push := np.abs(most[least == most]).sum() - capacities[capacities < 0].sum()):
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
        amounts, conductances = np.empty((2, len(self._inner) + len(self._outer)))
        amounts[self._inner], amounts[self._outer] = table[::2, FLOW], slopes
        rooms = table[:, CAPACITY] - table[:, FLOW]
        conductances[self._inner] = _FIRMNESS * np.minimum(rooms[::2], rooms[1::2])
        rooms = np.minimum(slopes - least, most - slopes)
        conductances[self._outer] = np.where(powers > 0, curvatures, _FIRMNESS * rooms)
        return Flow.of(amounts, conductances, self.log_unit, self.exponent)


def _arcs(size: int, heads: Indices, tails: Indices, least: Floats, most: Floats) -> Arcs:
    """Start each edge at the flow that is nearest to 0."""
    flows = np.minimum(np.maximum(least, 0), most)
    starts, links = adjacency(size, heads, tails, np.arange(size, dtype=np.uint32))
    table = np.column_stack([flows, most, -flows, -least]).reshape(-1, 2)
    return Arcs(starts, starts[1:].copy(), links, table, table[:, FLOW] < table[:, CAPACITY])
