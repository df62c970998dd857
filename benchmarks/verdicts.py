"""The harness's verdicts on solvers that we did not write, and on the baselines.

python benchmarks/verdicts.py [NAME...] [--table]
python benchmarks/verdicts.py --figure docs/figures/error-against-time.png
"""

import argparse
import time
import warnings

import numpy as np
from scipy.optimize import minimize

import cvxplap as cl
from cvxplap import baselines


def lbfgsb(model, **options):
    """SciPy's L-BFGS-B on the energy, with its exact gradient, from the mean label."""
    graph, labels, p = model.graph, model.labels, model.p
    f = np.full(graph.n, labels.values.mean())
    f[labels.nodes] = labels.values
    free = np.setdiff1d(np.arange(graph.n), labels.nodes)

    def energy(x):
        f[free] = x
        z = f[graph.heads] - f[graph.tails]
        flow = graph.weights * np.abs(z) ** (p - 1) * np.sign(z)
        gradient = p * (np.bincount(graph.heads, flow, graph.n) - np.bincount(graph.tails, flow, graph.n))
        return np.sum(flow * z), gradient[free]

    f[free] = minimize(energy, f[free], jac=True, method="L-BFGS-B", options=options).x
    return f


def lbfgsb_to_the_end(model):
    """The same, until its line search fails."""
    return lbfgsb(model, ftol=0, gtol=0)


def laplace(model, **options):
    """graphlearning's Laplace learning. It classifies, so each label is a class, and the scores are mixed."""
    import graphlearning as gl

    heights, classes = np.unique(model.labels.values, return_inverse=True)
    return gl.ssl.laplace(model.graph.matrix, **options).fit(model.labels.nodes, classes) @ heights


def plaplace(model):
    """graphlearning's p-Laplace solver, whose equation is the game-theoretic one."""
    import graphlearning as gl

    return gl.graph(model.graph.matrix).plaplace(
        model.labels.nodes.copy(), model.labels.values.copy(), model.p
    )


TRIALS = {
    "solve": (cl.solve, {}),
    "lbfgsb": (lbfgsb, {}),
    "lbfgsb-tight": (lbfgsb_to_the_end, {}),
    "laplace": (laplace, {"p": 2}),
    "laplace-tight": (lambda model: laplace(model, tol=1e-12), {"p": 2}),
    "laplace-any-p": (laplace, {}),
    "plaplace": (plaplace, {"p": lambda p: 2 < p < np.inf}),
    "coordinate-descent": (baselines.coordinate_descent, {}),
    "irls": (baselines.irls, {}),
    "primal-dual": (baselines.primal_dual, {}),
}


def draw(path):
    solvers = [baselines.coordinate_descent, baselines.irls, baselines.primal_dual, cl.solve]
    cl.compare(cl.paper_2d(1280, epsilon=0.07, p=4), solvers, seconds=0.5).plot().figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"among {', '.join(TRIALS)}")
    parser.add_argument("--table", action="store_true", help="print every case")
    parser.add_argument("--figure", metavar="FILE", help="draw the baselines' error against time instead")
    args = parser.parse_args()
    if unknown := set(args.names) - set(TRIALS):
        parser.error(f"unknown: {', '.join(unknown)}")
    if args.figure:
        draw(args.figure)
        return
    warnings.simplefilter("ignore", RuntimeWarning)
    for name in args.names or TRIALS:
        solver, filters = TRIALS[name]
        began = time.perf_counter()
        report = cl.validate(solver, **filters)
        own = sum(result.seconds for result in report)
        print(f"{name}: solver {own:.1f} s, harness {time.perf_counter() - began - own:.1f} s")
        print(report if args.table else report.summary(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
