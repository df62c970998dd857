"""The description by which a sweep's folder tells its own experiment from another."""

from typing import Any

import numpy as np

from cvxplap.arrays import Floats
from cvxplap.models.continuum.fields import evaluate, region_values
from cvxplap.models.truth import truth_at
from cvxplap.sweeps.fingerprint import fingerprint
from cvxplap.sweeps.plan import Plan

_DESCRIBED = 32  # points of a sample, and steps along the kernel


def describe(plan: Plan) -> dict[str, Any]:
    """Return all that decides the results. A function of space is known by its values on one sample."""
    setup, method, points = plan.setup, plan.method, plan.probe.points
    some = points[:: len(points) // _DESCRIBED + 1]
    return {
        "n": plan.counts,
        "k" if plan.wiring.by_neighbors else "epsilon": [grid.tolist() for grid in plan.sizes.values()],
        "p": plan.exponents,
        "model": [[name, fingerprint(make)] for name, make in plan.models.items()],
        "samples": plan.samples,
        "seed": plan.seed,
        "solver": fingerprint(method.solver),
        "tol": method.tol,
        "norm": str(method.norm),
        "unreached": method.unreached,
        "labels": np.column_stack([setup.places, setup.values]).tolist(),
        "bounds": setup.bounds.tolist(),
        "kernel": [
            float(setup.kernel.support),
            *setup.kernel(np.linspace(0, setup.kernel.support, _DESCRIBED + 1)),
        ],
        "sampled points": [*some.tolist(), (points**2).sum(axis=0).tolist()],
        "density": None if setup.density is None else evaluate(setup.density, some, "density").tolist(),
        "truth": None if setup.truth is None else truth_at(setup.truth, some).tolist(),
    } | _describe_further(plan)


def _describe_further(plan: Plan) -> dict[str, Any]:
    """Describe what the paper's set-ups lack. Its functions are known by sums over the largest sample."""
    setup, drawn = plan.setup, plan.setup.draw(plan.counts[-1], plan.seed)
    further: dict[str, Any] = {name: _digest(values) for name, values in drawn.extras.items()}
    if setup.domain is not None:
        further["domain"] = _digest(drawn.points.ravel()) + _digest(setup.domain.levels(drawn.points))
    if setup.regions:
        levels = [region.where.levels(drawn.points) for region in setup.regions]  # they move with the border
        further["regions"] = _digest(np.concatenate([region_values(setup.regions, drawn.points), *levels]))
        further["label_rate"] = [setup.rate(n) for n in plan.counts]
    settings = {"alpha": plan.wiring.alpha, "periodic": any(setup.periodic) and list(setup.periodic)}
    settings["dimension"] = plan.wiring.dimension < setup.d and plan.wiring.dimension
    return further | {name: value for name, value in settings.items() if value}


def _digest(values: Floats) -> list[float]:
    """Return sums that change with any of the values, but not with their last digits. Only finite ones count."""
    is_finite, weights = np.isfinite(values), np.sqrt(np.arange(1, len(values) + 1))
    return [float(weights @ np.where(is_finite, part, 0).clip(0)) for part in (1, values, -values)]
