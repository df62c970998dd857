"""A program as a flow network: arcs between its free nodes, and a convex cost on each of them.

Values count in units of `scale`, and flows in units of exp(`log_unit`) · 2^`exponent`.
"""

import math
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Indices, joined
from cvxplap.logs import LOG_2, split
from cvxplap.program import Flow, Program, Term
from cvxplap.solvers.presolve.traversal import adjacency

FLOW, CAPACITY = 0, 1
"""The columns of `Arcs.table`."""

_FIRMNESS = 1e6  # a kink with room for a flow is a better path for an imbalance than any curved term


class Arcs(NamedTuple):
    """Node i has the links starts[i] to ends[i], each a neighbour and a row of `table`.

    Rows 2 e and 2 e + 1 are the two directions of edge e, so their flows differ in sign alone.
    """

    starts: Indices
    ends: Indices
    links: Indices
    table: Floats


class Costs(NamedTuple):
    """Node i has the costs starts[i] to starts[i + 1], one for each edge to a fixed node.

    With z = f_i − anchor, the slope of one is gain · sign(z) |z|^power, clipped to lie between `least` and `most`.
    `flows` is for the slopes at the answer, and `curvatures` for theirs.
    """

    starts: Indices
    anchors: Floats
    gains: Floats
    powers: Floats
    least: Floats
    most: Floats
    flows: Floats
    curvatures: Floats


class Network:
    """The arcs and the costs of a reduced program, some minimizer of which lies between `low` and `high`."""

    def __init__(self, program: Program) -> None:
        self.size, (heads, tails) = program.size, program.edges
        low, high = program.enclosure.levels
        self.scale = math.ldexp(1.0, math.frexp(high - low or abs(high) or 1.0)[1])
        live = [term for term in program.terms if not term.function.is_constraint]
        self.log_unit = min(live, key=lambda term: term.function.degree).log_factor
        self.exponent = round(max(self._log_force(term) for term in live) / LOG_2)
        gains, least, most = (joined(list(part)) for part in zip(*map(self._slopes, program.terms), strict=True))

        self._inner = np.flatnonzero(tails < self.size)
        table = np.empty((len(self._inner), 2, 2))
        table[:, 0, CAPACITY], table[:, 1, CAPACITY] = most[self._inner], -least[self._inner]
        table[:, 0, FLOW] = np.minimum(np.maximum(-table[:, 1, CAPACITY], 0), table[:, 0, CAPACITY])
        table[:, 1, FLOW] = -table[:, 0, FLOW]
        ends = (each[self._inner].view(np.uint32) for each in (heads, tails))
        starts, links = adjacency(self.size, *ends, np.arange(self.size, dtype=np.uint32))
        self.arcs = Arcs(starts, starts[1:].copy(), links, table.reshape(-1, 2))

        outer = np.flatnonzero(tails >= self.size)
        self._outer = outer = outer[np.argsort(heads[outer], kind="stable")]
        offsets = [np.zeros(len(t.heads)) if t.offsets is None else t.offsets for t in program.terms]
        powers = np.repeat(*zip(*((t.function.degree - 1.0, len(t.heads)) for t in program.terms), strict=True))
        self.costs = Costs(
            heads[outer].searchsorted(np.arange(self.size + 1)).astype(np.uint32),
            (program.known[tails[outer]] + joined(offsets)[outer]) / self.scale,
            *(each[outer] for each in (gains, powers, least, most)),
            *np.zeros((2, len(outer))),
        )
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
        least, most = (np.full(len(plain), end) if math.isinf(end) else end * plain for end in function.slopes)
        if term.spacing is not None:
            is_turned = term.spacing[0] < 0
            least, most = np.where(is_turned, -most, least), np.where(is_turned, -least, most)
        if function.degree == 1:
            return np.maximum(most, -least), least, most
        return function.stiffness * weights((function.degree - 1) * math.log(self.scale)), least, most

    def _bracket(self, low: float, high: float) -> tuple[float, float]:
        """Beyond the data a curved cost gives way only as far as all the sources together can push it."""
        costs, capacities = self.costs, self.arcs.table[:, CAPACITY]
        push = np.abs(costs.most[costs.least == costs.most]).sum() - capacities[capacities < 0].sum()
        if not push:
            return low, high
        curved = costs.powers > 0
        reach = ((2 * push / costs.gains[curved]) ** (1 / costs.powers[curved])).max(initial=0)
        return costs.anchors.min() - reach, costs.anchors.max() + reach

    def _soften_bounds(self) -> None:
        """Make each bound a kink that is stronger than all other forces together, so that no excess is infinite."""
        costs, capacities = self.costs, self.arcs.table[:, CAPACITY]
        if (is_bound := np.isinf(costs.gains)).any():
            forces = (costs.gains * (self.high - self.low) ** costs.powers)[~is_bound]
            costs.gains[is_bound] = 2 * (forces.sum() + np.abs(capacities[np.isfinite(capacities)]).sum())

    def flow(self) -> Flow:
        """Return the present flow on the program's edges."""
        costs, table = self.costs, self.arcs.table
        amounts, conductances = np.empty((2, len(self._inner) + len(self._outer)))
        amounts[self._inner], amounts[self._outer] = table[::2, FLOW], costs.flows
        rooms = table[:, CAPACITY] - table[:, FLOW]
        conductances[self._inner] = _FIRMNESS * np.minimum(rooms[::2], rooms[1::2])
        rooms = np.minimum(costs.flows - costs.least, costs.most - costs.flows)
        conductances[self._outer] = np.where(costs.powers > 0, costs.curvatures, _FIRMNESS * rooms)
        return Flow.of(amounts, conductances, self.log_unit, self.exponent)
