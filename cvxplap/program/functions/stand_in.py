"""A smooth function that Newton's method minimizes in place of a term, and brings ever closer to it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, frozen
from cvxplap.compiled import span, vectorized
from cvxplap.logs import LOG_2
from cvxplap.program.differences import Differences
from cvxplap.threads import even_pieces, in_pieces

# Powers of two. The objective is kept near 2^HEADROOM, which leaves flat regions more of the range. Flows and
# curvatures are kept between the other two, outside which their sums would leave it.
HEADROOM, FLOOR, CEILING = 400, -730.0, 800.0
RESIDUAL_CURVATURE = 1e-9  # where φ is straight, as a share of flow / difference: it keeps the system regular
_LIGHTEST = 1e-290  # beside a weight of 1. A lighter one has too few digits, and is left to a later zoom


@dataclass
class Stage:
    """How far the stand-ins are from their terms. Lengths are in the solver's unit.

    Attributes
    ----------
    p : float
        No exponent is above this.
    is_quadratic : bool
        Whether this is the first step, at which no exponent is below 2 either.
    smoothing : float
        The share of the objective that smoothing an exponent below 2 may add.
    softness : float
        The width over which a kink is rounded or, once it `is_sharp`, over which its spring gives way.
    is_driven : bool
        Whether sources dictate some flows.
    span, log_objective : float
        The range of the present values, and the size of their objective.
    """

    p: float
    is_quadratic: bool
    smoothing: float
    softness: float
    is_sharp: bool
    is_driven: bool
    span: float = 1.0
    log_objective: float = 0.0


class Supply(NamedTuple):
    """The flow that the other terms can drive through each edge of a kink.

    Attributes
    ----------
    most, usual, near : arrays
        A bound on it, its likely size, and what the weaker end's own edges bring.
    share : float
        The part of `usual` whose work on all edges, across the range of the values, is the objective.
    """

    most: Floats
    usual: Floats
    near: Floats
    share: float


class StandIn:
    """The state of one term: z, a step dz, the gradient `flow` in z, and each group's `hessian`.

    Values and flows are in a unit that the objective chooses at each step, times 2^-HEADROOM.

    Attributes
    ----------
    exponent : float
        The power to which continuation must rise, or down to which it must smooth.
    needs_sharpening : bool
        Whether it is exact only in the sharp stages.
    needs_supply : bool
        Whether it must `take` a supply before it is linearized.
    """

    exponent = 2.0
    needs_sharpening = needs_supply = is_wall = False

    def __init__(self, edges: Differences, weights: Floats, log_factor: float) -> None:
        doublings = math.frexp(weights.max())[1]
        self.edges, self.log_factor = edges, log_factor + doublings * LOG_2
        self.weights = np.ldexp(weights, -doublings)
        if self.weights.min() < _LIGHTEST:
            self.weights[self.weights < _LIGHTEST] = 0
        frozen(self.weights)
        self.rows = (0,) * edges.width  # the compiler knows a tuple's length, and unrolls its loops
        self.pieces = even_pieces(len(weights))
        self.z, self.dz, self.flow = np.zeros((3, *edges.shape))
        self.hessian = np.zeros((edges.width**2, len(weights)))

    def prepare(self, stage: Stage) -> None:
        """Take on the shape of this stage."""
        self.stage = stage

    def expect(self, log_length: float) -> None:
        """Take note, before the first step, of about the largest difference that the term will have."""

    def move_to(self, values: Floats) -> float:
        """Take the differences of `values`, and return the logarithm of about the largest summand."""
        self.edges(values, out=self.z)
        return self.log_factor + math.log(self.stage.span)

    def linearize(self, log_unit: float, dual_unit: float) -> float:
        """Set `flow` and `hessian`, and return the value.

        On entry `dual_unit` · `flow` is the flow that the last step predicted, unless `dual_unit` is 0.
        """
        raise NotImplementedError

    def along(self, t: float) -> tuple[float, float, float]:
        """Return the value at z + t dz, and its first two derivatives in t."""
        raise NotImplementedError

    def offer(self, dual_unit: float) -> Floats:
        """Return the flow that each edge could drive through a kink."""
        return np.abs(self.edges.on_edges(self.flow)) + self.stage.softness * self.conductances()

    def take(self, supply: Supply) -> None:
        """Take note of what the other terms offer."""

    def respond(self, step: Floats, flow: Floats) -> Floats:
        """Make `step` the current one, and add to `flow` the change that it predicts."""
        in_pieces(
            _respond, self.pieces, self.rows, self.hessian, self.edges(step, self.dz, offset=False), flow
        )
        return flow

    def conclude(self, log_unit: float, is_full: bool) -> None:
        """Learn from the predicted flow, after a step that was or was not taken in full."""

    def conductances(self) -> Floats:
        """Return a diagonal that just covers each group's Hessian, in f[head] − f[tail].

        The plain diagonal falls short by a factor that depends on the direction of z. Conjugate gradients would fit
        their steps to the steep groups, and diverge on flat ones that the energy cannot see.
        """
        width = self.edges.width
        sums = self.hessian if width == 1 else np.abs(self.hessian).reshape(width, width, -1).sum(axis=1)
        return self.edges.on_edges(self.edges.on_edges(sums))

    def dual(self) -> tuple[Floats, Floats]:
        """Return the flow along each edge, NaN where it is unknown, and the conductances, 0 where φ is straight."""
        return self.edges.on_edges(self.flow), self.conductances()

    def stretch(self) -> float:
        """Return the largest distance that the next multipliers have yet to take up, after a full step."""
        return 0.0

    def overload(self) -> float:
        """Return what the predicted flow would add to a gap by exceeding its range, in the unit of the value."""
        return 0.0

    def grip(self) -> Floats:
        """Return about the change of flow that each edge could take up. It is NaN where the flow is unknown."""
        flow, conductances = self.dual()
        return conductances * self.stage.span + 0 * flow

    def scaled_weights(self, log_unit: float) -> Floats:
        """Return the whole coefficient of each group, in the unit of the flows."""
        doublings = (self.log_factor - log_unit) / LOG_2 + HEADROOM
        whole = min(max(math.floor(doublings), -4000), 4000)  # beyond, every weight over- or underflows
        scaled = np.ldexp(self.weights * 2 ** (doublings % 1), whole)
        return scaled.clip(2.0**FLOOR, 2.0**CEILING, out=scaled)


def summed(parts: list[tuple[float, float, float]]) -> tuple[float, float, float]:
    """Add up values and their first two derivatives."""
    value, first, second = parts[0] if len(parts) == 1 else map(sum, zip(*parts, strict=True))
    return value, first, second


@vectorized
def _respond(first: int, last: int, rows: tuple[int, ...], hessian: Floats, dz: Floats, flow: Floats) -> None:
    for row in range(len(rows)):
        for column in range(len(rows)):
            for group in span(first, last):
                flow[row, group] += hessian[row * len(rows) + column, group] * dz[column, group]
