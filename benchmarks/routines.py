"""Time each hand-written routine of the solvers against the library call that would replace it: routines.py."""

import timeit

import numpy as np
import scipy.sparse as sp
from peers import ball_case, knn_case
from scipy.sparse import csgraph

from cvxplap.certificates.routing import spanning_tree
from cvxplap.compiled import vectorized
from cvxplap.graphs.edges import label_components
from cvxplap.program.functions import power_series
from cvxplap.solvers.presolve.traversal import adjacency, breadth_first


@vectorized
def along_by_pow(z, dz, weights, p):
    value = rate = bend = 0.0
    for edge in range(len(z)):
        moved = z[edge] + dz[edge]
        slope = weights[edge] * (moved * moved) ** (p / 2 - 1)
        value, rate, bend = (
            value + slope * moved**2,
            rate + slope * moved * dz[edge],
            bend + slope * dz[edge] ** 2,
        )
    return value, rate, bend


def along_by_numpy(z, dz, weights, p):
    moved = z + dz
    slopes = weights * np.abs(moved) ** (p - 2)
    flows = slopes * moved
    return flows @ moved, flows @ dz, (slopes * dz) @ dz


def rivals(case):
    """Yield the name of a job, our routine, and the libraries' ways."""
    n, (heads, tails), m = case.n, np.ascontiguousarray(case.edges.T, np.int32), len(case.edges)
    z, dz, weights = np.random.default_rng(0).random((3, m))

    def matrix(data):
        return sp.csr_array((data, (heads, tails)), shape=(n, n))

    def reordered():
        both = matrix(np.arange(1, m + 1, dtype=np.int32))
        both = both - both.T
        order = csgraph.breadth_first_order(both, 0, return_predecessors=False)
        return both[order][:, order]

    yield (
        "breadth-first renumbering",
        lambda: breadth_first(*adjacency(n, heads, tails, np.arange(n, dtype=np.uint32)), n),
        [reordered],
    )
    yield (
        "powers by series",
        lambda: power_series.along(0, m, (0,), z[None], dz[None], 1.0, weights, 3.3, 0.0, 0.0),
        [lambda: along_by_pow(z, dz, weights, 3.3), lambda: along_by_numpy(z, dz, weights, 3.3)],
    )
    yield (
        "components",
        lambda: label_components(n, heads, tails),
        [lambda: csgraph.connected_components(matrix(weights), directed=False)],
    )
    yield (
        "spanning tree",
        lambda: spanning_tree(heads, tails, weights, np.zeros(m, np.int32), n, n - 1),
        [lambda: csgraph.minimum_spanning_tree(matrix(2 - weights))],
    )


def seconds(job):
    return min(timeit.repeat(job, number=1, repeat=6))


if __name__ == "__main__":
    for case in (knn_case(1000, 10, 2, 0), ball_case(80_000, 2, 0.01, 2, 0)):
        for name, ours, others in rivals(case):
            print(
                f"{name:28}{len(case.edges):>9} edges {min(map(seconds, others)) / seconds(ours):6.1f}x the library"
            )
