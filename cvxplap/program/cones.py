"""The canonical program, stated in CVXPY.

Interior-point methods stall on power cones whose entries differ widely in size. So each norm is measured in a
unit of its own, taken from an estimate of the minimizer, and the problem reads

    minimize Σ_g share_g t_g   subject to   ‖z_g‖ / unit_g ≤ a_g,   a_g^p ≤ t_g,

where f = estimate + step · move. At the estimate every t_g is well below 1, which is where solvers start it.
"""

import math
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, Indices
from cvxplap.program.program import Program, Term, exp, joined, norms

POWER, SECOND_ORDER = "power cones", "second-order cones"


class Scaling(NamedTuple):
    """The sizes that a solver likes, as found by experiment."""

    headroom: float  # at the estimate, t ≤ 1 / headroom
    objective: float  # the scaled objective at the estimate
    step: float  # one unit of `move`, in typical units of a difference


CAUTIOUS = Scaling(300, 0.015, 30)  # on power cones, Clarabel stalls least from well outside the solution
PLAIN = Scaling(1, 100, 1)  # for first-order solvers, and for all linear and quadratic programs


class ConeProgram:
    """A program as a well-scaled CVXPY problem.

    Parameters
    ----------
    estimate : array
        A value for each of the program's nodes. It sets the origin and the units, never the minimizer.
    encoding : "power cones" or "second-order cones"
        The latter round 1/p to a fraction. The exponents 1 and 2 need neither.
    scaling : Scaling

    Attributes
    ----------
    problem : cvxpy.Problem
        Its objective is the program's, less the edges between fixed nodes, divided by exp(`log_unit`).
    f : cvxpy.Expression
        The value at each of the model's own nodes, in the units of the labels.
    encoding : str
        What the problem has turned out to be.
    """

    def __init__(
        self, program: Program, estimate: Floats, encoding: str = POWER, scaling: Scaling = CAUTIOUS
    ) -> None:
        self.program, self.estimate = program, estimate
        finite = [number for number, term in enumerate(program.terms) if term.p < math.inf]
        self.parts = [part for number in finite if (part := _Part(program, number, estimate)).groups.size]
        self.encoding = encoding
        if (exponents := {part.term.p for part in self.parts}) <= {1, 2}:
            self.encoding, scaling = "a quadratic program" if 2 in exponents else "a linear program", PLAIN
        self.step, self.log_unit = self._choose_units(scaling)
        self.unknown = substitute_labels(program, estimate, self.step)
        self.f = self.unknown[: program.size] if program.size < len(estimate) else self.unknown
        (self.move,) = self.unknown.variables() or [None]
        costs = [part.state(self, encoding) for part in self.parts]
        constraints = [constraint for part in self.parts for constraint in part.constraints]
        if program.terms[0].p == math.inf and program.terms[0].weights.size:
            slopes, ceiling = self._slopes()
            constraints += [slopes <= ceiling, -ceiling <= slopes]
            costs = costs or [self._lipschitz_constant(ceiling)]
        self.problem = cp.Problem(cp.Minimize(sum(costs[1:], costs[0]) if costs else 0), constraints)

    def _choose_units(self, scaling: Scaling) -> tuple[float, float]:
        """Set each part's units. Return the unit of `move`, and the logarithm of the objective's."""
        span = spread(self.estimate)
        if not self.parts:
            return float(np.abs(self.program.terms[0].differences(self.estimate)).max(initial=0)) or span, 0.0
        log_cost = _log_cost(self.parts, span)
        log_share = log_cost - math.log(sum(part.groups.size for part in self.parts))
        for part in self.parts:
            part.choose_units(log_share, span, scaling.headroom)
        step = scaling.step * self.parts[0].typical_difference()
        # Parts of f can move as a whole, far further than their differences suggest.
        return max(step, span / 1000), log_cost - math.log(scaling.objective)

    def _slopes(self) -> tuple[cp.Expression, cp.Expression]:
        """For p = inf, return scaled differences and their ceiling: 1 under a penalty, else a variable."""
        term = self.program.terms[0]
        (matrix,) = difference_matrices(term, len(self.estimate))
        if self.parts:
            return (matrix * exp(term.log_factor)) @ self.unknown, cp.Constant(1)
        return (matrix @ self.unknown) / self.step, cp.Variable(name="steepest")

    def _lipschitz_constant(self, ceiling: cp.Expression) -> cp.Expression:
        """Return it in the user's units, unless those are too far from 1 for a solver."""
        log_size = self.program.terms[0].log_factor + math.log(self.step)
        self.log_unit = 0.0 if math.log(1e-2) <= log_size <= math.log(1e5) else log_size
        return math.exp(log_size - self.log_unit) * ceiling

    def stiffness(self) -> float:
        """Return the largest coefficient of `move`. Past about 1e8, a solver's "optimal" means nothing."""
        return max((self.step / (part.units * part.lengths).min() for part in self.parts), default=1.0)

    def flow(self, values: Floats) -> tuple[Floats, float]:
        """Return the dual on each edge (the derivative, where there is none) and the log of its unit."""
        pieces = []
        for number, term in enumerate(self.program.terms):
            dual = next((part for part in self.parts if part.number == number and part.has_dual()), None)
            rest = np.setdiff1d(np.arange(len(term.weights)), dual.groups if dual else [], assume_unique=True)
            pieces.append((number, rest, *term.subset(rest).derivative(values)))
            if dual:
                pieces.append((number, dual.groups, *dual.dual(self.log_unit)))
        log_unit = max((piece[3] for piece in pieces if piece[2].any()), default=0.0)
        amounts = np.zeros(len(self.program.edges[0]))
        for number, groups, piece, log_size in pieces:
            self.program.split(amounts)[number][:, groups] = piece * math.exp(min(log_size - log_unit, 0))
        return amounts, log_unit


