"""Race p = inf against graphlearning's `amle` at tol=1e-9: lipschitz.py [--seed N]. Needs graphlearning.

Both sides start from the same edge list. The peer certifies nothing, and its distance from our values is printed.
"""

import argparse
import math
from functools import partial

import graphlearning as gl
import numpy as np
from peers import ball_case, knn_case
from race import measure

import cvxplap as cl

CASES = [
    ("10-D kNN n=50000", partial(knn_case, 50_000, 10, 1), False),
    ("10-D kNN n=50000, 1000 labels", partial(knn_case, 50_000, 10, 1, labels=1000), False),
    ("30-D kNN n=5000", partial(knn_case, 5000, 30, 1), False),
    ("2-D n=10000", partial(ball_case, 10_000, 2, 0.027, 1), False),
    ("10-D kNN n=5000, with lengths", partial(knn_case, 5000, 10, 1), True),
]


def ours(case, has_lengths):
    graph = cl.Graph.from_edges(case.edges, case.weights, n=case.n)
    labels = dict(zip(case.nodes.tolist(), case.values.tolist(), strict=True))
    options = {"lengths": 1 / case.weights} if has_lengths else {}
    return cl.solve(cl.Constrained(graph, labels, math.inf, **options)).values


def amle(case, has_lengths):
    return gl.graph(case.matrix()).amle(
        case.nodes, case.values, tol=1e-9, max_num_it=10**6, weighted=has_lengths
    )


def timed(solver, case, has_lengths):
    """Return the best time, and the values."""
    answers = []
    seconds, _ = measure(lambda case: answers.append(solver(case, has_lengths)) or answers[-1], case)
    return seconds, answers[-1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    for name, build, has_lengths in CASES:
        ours(knn_case(100, 2, 1, 0), has_lengths)  # compile outside the timing
        case = build(seed)
        (seconds, values), (theirs, peer) = (timed(solver, case, has_lengths) for solver in (ours, amle))
        print(
            f"{name:32}{len(case.edges):>8} edges {1e3 * seconds:8.1f} ms {theirs / seconds:6.2f}x amle, "
            f"which is {np.abs(values - peer).max():.0e} off",
            flush=True,
        )
