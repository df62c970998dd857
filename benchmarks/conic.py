"""Time `solve` on Clarabel against a plain CVXPY program: conic.py [--seed N] [--plain] [--solver scs].

The 18 cases are three kinds of graph at six exponents. Times are CPU seconds of one run each, from the edge
list, with our retries and certificate included. With --plain, `to_cvxpy()` and a bare `problem.solve()` stand
in for `solve`, which shows how often power cones answer with no retry.
"""

import argparse
import time
import warnings
from functools import partial

import cvxpy as cp
import numpy as np
from peers import ball_case, cvxpy_pnorm, knn_case

import cvxplap as cl

GRAPHS = {
    "1-D n=640": partial(ball_case, 640, 1, 0.02),
    "2-D n=1280": partial(ball_case, 1280, 2, 0.06),
    "10-D kNN n=500": partial(knn_case, 500, 10),
}
EXPONENTS = (1.2, 1.5, 3, 4, 10, 20)


def model_of(case):
    graph = cl.Graph.from_edges(case.edges, case.weights, n=case.n)
    return cl.Constrained(graph, dict(zip(case.nodes.tolist(), case.values, strict=True)), case.p)


def certified(case, solver):
    solution = cl.solve(model_of(case), solver)
    return solution.values, solution.encoding


def plain(case, solver):
    problem, f = model_of(case).to_cvxpy()
    problem.solve(solver.upper())
    return f.value, problem.status


def measure(run, case):
    """Return the time, the energy's relative excess over the optimum, and a remark."""
    start = time.process_time()
    try:
        values, remark = run(case)
    except (cp.SolverError, cl.ConvergenceError):
        return time.process_time() - start, np.inf, "failed"
    seconds = time.process_time() - start
    return seconds, case.energy(values) / cl.solve(model_of(case)).objective - 1, remark


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--solver", default="clarabel", choices=["clarabel", "scs"])
    parser.add_argument("--plain", action="store_true")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "Solution may be inaccurate")
    ours = partial(plain if args.plain else certified, solver=args.solver)
    ours(knn_case(50, 2, 3, 0))  # compile outside the timing
    ratios, right = [], 0
    for name, build in GRAPHS.items():
        for p in EXPONENTS:
            case = build(p, args.seed)
            seconds, excess, remark = measure(ours, case)
            peer_seconds, peer_excess, _ = measure(lambda case: (cvxpy_pnorm(case), ""), case)
            ratios.append(seconds / peer_seconds)
            right += excess < 1e-6
            print(
                f"{name:15} p={p:<4} {seconds:5.2f} s  excess {excess:8.1e}  {remark:19}"
                f"peer {peer_seconds:5.2f} s  excess {peer_excess:8.1e}",
                flush=True,
            )
    mean = np.exp(np.mean(np.log(ratios)))
    print(f"{right} of {len(ratios)} within 1e-6; {mean:.2f}x the peer's time in the geometric mean")
