"""A study: labels on two rings of an annulus, at p = 2 and a falling label rate β.

Calder, Slepčev and Thorpe (arXiv:2006.02765) bound the error by about ε / √β, and prove that spikes form once β is
well below ε².

Usage: python benchmarks/label_rates.py [picture.png]
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import cvxplap as cl

GRAPHS = {0.08: 12_000, 0.04: 48_000}  # n for each ε, which gives each point 80 neighbours
RATES = 3.0 ** -np.arange(8)
SPIKES = 1  # the ε / √β beyond which β < ε²


def radius(x):
    return np.linalg.norm(x, axis=1)


def annulus(rate):
    return cl.Setup(
        bounds=[(-1, 1)] * 2,
        domain=lambda x: np.maximum(0.2 - radius(x), radius(x) - 1),
        regions=[(lambda x: radius(x) - 0.5, 0), (lambda x: 0.8 - radius(x), 1)],
        label_rate=rate,
    )


if __name__ == "__main__":
    figure = Figure((11, 3.1), layout="constrained")
    curves, *pictures = figure.subplots(1, 3, width_ratios=(1.3, 1, 1))
    for epsilon, n in GRAPHS.items():
        errors = np.array([cl.sweep(annulus(rate), n, epsilon, samples=3)["error"].mean() for rate in RATES])
        bounds = epsilon / np.sqrt(RATES)
        slope = np.polyfit(np.log(bounds[bounds < SPIKES / 2]), np.log(errors[bounds < SPIKES / 2]), 1)[0]
        print(f"ε = {epsilon}: errors {errors.round(3)}; while β > 4ε² they grow like (ε/√β)^{slope:.2f}")
        curves.loglog(bounds, errors, "o-", label=f"ε = {epsilon}, n = {n:,}")
    curves.axvline(SPIKES, color="gray", linestyle="--", label="β = ε²")
    curves.set(xlabel="ε / √β", ylabel="error")
    curves.legend(fontsize="small")
    for ax, rate in zip(pictures, (0.1, 0.001), strict=True):
        solution = cl.solve(annulus(rate).model(12_000, 0.08))
        print(f"β = {rate}: the labels are {cl.diagnose(solution).verdict}")
        solution.plot(ax, title=f"ε = 0.08, β = {rate}")
    figure.savefig(sys.argv[1] if sys.argv[1:] else "label-rates.png", dpi=80)
