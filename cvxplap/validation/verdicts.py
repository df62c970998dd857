"""The verdict on one answer, which follows from proved bounds alone."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from cvxplap.answers import Solution, certify
from cvxplap.arrays import Floats, frozen
from cvxplap.models import GraphModel, Model
from cvxplap.validation.cases import Case
from cvxplap.validation.mistakes import find_mistakes

Verdict = Literal["passed", "failed", "inconclusive"]

# Solvers that hold labels by equality constraints meet them only so well, as a share of the label range.
LABEL_SLACK = 1e-8


@dataclass(frozen=True, eq=False)
class Result:
    """How a solver did on one case.

    Attributes
    ----------
    verdict : "passed", "failed" or "inconclusive"
    reason : str
        Why the case was not passed.
    error_at_least, error_bound : float
        Proved bounds on the largest error of a value, as shares of the label range. NaN without an answer.
    gap : float
        The relative duality gap of the answer.
    worst_node : node or None
        Where the answer is furthest from the reference.
    mistakes : tuple of str
        The known mistakes that explain a failure, the likeliest first.
    seconds : float
        The solver's own time.
    values : array or None
        The answer, if it had the right form.
    exception : BaseException or None
        What the solver raised.
    """

    case: Case = field(repr=False)
    verdict: Verdict
    reason: str = ""
    error_at_least: float = math.nan
    error_bound: float = math.nan
    gap: float = math.nan
    worst_node: Hashable = None
    mistakes: tuple[str, ...] = ()
    seconds: float = math.nan
    values: Floats | None = field(default=None, repr=False)
    exception: BaseException | None = field(default=None, repr=False)

    @property
    def name(self) -> str:
        """The name of the case."""
        return self.case.name

    @property
    def passed(self) -> bool:
        """Whether the answer is proved to be within the tolerance."""
        return self.verdict == "passed"

    @property
    def mistake(self) -> str:
        """The likeliest mistake, or ""."""
        return self.mistakes[0] if self.mistakes else ""


def label_range(model: Model) -> float:
    """Return the unit of tolerances: the spread of the fixed values or, if they are all equal, their size."""
    low, high = model.program.enclosure.levels
    return high - low or abs(high) or 1.0


def judge(case: Case, answer: Any, tol: float) -> Result:
    """Return the verdict on whatever a solver gave as its answer to `case`."""
    exact = case.reference
    try:
        values = _read_answer(exact.model, answer)
    except (TypeError, ValueError) as error:
        return Result(case, "failed", str(error))
    with np.errstate(all="ignore"):  # a solver that diverges gives values near overflow
        result = _measure(case, values, tol)
    if result.verdict == "failed":
        return replace(result, mistakes=find_mistakes(exact, values))
    return result


def _read_answer(model: Model, answer: Any) -> Floats:
    if answer is None:
        raise TypeError("the solver returned None, not values")
    return frozen(model.read_values(answer, "the answer"))


def _measure(case: Case, values: Floats, tol: float) -> Result:
    exact, unit = case.reference, label_range(case.reference.model)
    program = exact.model.program
    check = certify(exact.model, values, exact)
    least, most = check.error_at_least / unit, check.error_bound / unit
    # A gap means something only where the constraints hold, so it is taken with the labels put back.
    feasible = np.where(program.free[: program.size], values, exact.values)
    gap = check.gap if check.feasible else certify(exact.model, feasible, exact).gap
    verdict: Verdict
    if not check.feasible and np.abs(values - feasible).max() > LABEL_SLACK * unit:
        verdict, reason, gap = "failed", "moved a label: " + _contrast(exact, values, feasible), math.inf
    elif most <= tol:
        verdict, reason = "passed", ""
    elif least > tol:
        verdict, reason = "failed", _contrast(exact, values, exact.values)
    elif exact.error_bound == math.inf and any(term.function.is_bounded for term in program.terms):
        verdict, reason = _judge_objective(exact, feasible, gap, tol)
    else:
        extent = (
            f"is proved only to {exact.error_bound / unit:.1e}" if most < math.inf else "has no error bound"
        )
        verdict, reason = "inconclusive", f"the reference {extent}. {exact.note}".strip()
    return Result(case, verdict, reason, least, most, gap, check.worst_node, values=values)


def _judge_objective(exact: Solution, values: Floats, gap: float, tol: float) -> tuple[Verdict, str]:
    """Judge by the objective alone, since any of many minimizers is right."""
    if gap <= tol:
        return "passed", ""
    excess = exact.model.total(values).above(exact.model.total(exact.values))
    if excess > tol + 1e-12:  # the rounding of two objectives
        return (
            "failed",
            f"the minimizer need not be unique, but the objective can fall by {excess:.2e} of itself",
        )
    return (
        "inconclusive",
        f"the minimizer need not be unique, and the minimum is proved only to {exact.gap:.1e}",
    )


def _contrast(exact: Solution, values: Floats, right: Floats) -> str:
    """Describe the node at which `values` are furthest from `right`."""
    index = int(np.abs(values - right).argmax())
    names = exact.model.graph.names if isinstance(exact.model, GraphModel) else None
    given, wanted = values[index], right[index]
    shared = math.log10(abs(wanted) or abs(given)) - math.log10(abs(given - wanted))
    digits = int(np.clip(shared + 4, 6, 17))  # enough to show the difference
    return f"node {names[index] if names else index!r} has {given:.{digits}g}, not {wanted:.{digits}g}"
