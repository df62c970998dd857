"""Two composite models on real input, through `reference`: python benchmarks/terrain_models.py [--points N]

The input is the terrain of terrain.py, on the graph of each point's ten nearest neighbours.
"""

import argparse
import time

import numpy as np
from scipy.ndimage import minimum_filter
from terrain import terrain

import cvxplap as cl

ENVELOPE_WINDOW = 25  # grid steps: each height is at least the lowest within this square
NOISE, FIDELITY = 20.0, 0.01  # in metres, and per metre


def lower_envelope(points, heights):
    columns, rows = points.T.astype(int)
    table = np.full((rows.max() + 1, columns.max() + 1), np.inf)
    np.minimum.at(table, (rows, columns), heights)
    return minimum_filter(table, ENVELOPE_WINDOW)[rows, columns]


def report(title, model, heights, solver):
    began = time.perf_counter()
    exact = cl.reference(model, *solver)
    seconds, error = time.perf_counter() - began, np.sqrt(np.mean((exact.values - heights) ** 2))
    print(
        f"{title}: {seconds:.1f} s in {len(exact.history)} steps, gap {exact.gap:.1e}, every value proved to "
        f"{exact.error_bound:.1e} m ({exact.error_bound / np.ptp(exact.values):.1e} of the range); "
        f"RMS distance from the terrain {error:.1f} m"
    )
    return exact


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--points", type=int, default=100_000)
    parser.add_argument("--labels", type=int, default=200)
    parser.add_argument("--solver", nargs=1, default=[], choices=["newton", "clarabel"])
    args, rng = parser.parse_args(), np.random.default_rng(0)
    points, heights = terrain(args.points, rng)
    graph, labels = cl.Graph.from_neighbors(points), dict(enumerate(heights[: args.labels]))
    print(graph)
    small = cl.paper_2d(2000).graph  # compile outside the timing
    cl.reference(cl.Penalized(small, small.points[:, 0], 1, source=1e-3, lower=0.1), "newton")
    cl.reference(cl.Constrained(small, {0: 0, 1: 1}, 4), "newton")

    model = cl.Constrained(graph, labels, 4, lower=lower_envelope(points, heights))
    exact = report("Interpolation at p = 4 above the envelope", model, heights, args.solver)
    print(f"  the envelope holds up {np.count_nonzero(exact.bound_forces):,} points")
    for title, data in (("the heights", heights), ("the heights with noise", rng.normal(heights, NOISE))):
        model = cl.Penalized(graph, data, p=1, q=2, lam=FIDELITY)
        exact = report(f"Total variation of {title}", model, heights, args.solver)
        print(f"  {len(np.unique(exact.values)):,} different values")


if __name__ == "__main__":
    main()
