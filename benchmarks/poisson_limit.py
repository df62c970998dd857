"""A study: at p = 2 on the unit square, Poisson learning converges, while the constrained model goes flat.

The limit of Poisson learning is infinite at its sources, so errors are means of absolute values.

Usage: python benchmarks/poisson_limit.py [picture.png]
"""

import sys

from matplotlib.figure import Figure

import cvxplap as cl

SIGNS, SIZES, SHOWN = {(0.2, 0.5): -1, (0.8, 0.5): 1}, [1000, 4000, 16_000, 64_000], 16_000
SETUPS = {
    "Poisson learning": (cl.Setup(source=SIGNS), "from its limit"),
    "Constrained": (cl.Setup(SIGNS), "from a constant"),
}


def epsilon(n):
    return n ** (-1 / 3)


if __name__ == "__main__":
    figure = Figure((11, 3.1), layout="constrained")
    curves, *pictures = figure.subplots(1, 3, width_ratios=(1.3, 1, 1))
    for ax, (name, (setup, measured)) in zip(pictures, SETUPS.items(), strict=True):
        table = cl.sweep(setup, SIZES, epsilon, samples=4, norm=1)
        errors = table.groupby("n")["error"].mean()
        fit = cl.fit_exponents(table).set_index("quantity").loc["least_error"]
        print(f"{name}, {measured}: {errors.round(4).tolist()}, like n^{fit.exponent:.2f}", end=" ")
        print(f"({fit.low:.2f} to {fit.high:.2f})")
        curves.loglog(errors, "o-", label=f"{name}, {measured}")
        solution = cl.solve(setup.model(SHOWN, epsilon(SHOWN)))
        solution.plot(ax, title=f"{name}, n = {SHOWN:,}", cmap="coolwarm", vmin=-0.4, vmax=0.4)
    curves.set(xlabel="n", ylabel="mean distance", ylim=(1e-3, 0.2))
    curves.legend(fontsize="small")
    figure.savefig(sys.argv[1] if sys.argv[1:] else "poisson-limit.png", dpi=80)
