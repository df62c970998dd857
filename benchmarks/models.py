"""Problems in plain CVXPY, through cvxplap and through Clarabel.

python benchmarks/models.py               errors on the 14 problems with known minimizers
python benchmarks/models.py --nodes 5000  times on random problems of the same kinds
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import cvxpy as cp
import numpy as np
from problems import problem, random_case

import cvxplap as cl

EXACT = sorted((Path(__file__).parents[1] / "tests" / "exact-models").glob("*.json"))


def clarabel(stated):
    with warnings.catch_warnings(action="ignore"):
        stated.solve("CLARABEL")


def timed(solve, case):
    """Return the seconds that a solver takes on a freshly stated problem, and its values, or NaN if it fails."""
    stated, f = problem(case)
    began = time.perf_counter()
    try:
        solve(stated)
    except (cl.ConvergenceError, cp.SolverError):
        return time.perf_counter() - began, np.nan
    return time.perf_counter() - began, np.nan if f.value is None else f.value


def errors():
    print("| Problem | `solve` | `reference` | Its bound | Clarabel |\n|---|---|---|---|---|")
    for path in EXACT:
        case = json.loads(path.read_text())
        truth = np.array(case["values"], float)
        ours, exact, theirs = (
            np.abs(timed(solve, case)[1] - truth).max() / np.ptp(truth)
            for solve in (cl.solve, cl.reference, clarabel)
        )
        bound = cl.reference(problem(case)[0]).error_bound / np.ptp(truth)
        print(f"| {path.stem} | {ours:.0e} | {exact:.0e} | {bound:.0e} | {theirs:.0e} |")


def times(nodes, seed):
    print(
        "| Problem | `solve`, s | Clarabel, s | Times as fast | Largest difference |\n|---|---|---|---|---|"
    )
    for path in EXACT:
        small = json.loads(path.read_text())
        if small["model"] == "vector":  # it has no random case
            continue
        timed(cl.solve, small)  # compile
        case = random_case(small["model"], small["p"], nodes, seed)
        (ours, values), (theirs, conic) = timed(cl.solve, case), timed(clarabel, case)
        failed = [name for name, each in (("solve", values), ("Clarabel", conic)) if np.isnan(each).any()]
        outcome = f"{' and '.join(failed)} failed" if failed else f"{np.abs(values - conic).max():.0e}"
        print(f"| {path.stem} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.1f} | {outcome} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    times(args.nodes, args.seed) if args.nodes else errors()
