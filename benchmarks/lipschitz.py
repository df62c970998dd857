"""Time p = inf on 100,000 nodes, in CPU seconds, from a ready graph: lipschitz.py."""

import math
import time

import numpy as np

import cvxplap as cl


def timed(run, model):
    start = time.process_time()
    solution = run(model)
    return time.process_time() - start, solution


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    plane = cl.Graph.from_points(rng.random((100_000, 2)), 0.0084)
    neighbors = cl.Graph.from_neighbors(rng.random((100_000, 5)))
    labels = dict(enumerate(rng.random(200)))
    cl.reference(cl.Penalized(cl.Graph.from_edges([(0, 1), (1, 2)]), {0: 0, 2: 9}, math.inf))  # compile
    cl.reference(cl.Constrained(cl.Graph.from_edges([(0, 1), (1, 2)]), {0: 0, 2: 9}, math.inf))  # compile
    for model in (
        cl.Constrained(plane, {0: 0, 1: 1}, math.inf),
        cl.Constrained(plane, labels, math.inf),
        cl.Constrained(neighbors, labels, math.inf),
        cl.Penalized(plane, labels, math.inf),
    ):
        (seconds, solution), (proof_seconds, exact) = timed(cl.solve, model), timed(cl.reference, model)
        print(model)
        print(f"  solve {seconds:.1f} s, gap {solution.gap:.0e}", end="; ")
        print(f"reference {proof_seconds:.1f} s, error_bound {exact.error_bound:.0e}")
