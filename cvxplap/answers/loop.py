"""The one loop: take an iterate, check it, and stop or go on. It is also the one place that makes a Solution."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cvxplap.answers.checking import Checked, check
from cvxplap.answers.history import History
from cvxplap.answers.solution import ConvergenceError, Solution
from cvxplap.arrays import frozen
from cvxplap.models import Model
from cvxplap.program import Program
from cvxplap.solvers.iterate import Iterate

_PROGRESS = 0.5  # a bound must fall by this factor to count as better
_EXACT = 1e-12  # of the range: values this near to a minimizer are one, to rounding


class Goal(NamedTuple):
    """When to stop. Accuracies are shares of the range of the values.

    Attributes
    ----------
    tol, accuracy : float
        An answer must have this gap, and be this accurate: by proof, unless its solver has settled it.
    bound : float or None
        If given, every answer is proved, and the loop goes on until this bound or until `patience` iterates in a row
        have not improved it.
    """

    tol: float
    accuracy: float
    bound: float | None = None
    patience: int = 0


def answer(model: Model, iterates: Iterable[Iterate], goal: Goal, history: History) -> Solution:
    """Return the best of the iterates, or raise if none meets the goal."""
    program, best, idle = model.program, None, 0
    with np.errstate(all="ignore"):
        for iterate in iterates:
            is_provable = iterate.multipliers is None
            checked = check(
                program, iterate, pointwise=is_provable and (goal.bound is not None or not iterate.is_settled)
            )
            rank = _rank(program, checked, goal)
            idle = 0 if best is None or rank < (best[0][0], _PROGRESS * best[0][1]) else idle + 1
            best = (rank, checked) if best is None or rank <= best[0] else best
            if not best[0][0] and (
                goal.bound is None or not is_provable or best[0][1] <= goal.bound or idle > goal.patience
            ):
                break
        assert best is not None
        (failure, _), kept = best
        solution = _solution(model, kept, goal, history)
        if not failure:
            return solution
        if iterate.gap is None:
            model.refuse_if_ill_posed(checked.values)
    raise ConvergenceError(_complaint(program, kept, goal, iterate.stopped), solution)


def _rank(program: Program, checked: Checked, goal: Goal) -> tuple[int, float]:
    """Return 0 if the goal is met, 1 if only the gap is, or else 2; and then what is left to improve."""
    iterate, gap, error = checked.iterate, checked.gap.relative, _error(program, checked)
    if not (gap <= goal.tol + iterate.leeway or _is_zero(program, checked)) or (
        iterate.stopped and iterate.is_settled and gap > 0
    ):
        return 2, gap
    return int(not iterate.is_settled and error > goal.accuracy), error


def _error(program: Program, checked: Checked) -> float:
    return math.inf if checked.distance is None else checked.distance.bound / program.spread(checked.values)


def _is_zero(program: Program, checked: Checked) -> bool:
    """Whether the objective is only the rounding of exact values, so that no relative gap can be small."""
    if not (checked.gap.relative > 0 and _error(program, checked) <= _EXACT):
        return False
    values, rounding = checked.values, _EXACT * program.spread(checked.values)
    return program.violation(values) <= program.slack(values) and all(
        term.function.sizes(term.differences.rises(values)).max(initial=0) <= rounding
        for term in program.terms
    )


def _solution(model: Model, checked: Checked, goal: Goal, history: History) -> Solution:
    iterate, gap, distance = checked.iterate, checked.gap, checked.distance
    is_proved = distance is not None and distance.is_unique and distance.bound < math.inf
    notes = [iterate.note, model.note]
    if (iterate.gap is None and goal.tol < gap.relative <= goal.tol + iterate.leeway) or _is_zero(
        model.program, checked
    ):
        notes.append("The gap exceeds tol only by the rounding of the values.")
    if model.caveat:
        notes.insert(0, model.caveat)
    elif goal.bound is not None and not is_proved and iterate.multipliers is None:
        notes.insert(0, _why_unproved(model, checked))
    values = frozen(np.array(model.from_nodes(model.program.own(checked.values))))
    return Solution(
        model,
        values,
        **model.report(*gap)._asdict(),
        error_bound=model.widen(distance.bound, values) if distance and is_proved else math.inf,
        solver=iterate.solver,
        encoding=iterate.encoding,
        note=" ".join(filter(None, notes)),
        seconds=history.seconds,
        history=tuple(history.steps),
        dual=iterate.flow,
        multipliers=np.empty(0) if iterate.multipliers is None else iterate.multipliers,
        curved_duals=iterate.curved_duals,
    )


def _why_unproved(model: Model, checked: Checked) -> str:
    program = model.program
    if program.extension is not None:
        return "No error bound is proved at p = inf once labels give way, or if the search for a barrier is too long."
    if (distance := checked.distance) is not None and distance.bound < math.inf:
        bound = model.widen(distance.bound, model.from_nodes(program.own(checked.values)))
        return (
            "The minimizer need not be unique, so there is no error bound. "
            f"Every value is within {bound:.1e} of one minimizer."
        )
    if any(term.width > 1 and term.function.degree == 1 for term in program.terms):
        return "No bound on the values is proved for norms at p = 1, unless squares tie every node to a fixed value."
    if program.degrees[0] == 1:
        return "The minimizer need not be unique, and no bound on the values is proved."
    return "No bound on the values could be proved in floating-point arithmetic."


def _complaint(program: Program, best: Checked, goal: Goal, stopped: str) -> str:
    advice = (
        stopped
        or "Rounding allows no better. Raise tol, or centre labels that differ only in their last digits."
    )
    if _rank(program, best, goal)[0] == 1:
        error = _error(program, best)
        proved = (
            f"are proved only to {error:.1e} of their range" if error < math.inf else "could not be proved"
        )
        return f"The gap is {best.gap.relative:.1e}, but the values {proved}. {stopped or 'A smaller p may help.'}"
    return f"The gap is {best.gap.relative:.1e}, and tol is {goal.tol:g}. {advice}"
