"""Finding the multipliers of a few constraints, at which the minimizer of the Lagrangian meets them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvxplap.answers.solution import ConvergenceError, Solution
from cvxplap.arrays import Floats
from cvxplap.logs import log
from cvxplap.models import Composite, Model
from cvxplap.program import Flow, Power, Program
from cvxplap.program.assembly import Assembly
from cvxplap.program.lagrangian import Multipliers, lagrangian
from cvxplap.program.posedness import floating_parts, is_grounded
from cvxplap.program.rows import Budget, Rows

FEW = 12  # constraints that bind: each costs a solve at every step of their multipliers
_EXPANSIONS, _LOG_TOLERANCE = 14, 1e-10
_STEPS, _NUDGE, _MET = 8, 1e-5, 1e-12
IDLE = 1e-7  # an inequality whose multiplier does less than this share of the work does not bind

Solver = Callable[[Model, Floats | None], Solution]


class Point(NamedTuple):
    """Multipliers, the minimizer of their Lagrangian with its flow, and by how much that misses each constraint."""

    multipliers: Multipliers
    values: Floats
    flow: Flow
    misses: Floats


class Dual:
    """A program's dual function, over its rows and then its budgets. A failed solve raises ArithmeticError.

    A part that floats is tied by a spring at one node. The spring's far end is one more unknown, after the multipliers,
    and its stretch is one more miss.
    """

    def __init__(self, program: Program, rows: Rows, budgets: Sequence[Budget], solve: Solver) -> None:
        self.program, self.rows, self.budgets, self.solve = program, rows, budgets, solve
        self.is_equality = np.r_[rows.is_equality, np.zeros(len(budgets), bool)]
        self._last: Floats | None = None
        self._pins, self._levels, self._spread = np.arange(0), np.empty(0), 1.0

    def at(self, sizes: Floats, log_unit: float) -> Point:
        """Minimize the Lagrangian of these multipliers."""
        on_rows, on_budgets, moves = np.split(sizes, [len(self.rows.limits), len(self.is_equality)])
        multipliers, ends = (
            Multipliers(on_rows, on_budgets, log_unit).plain(),
            self._levels + moves * self._spread**2,
        )
        whole = lagrangian(self.program, self.rows, self.budgets, multipliers)
        if self._pins.size:
            assembly = Assembly(whole.known[: whole.size])
            assembly.adopt(whole)
            assembly.add_penalty(Power(2), self._pins, ends, 1.0)
            assembly.terms[-1] = replace(assembly.terms[-1], log_factor=log_unit - 2 * math.log(self._spread))
            whole = assembly.program(centring=whole.centring)
        if not is_grounded(whole):
            raise ArithmeticError
        try:
            solution = self.solve(Composite(whole), self._last)
        except (ConvergenceError, ValueError) as error:
            raise ArithmeticError from error
        assert solution.dual is not None
        self._last = solution.values
        misses = np.r_[self.misses(solution.values), solution.values[self._pins] - ends]
        return Point(multipliers, self.program.anchored(solution.values), solution.dual, misses)

    def misses(self, own: Floats) -> Floats:
        """Return each constraint's left side less its limit."""
        spent = [float(each.spent(own)) - each.limit for each in self.budgets]
        return np.r_[self.rows.matrix @ own - self.rows.limits, spent]

    def search(self, free: Point, which: int) -> tuple[Floats, Point]:
        """Return values that just meet one constraint, which `free` breaks, and a point that proves them.

        The miss falls as the multiplier grows, so its logarithm is bracketed and the root found by Brent's method.
        The values lie between the last two minimizers, which matters if there are many.
        """
        from scipy.optimize import brentq

        side, nearest, seen = np.sign(free.misses[which]), {}, {}

        def miss(log_size: float) -> float:
            if log_size not in seen:
                seen[log_size] = point = self.at(side * (np.arange(len(free.misses)) == which), log_size)
                nearest[side * point.misses[which] > 0] = point
            return side * seen[log_size].misses[which]

        guess = self.program.objective(free.values).log_size - log(abs(free.misses[which]))
        last = guess = guess if math.isfinite(guess) else 0.0
        direction = 1 if miss(guess) > 0 else -1
        for doubling in range(_EXPANSIONS):
            last, guess = guess, guess + direction * 2**doubling
            if (miss(guess) > 0) != (direction > 0):
                brentq(miss, last, guess, xtol=_LOG_TOLERANCE, disp=False)
                short, enough = nearest[True], nearest[False]
                share = short.misses[which] / (short.misses[which] - enough.misses[which])
                return short.values + share * (enough.values - short.values), enough if share > 0.5 else short
        raise ArithmeticError

    def polish(self, sizes: Floats, log_unit: float, values: Floats) -> Point:
        """Improve a conic solver's multipliers by Newton's method, with derivatives by finite differences."""
        spread, own = self.program.spread(values), values[: self.program.size]
        reaches = np.r_[
            abs(self.rows.matrix).sum(axis=1) * spread, [abs(each.limit) for each in self.budgets]
        ]
        works = np.abs(sizes) * reaches
        active = np.flatnonzero(self.is_equality | (works > IDLE * works.max(initial=0)))
        self._last, sizes = own, np.where(np.isin(np.arange(len(sizes)), active), sizes, 0)
        count = len(self.rows.limits)
        whole = lagrangian(self.program, self.rows, self.budgets, Multipliers(sizes[:count], sizes[count:]))
        parts, firsts = np.unique(floating_parts(whole), return_index=True)
        pins = firsts[parts > 0]
        if len(pins) > FEW:
            raise ArithmeticError
        self._pins, self._levels, self._spread = pins, own[pins], spread
        active = np.r_[active, len(sizes) + np.arange(len(pins))]
        sizes, reaches = np.r_[sizes, np.zeros(len(pins))], np.r_[reaches, np.full(len(pins), spread)]
        is_signed = np.r_[self.is_equality, np.ones(len(pins), bool)]
        point = self.at(sizes, log_unit)
        for _ in range(_STEPS if len(active) <= FEW else 0):
            if (np.abs(point.misses) <= _MET * reaches)[active].all():
                break
            nudges = (
                _NUDGE * np.maximum(np.abs(sizes), _NUDGE * (works.max(initial=0) or 1) / reaches)[active]
            )
            moved = [
                self.at(sizes + nudge * (np.arange(len(sizes)) == one), log_unit)
                for one, nudge in zip(active, nudges, strict=True)
            ]
            slopes = (
                np.array([(each.misses - point.misses)[active] for each in moved]).T / reaches[active, None]
            )
            sizes[active] -= nudges * np.linalg.lstsq(slopes, (point.misses / reaches)[active])[0]
            point = self.at(sizes := np.where(is_signed, sizes, sizes.clip(0)), log_unit)
        return point
