"""The errors of cvxplap and of Clarabel on 14 problems in plain CVXPY with known minimizers: models.py."""

import json
import warnings
from contextlib import suppress
from pathlib import Path

import cvxpy as cp
import numpy as np
from problems import problem

import cvxplap as cl

EXACT = sorted((Path(__file__).parents[1] / "tests" / "exact-models").glob("*.json"))


def clarabel(stated):
    with warnings.catch_warnings(action="ignore"):
        stated.solve("CLARABEL")


def values_from(solve, case):
    """Return a solver's values on a freshly stated problem, or NaN if it fails."""
    stated, f = problem(case)
    with suppress(cl.ConvergenceError, cp.SolverError):
        solve(stated)
    return np.nan if f.value is None else f.value


def errors():
    print("| Problem | `solve` | `reference` | Its bound | Clarabel |\n|---|---|---|---|---|")
    for path in EXACT:
        case = json.loads(path.read_text())
        truth = np.array(case["values"], float)
        ours, exact, theirs = (
            np.abs(values_from(solve, case) - truth).max() / np.ptp(truth)
            for solve in (cl.solve, cl.reference, clarabel)
        )
        bound = cl.reference(problem(case)[0]).error_bound / np.ptp(truth)
        print(f"| {path.stem} | {ours:.0e} | {exact:.0e} | {bound:.0e} | {theirs:.0e} |")


if __name__ == "__main__":
    errors()