class _Part:
    """The groups of one term that touch a free node. The others are constant."""

    def __init__(self, program: Program, number: int, estimate: Floats) -> None:
        whole = program.terms[number]
        touching = (program.free[whole.heads] | program.free[whole.tails]).reshape(whole.width, -1)
        self.number, self.groups = number, np.flatnonzero(touching.any(axis=0))
        self.term = term = whole.subset(self.groups)
        self.origin = term.differences(estimate)
        self.log_weights = term.log_factor + np.log(term.weights)
        self.lengths = np.ones(self.groups.size) if term.spacing is None else term.spacing.min(axis=0)
        self.constraints: list[cp.Constraint] = []

    def choose_units(self, log_share: float, span: float, headroom: float) -> None:
        """Give each norm the size at which it costs an equal share, or its estimate if that is more."""
        log_steepest = np.log(span / self.lengths)
        fair = np.clip((log_share - self.log_weights) / self.term.p, log_steepest - 30, log_steepest)
        self.units = np.maximum(np.exp(fair), norms(self.origin)) * headroom ** (1 / self.term.p)

    def typical_difference(self) -> float:
        """Return the median unit, as a difference of values."""
        return float(np.median(self.units * self.lengths))

    def state(self, cones: ConeProgram, encoding: str) -> cp.Expression:
        """Return the scaled cost, and set the constraints that define it."""
        p, free = self.term.p, cones.program.free
        shares = np.exp(self.log_weights + p * np.log(self.units) - cones.log_unit)
        rows = [
            (sp.diags_array(cones.step / self.units) @ matrix[:, free]) @ cones.move + origin / self.units
            for matrix, origin in zip(difference_matrices(self.term, len(free)), self.origin, strict=True)
        ]
        if p == 2:
            return cp.sum_squares(cp.hstack([cp.multiply(np.sqrt(shares), row) for row in rows]))
        a = cp.Variable(len(shares), name="size")
        self.constraints = [rows[0] <= a, -a <= rows[0]] if len(rows) == 1 else [cp.SOC(a, cp.vstack(rows))]
        if p == 1:
            return shares @ a
        if encoding == SECOND_ORDER and p <= 1024:  # beyond, 1/p would round to 0
            return shares @ cp.power(a, p)
        t = cp.Variable(len(shares), name="power")
        self.constraints.append(cp.PowCone3D(t, np.ones(len(shares)), a, 1 / p))
        return shares @ t

    def has_dual(self) -> bool:
        """Whether a solver has left multipliers on the constraints."""
        return bool(self.constraints) and self.constraints[0].dual_variables[0].value is not None

    def dual(self, log_unit: float) -> tuple[Floats, float]:
        """Return the multipliers of the differences, as `Term.derivative` would give them."""
        term, smallest = self.term, self.units.min()
        scales, log_unit = smallest / self.units, log_unit - math.log(smallest)
        if term.spacing is not None:
            multipliers = np.reshape(self.constraints[0].dual_value[1], term.spacing.shape)
            return -multipliers / term.spacing * scales, log_unit
        amounts = np.atleast_2d(self.constraints[0].dual_value - self.constraints[1].dual_value) * scales
        if term.p == 1:  # the solver keeps to an edge's capacity only within its absolute tolerance
            capacities = np.exp(self.log_weights - log_unit)
            amounts = amounts.clip(-capacities, capacities)
        return amounts, log_unit


