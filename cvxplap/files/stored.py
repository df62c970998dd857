"""Saving and loading models and solutions, in the format of docs/file-format.md."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from cvxplap.answers import ConvergenceError, Solution, certify, reference, solve
from cvxplap.answers.calls import as_model
from cvxplap.answers.filling import is_problem
from cvxplap.arrays import frozen
from cvxplap.files.stored_models import model_variables, read_model
from cvxplap.files.stored_problems import is_stated
from cvxplap.files.stored_variables import PathLike, Variables, read_variables, write_variables
from cvxplap.models import Model

if TYPE_CHECKING:
    import cvxpy as cp

_NUMBERS = ("objective", "lower_bound", "gap", "error_bound", "seconds")
_TEXTS = ("solver", "encoding", "note")
_GAP_ROUNDING = 1e-12  # by so much two sums of one objective can differ


def save(item: "Model | cp.Problem | Solution", path: PathLike) -> None:
    """Write a model, a CVXPY problem, or a solution with its model, to a MAT-file.

    A problem is stored with its Parameters at their current values. A failure leaves an older file whole.
    """
    model = item.model if isinstance(item, Solution) else as_model(item) if is_problem(item) else item
    variables: dict[str, Any] = model_variables(model)
    if isinstance(item, Solution):
        variables |= {name: getattr(item, name) for name in (*_NUMBERS, *_TEXTS)}
        variables["values"] = item.values.ravel()
        variables["upper_bound"] = item.upper_bound if item.upper_bound < math.inf else None
        # A model that was read holds all of its constraints itself.
        variables["has_side_constraints"] = (item.has_side_constraints and not is_stated(model)) or None
    write_variables(path, variables | {"contents": "solution" if isinstance(item, Solution) else "model"})


def load(path: PathLike) -> Model | Solution:
    """Read what `save` wrote. The gap and the error bound of a solution are proved again, never trusted."""
    with read_variables(path) as stored:
        has_values = stored.text("contents") == "solution"
        model = read_model(stored)
        return _recheck(model, stored) if has_values else model


def load_model(path: PathLike) -> Model:
    """Read only the model of a saved model or solution."""
    with read_variables(path) as stored:
        return read_model(stored)


def _recheck(model: Model, stored: Variables) -> Solution:
    values = stored.vector("values")
    if values.size == model.program.size:  # otherwise the model names the shape that it wants
        values = values.reshape(getattr(model, "shape", -1))
    values = frozen(model.read_values(values))
    gap, error_bound = stored.number("gap"), stored.number("error_bound")
    try:
        witness = reference(model, "newton") if error_bound < math.inf else solve(model, start=values)
    except ConvergenceError as error:
        witness = error.solution
    check = certify(model, values, witness)
    if not check.feasible:
        raise ValueError(f"its values miss the labels or another constraint by {check.violation:.3g}.")
    solver, encoding, note = (stored.text(name) if name in stored else "" for name in _TEXTS)
    # The witness's own gap says how far two proofs of one answer can differ.
    holds = check.gap <= gap + witness.gap + _GAP_ROUNDING and check.error_at_least <= error_bound
    if "has_side_constraints" in stored and stored.number("has_side_constraints"):
        holds, note = False, "Its side constraints were not stored, so these bounds are for the model alone."
    elif not holds:
        note = "The stored certificate does not hold for this model, so these bounds replace it."
    elif error_bound < check.error_bound == math.inf:
        note = f"The stored error bound could not be proved again. {witness.note}".strip()
    return replace(
        witness,
        values=values,
        objective=check.objective,
        gap=check.gap,
        error_bound=check.error_bound,
        solver=solver,
        encoding=encoding or None,
        note=note,
        seconds=stored.number("seconds"),
        history=(),
        dual=witness.dual if holds else None,
    )
