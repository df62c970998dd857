"""Accuracy and time of the continuum problem on its default grid.

Usage: python benchmarks/continuum.py [closed | labels] [--times-only]

The time covers building and solving. The error is the largest at the nodes and at 200,000 random points, less those
within a twentieth of the box of a label, as a share of the range. The order is fitted on three grids that double.
"""

import sys
import time
from pathlib import Path

import numpy as np

import cvxplap as cl

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import closed_forms as known

CLOSED = {
    **{f"Annulus, p = {p}": known.annulus(p) for p in (1.2, 1.5, 2, 4, 10)},
    **{f"Sector, p = {p}": known.sector(p) for p in (1.5, 4, 20)},
    **{f"Disc with a source, p = {p}": known.torsion(p) for p in (1.5, 2, 4, 10)},
    "Disc with boundary values, p = 4": known.tilted(4),
    "Obstacle, p = 2": known.obstacle(),
    "Torus with a source, p = 2": known.waves(),
    "L with a singular corner, p = 2": known.ell(),
    **{f"2-D cusp, p = {p}": known.cusp(p, 2) for p in (2.1, 4, 20)},
    "3-D cusp, p = 4": known.cusp(4, 3),
    "3-D shell, p = 4": known.annulus(4, 0.5, 3),
}
SCATTERED = np.random.default_rng(0).uniform(size=(50, 3))
LABELS = {
    "The paper's problem, p = 4": (cl.PAPER_2D.labels, 4),
    "The paper's problem, p = 20": (cl.PAPER_2D.labels, 20),
    "50 random labels, p = 4": ((SCATTERED[:, :2], SCATTERED[:, 2]), 4),
}
SHARES = np.array([1 / 4, 1 / 2, 1])  # of the cells on each axis


def timed(**options):
    start = time.perf_counter()
    solution = cl.solve(cl.Continuum(**options))
    return solution, f"{' × '.join(map(str, solution.model.grid.cells))} | {time.perf_counter() - start:.2f}"


def with_coarser(solution):
    model = solution.model
    grids = (np.rint(share * np.array(model.grid.cells)).astype(int).tolist() for share in SHARES[:-1])
    return [*(cl.solve(model.with_resolution(cells)) for cells in grids), solution]


def against_the_truth(solution, truth):
    errors = [known.error(each, truth, 200_000) for each in with_coarser(solution)]
    return f"{errors[-1]:.1e} | {known.order(errors):.2f}"


def against_the_limit(solution):
    """Extrapolate the values and the energy, each at the order that three grids show."""
    points = np.random.default_rng(0).uniform(size=(200_000, 2))
    points, ladder = points[solution.model.is_away(points)], with_coarser(solution)
    values = np.array([each.at(points) for each in ladder]) / np.ptp(solution.values)
    energies = np.array([[each.objective] for each in ladder]) / solution.objective
    changes = (np.abs(np.diff(table, axis=0)).max(axis=1) for table in (values, energies))
    return " | ".join(
        f"{last**2 / (first - last):.1e} | {np.log2(first / last):.2f}" for first, last in changes
    )


if __name__ == "__main__":
    for options, _ in (known.cusp(4, 2), known.obstacle(), known.torsion(4), known.annulus(4, 0.5, 3)):
        cl.solve(cl.Continuum(**options, resolution=24))  # compiles the loops
    judges = "--times-only" not in sys.argv
    if "labels" not in sys.argv:
        print("| Problem | Cells | Seconds | Error | Order |")
        for name, (options, truth) in CLOSED.items():
            solution, cost = timed(**options)
            print(f"| {name} | {cost} | {against_the_truth(solution, truth) if judges else ''} |", flush=True)
    if "closed" not in sys.argv:
        print("| Problem | Cells | Seconds | Error of values | Order | Error of energy | Order |")
        for name, (labels, p) in LABELS.items():
            solution, cost = timed(labels=labels, p=p)
            print(f"| {name} | {cost} | {against_the_limit(solution) if judges else ''} |", flush=True)
