"""The iterates of a model with rows or curved constraints, each with a lower bound from its multipliers."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxplap.answers.dual_function import Dual, Point, Solver
from cvxplap.answers.settling import settled
from cvxplap.answers.witnesses import Loss, bounds_from, plane_error, with_plane
from cvxplap.arrays import Floats
from cvxplap.certificates.confinement import furthest
from cvxplap.certificates.multipliers import NO_BOUND, gap_to, least
from cvxplap.logs import exp, log
from cvxplap.models import Model
from cvxplap.program import Program, Total
from cvxplap.program.lagrangian import Multipliers
from cvxplap.program.rows import Budget, Rows
from cvxplap.solvers.conic_constraints import Attempt, Constraints
from cvxplap.solvers.iterate import Iterate, Request

_EXACT = 1e-10  # of the range: by so much polished values may miss a constraint
_AMPLE = 0.1  # times tol: a gap that no further proof need improve
_LEEWAY = 10  # times tol, of the range: by so much a conic solver's may
# Where a cost grows only linearly, the best multipliers fill a cut to its capacity. These logarithms leave room.
_HOLDBACKS = -1e-10, -2e-9
_POLISHED = "Multipliers prove the lower bound. No error bound is proved under rows or curved constraints."


class Search:
    """The search for a feasible answer with a proved gap. `solve` minimizes a program without such constraints."""

    def __init__(self, model: Model, request: Request, solve: Solver) -> None:
        program = self.program = model.program
        self.model, self.request = model, request
        self.rows = model.rows or Rows(sp.csr_array((0, program.size)), np.empty(0), np.empty(0, bool))
        self.budgets = model.budgets() if program.is_sum else []
        self.side = Constraints(program, self.rows, model.nodes_as)
        self.dual = Dual(program, self.rows, self.budgets, solve)
        self._bound = (
            NO_BOUND if any(term.function.is_linear for term in program.terms) else Total(0.0, -math.inf)
        )

    def iterates(self) -> Iterator[Iterate]:
        """Try no multiplier, then one alone, and then a conic solver's."""
        start = self.program.feasible(self.program.known)
        with suppress(ArithmeticError):
            if self.program.is_sum:
                start = (free := self.dual.at(np.zeros(len(self.dual.is_equality)), 0.0)).values
                yield from self._polished(start, free)
                broken = np.flatnonzero(np.where(self.dual.is_equality, free.misses != 0, free.misses > 0))
                if len(broken) == 1 and self.request.solver == "newton" and self.request.max_iter is None:
                    yield from self._polished(*self.dual.search(free, broken[0]))
        solver = "scs" if self.request.solver == "scs" else "clarabel"
        start = self.side.nearest(start)
        for attempt in self.side.attempts(solver, start, self.request.max_iter):
            yield from self._from_conic(attempt)
        advice = (
            "Raise max_iter" if self.request.max_iter else "Raise tol, or give each variable finite bounds"
        )
        stopped = f"No feasible answer of {solver} was proved to it. {advice}."
        gap = gap_to(self._bound, self.program.objective(start))._replace(relative=math.inf)
        yield Iterate(
            start,
            None,
            solver,
            note="These values may break the constraints.",
            stopped=stopped,
            is_settled=True,
            gap=gap,
            multipliers=np.empty(0),
        )

    def _polished(self, values: Floats, point: Point, **names: Any) -> Iterator[Iterate]:
        """Take the bound that a point proves, and yield values that go with it if they are feasible."""
        multipliers, count = point.multipliers, len(self.program.edges[0])
        self._prove(self.rows, self.budgets, point)
        if self.side.hold(values, _EXACT * self.program.spread(values)):
            duals = [
                np.zeros(each.dual_variables[0].shape)
                if len(each.dual_variables) == 1
                else [np.zeros(part.shape) for part in each.dual_variables]
                for each in self.model.curved
            ]
            for budget, size in zip(self.budgets, multipliers.budgets, strict=True):
                duals[budget.place] = duals[budget.place] + size * exp(multipliers.log_unit) / budget.slope
            answer = Iterate(
                values, point.flow.resized(count), **{"solver": "newton", **names}, note=_POLISHED
            )
            yield self._with_gap(answer, multipliers.rows * exp(multipliers.log_unit), duals)

    def _from_conic(self, attempt: Attempt) -> Iterator[Iterate]:
        iterate, unit = attempt.iterate, exp(attempt.log_unit)
        spent = [max(float(np.sum(attempt.duals[each.place])), 0) * each.slope for each in self.budgets]
        if iterate.stopped and self.request.max_iter:
            return
        if self.program.is_sum and self.request.polish:
            with suppress(ArithmeticError):
                point = self.dual.polish(np.r_[attempt.multipliers, spent], attempt.log_unit, iterate.values)
                yield from self._polished(
                    point.values, point, solver=iterate.solver, encoding=iterate.encoding
                )
        self._prove_by_plane(attempt)
        leeway = _LEEWAY * self.request.tol * self.program.spread(iterate.values)
        values = _without_faint_penalties(self.program, iterate.values, leeway / 2)
        if self.side.hold(values, leeway):
            if self.program.is_sum and self.request.polish:
                values = settled(self.side, attempt, values, leeway, self.dual.solve)
            note = (
                f"The constraints hold to {leeway:.0e} in the values. Nothing is proved about single values."
            )
            duals = [
                [unit * part for part in dual] if isinstance(dual, list) else unit * dual
                for dual in attempt.duals
            ]
            yield self._with_gap(
                iterate._replace(values=values, note=note, stopped=""), unit * attempt.multipliers, duals
            )

    def _prove_by_plane(self, attempt: Attempt) -> None:
        """Put a tangent plane in place of the curved constraints, as one more row with the multiplier 1."""
        program, (values, flow) = self.program, attempt.iterate[:2]
        assert flow is not None
        own = values[: program.size]
        rows, sizes, loss = self.rows, attempt.multipliers, None
        if plane := self.side.plane(attempt.duals, values):
            reach = furthest(program, rows, self.budgets, values)
            rows, sizes = with_plane(rows, plane, own), np.r_[sizes, 1.0]
            log_error = log(plane_error(plane, program, values, reach))
            loss = Loss(log_error + attempt.log_unit, program.objective(values))
        has_capacities = any(t.function.degree == 1 and not t.function.is_linear for t in program.terms)
        for log_share in (0, *_HOLDBACKS) if has_capacities else (0,):
            if self._is_proved(values):
                return
            log_unit, dual = attempt.log_unit + log_share, Dual(program, rows, [], self.dual.solve)
            multipliers = Multipliers(sizes, np.empty(0), log_unit).plain()
            scaled = flow._replace(log_unit=flow.log_unit + log_share)
            self._prove(rows, [], Point(multipliers, values, scaled, self.dual.misses(own)), loss)
            with suppress(ArithmeticError):
                if program.is_sum and (log_share or plane) and not self._is_proved(values):
                    point = dual.at(sizes, log_unit) if log_share else dual.polish(sizes, log_unit, values)
                    self._prove(rows, [], point, loss)

    def _is_proved(self, values: Floats) -> bool:
        return gap_to(self._bound, self.program.objective(values)).relative <= _AMPLE * self.request.tol

    def _prove(self, rows: Rows, budgets: list[Budget], point: Point, loss: Loss | None = None) -> None:
        """Raise the bound by a point, until that is ample."""
        for bound in bounds_from(self.program, rows, budgets, point):
            self._raise_bound(bound if loss is None else loss.taken_from(bound))
            if self._is_proved(point.values):
                return

    def _raise_bound(self, bound: Total) -> None:
        if (
            least([bound, self._bound._replace(share=-self._bound.share)]).share > 0
            or self._bound is NO_BOUND
        ):
            self._bound = bound if bound.share > -math.inf else self._bound

    def _with_gap(self, iterate: Iterate, multipliers: Floats, duals: list[Any]) -> Iterate:
        gap = gap_to(self._bound, self.program.objective(iterate.values))
        return iterate._replace(is_settled=True, gap=gap, multipliers=multipliers, curved_duals=tuple(duals))


def _without_faint_penalties(program: Program, values: Floats, leeway: float) -> Floats:
    """An objective that tends to 0 has no relative gap until it gets there, as a penalty does at p = inf."""
    costs, values = [term for term in program.terms if not term.function.is_constraint], values.copy()
    is_penalty = all(term.is_plain and (term.tails >= program.size).all() for term in costs)
    if is_penalty and all(np.abs(term.differences(values)).max(initial=0) <= leeway for term in costs):
        for term in costs:
            values[term.heads] = np.where(program.free[term.heads], values[term.tails], values[term.heads])
    return values