def _log_cost(parts: list[_Part], span: float) -> float:
    """Return the logarithm of the estimate's cost or, if it costs nothing, of a moderate slope's."""
    with np.errstate(divide="ignore"):
        logs = joined([part.log_weights + part.term.p * np.log(norms(part.origin)) for part in parts])
    if not np.isfinite(logs).any():
        logs = parts[0].log_weights + parts[0].term.p * math.log(span / 4)
    return float(np.logaddexp.reduce(logs))


def spread(values: Floats) -> float:
    """Return the range of some values, or a stand-in if they are all equal."""
    return float(np.ptp(values)) or max(abs(float(values[0])) * 1e-6, 1.0)


def substitute_labels(program: Program, origin: Floats, step: float) -> cp.Expression:
    """Return origin + step · move, with one variable in `move` for each free node."""
    nodes: Indices = np.flatnonzero(program.free)
    if not nodes.size:
        return cp.Constant(origin)
    placement = sp.eye_array(len(origin), format="csc")[:, nodes]
    return origin + (step * placement) @ cp.Variable(nodes.size, name="move")


def difference_matrices(term: Term, n: int) -> list[sp.csr_array]:
    """Return the k matrices that take n values to the rows of a term's differences."""
    m, groups = len(term.heads), len(term.weights)
    slopes = np.ones(m) if term.spacing is None else 1 / term.spacing.ravel()
    entries = np.column_stack([slopes, -slopes]).ravel(), np.column_stack([term.heads, term.tails]).ravel()
    matrix = sp.csr_array((*entries, np.arange(0, 2 * m + 1, 2)), shape=(m, n))
    return [matrix[row * groups : (row + 1) * groups] for row in range(term.width)]


def term_expression(term: Term, f: cp.Expression) -> cp.Expression:
    """Return the value of a term of plain edges as a convex expression in f, on true power cones."""
    p, count, (matrix,) = term.p, len(term.weights), difference_matrices(term, f.size)
    if not count:
        return 0 * cp.sum(f)
    if p == math.inf:
        return exp(term.log_factor) * cp.norm_inf(matrix @ f)
    # With the weights inside the powers and a mean outside, the cones' entries are near the energy's size.
    log_scales = (term.log_factor + np.log(term.weights) + math.log(count)) / p
    if abs(log_scales.max()) > 700:
        raise ValueError(
            f"The energy's factor, 1e{term.log_factor / math.log(10):.0f}, is outside the floating-point "
            "range. model.to_cvxpy() gives a scaled problem."
        )
    z = (sp.diags_array(np.exp(log_scales)) @ matrix) @ f
    if p in (1, 2):
        return (cp.norm1(z) if p == 1 else cp.sum_squares(z)) / count
    return cp.sum(cp.power(cp.abs(z), p, approx=False)) / count
