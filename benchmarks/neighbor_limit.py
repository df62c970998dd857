"""A study: on uneven data, neighbour graphs tend to the limit with density power 1 − p/d, and not 2.

Usage: python benchmarks/neighbor_limit.py [picture.png]
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import cvxplap as cl

P, SIZES = 3, [500, 2000, 8000, 32_000]
PROBLEM = {
    "bounds": [(0, 1)] * 2,
    "density": lambda x: 1 + 6 * np.exp(-20 * ((x - [0.35, 0.6]) ** 2).sum(axis=1)),
    "regions": [(lambda x: x[:, 0] - 0.1, 0), (lambda x: 0.9 - x[:, 0], 1)],
}


def neighbors(n):
    return round(2 * n ** (1 / 3))


if __name__ == "__main__":
    figure = Figure((11, 3.1), layout="constrained")
    curves, left, right = figure.subplots(1, 3, width_ratios=(1.3, 1, 1))
    other = cl.solve(cl.Continuum(p=P, **PROBLEM, density_power=2))
    for name, truth in (("its own limit", None), ("the limit of ε-graphs", other)):
        table = cl.sweep(cl.Setup(**PROBLEM, truth=truth), SIZES, k=neighbors, p=P, samples=4, tol=1e-6)
        errors = table.groupby("n")["error"].mean()
        fit = cl.fit_exponents(table).set_index("quantity").loc["least_error"]
        print(
            f"From {name}: {errors.round(4).tolist()}, like n^{fit.exponent:.2f} ({fit.low:.2f} to {fit.high:.2f})"
        )
        curves.loglog(errors, "o-", label=f"from {name}")
    curves.set(xlabel="n", ylabel="error")
    curves.legend(fontsize="small")
    cl.solve(cl.Continuum(p=P, **PROBLEM, density_power=1 - P / 2)).plot(left, title="density power 1 − p/d")
    other.plot(right, title="density power 2")
    figure.savefig(sys.argv[1] if sys.argv[1:] else "neighbor-limit.png", dpi=80)
