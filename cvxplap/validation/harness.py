"""Running a solver over cases."""

import time
import traceback
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from cvxplap.arrays import as_number
from cvxplap.validation.cases import Case, CasesLike, as_cases, catalogue
from cvxplap.validation.report import Report
from cvxplap.validation.verdicts import Result, judge

Solver = Callable[[Any], Any]


def validate(
    solver: Solver, tol: float = 1e-4, *, cases: "CasesLike | None" = None, **filters: Any
) -> Report:
    """Run `solver` on each case, and judge its values against a proved reference.

    A case is passed if every value is proved to be within `tol` of the minimizer, failed if one is proved
    not to be, and otherwise inconclusive. A solver that raises, returns NaN or a wrong shape, moves a
    label or breaks a bound fails that case, and the run goes on.

    Parameters
    ----------
    solver : callable
        `solver(model)` returns one value for each node, or a Solution. Where a case is a CVXPY problem, it gets
        a copy of that problem. It may then return values in the variable's shape, or fill the variables and
        return None or a number, as `problem.solve` does.
    tol : float
        The largest error allowed, as a share of the range of the values, labels included. Where the
        minimizer need not be unique, it limits the relative excess of the objective instead.
    cases : a model, a cvxpy.Problem or a Case, or a list or a dict of them, optional
        Your own problems, in place of the catalogue.
    **filters
        `model`, `p`, `min_nodes`, `max_nodes` and `name`, as for `catalogue`.
    """
    if not callable(solver):
        raise TypeError(f"solver must be a function from a model to its values, not {type(solver).__name__}.")
    if cases is not None and filters:
        raise ValueError(f"{', '.join(filters)} filters the catalogue, so it cannot be given with cases.")
    tol = as_number(tol, "tol", above=0)
    chosen = catalogue(**filters) if cases is None else as_cases(cases)
    progress = tqdm(chosen, "Validating", unit="case", delay=2, leave=False)
    return Report([_attempt(solver, case, tol) for case in progress], tol)


def _attempt(solver: Solver, case: Case, tol: float) -> Result:
    task, began = case.task, time.perf_counter()
    try:
        with np.errstate(), warnings.catch_warnings():  # a solver's global settings end with its case
            answer = solver(task)
    except (Exception, SystemExit) as error:
        seconds = time.perf_counter() - began
        return Result(case, "failed", _describe(error), seconds=seconds, exception=error)
    seconds = time.perf_counter() - began
    return replace(judge(case, answer, tol, task), seconds=seconds)


def _describe(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    message = " ".join(str(error).split())
    return f"raised {type(error).__name__}: {message} ({Path(place.filename).name}, line {place.lineno})"
