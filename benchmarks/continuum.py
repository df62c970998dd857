"""Accuracy and time of the continuum problem with default settings: the table of docs/continuum.md.

Usage: python benchmarks/continuum.py [--times-only]
"""

import sys
import time

import numpy as np

import cvxplap as cl

PAPER = {(0.2, 0.5): 0, (0.8, 0.5): 1}


def radial(p, d):
    def truth(x):
        return np.linalg.norm(x, axis=1) ** ((p - d) / (p - 1))

    return {"labels": {(0,) * d: 0}, "p": p, "bounds": [(-1, 1)] * d, "boundary": truth}, truth


def weighted_line():
    options = {"labels": {0: 0, 1: 1}, "p": 4, "density": lambda x: 1 + x}
    return options, lambda x: (np.cbrt(1 + x[:, 0]) - 1) / (np.cbrt(2) - 1)


def extrapolated(solution):
    """Return the limit at second order of a solution and the one on twice the cells."""
    fine = cl.solve(solution.model.with_resolution([2 * (count - 1) for count in solution.model.grid.shape]))
    return lambda x: (4 * fine.at(x) - solution.at(x)) / 3


def errors(solution, truth):
    """Return the largest error a twentieth of the box or more from the labels, and its estimate."""
    model = solution.model
    low, high = model.bounds.T
    points = np.random.default_rng(0).uniform(low, high, (100_000, len(low)))
    distances = np.linalg.norm(points[:, None] - model.label_points, axis=2).min(axis=1)
    points = points[distances >= (high - low).max() / 20]
    error = np.abs(solution.at(points) - (truth or extrapolated(solution))(points)).max()
    return f"{error:.1e} | {cl.discretization_error(solution).value:.1e}"


CASES = {
    "1-D, density 1 + x, p = 4": weighted_line(),
    "The paper's 2-D problem, p = 4": ({"labels": PAPER, "p": 4}, None),
    "2-D cusp, p = 2.1": radial(2.1, 2),
    "2-D cusp, p = 4": radial(4, 2),
    "2-D cusp, p = 10": radial(10, 2),
    "3-D cusp, p = 4": radial(4, 3),
}

if __name__ == "__main__":
    for warm_up in ({0: 0, 1: 1}, PAPER):
        cl.solve(cl.Continuum(warm_up, 4, resolution=40))
    print("| Problem | Cells | CPU seconds | Error | Estimate |")
    for name, (options, truth) in CASES.items():
        start = time.process_time()
        solution = cl.solve(cl.Continuum(**options))
        seconds = time.process_time() - start
        cells = " × ".join(str(count - 1) for count in solution.model.grid.shape)
        accuracy = "" if "--times-only" in sys.argv else errors(solution, truth)
        print(f"| {name} | {cells} | {seconds:.2f} | {accuracy} |", flush=True)
