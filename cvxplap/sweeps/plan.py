"""What a sweep is to do: its checked arguments, their description, and the samples that they call for."""

import math
from collections.abc import Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from cvxplap.answers import solve
from cvxplap.arrays import Floats, as_count, as_number
from cvxplap.consistency.setups import Setup, model_class
from cvxplap.graphs import Graph, connectivity_radius
from cvxplap.models import GraphModel, Penalized
from cvxplap.models.continuum import Continuum, evaluate
from cvxplap.models.model import as_exponent
from cvxplap.models.truth import truth_at
from cvxplap.sweeps.fingerprint import fingerprint
from cvxplap.sweeps.sample import Curve, Method, ModelMaker, Sample

MAX_SOLVES = 10_000_000


def epsilon_grid(low: float, high: float, per_doubling: int = 6) -> Floats:
    """Return the powers of 2^(1/per_doubling) that cover [low, high]. Grids for different n share them."""
    low, steps = as_number(low, "low", above=0), as_count(per_doubling, "per_doubling")
    high = as_number(high, "high", least=low)
    first, last = math.floor(steps * math.log2(low)), math.ceil(steps * math.log2(high))
    return 2.0 ** (np.arange(first, last + 1) / steps)


class Plan:
    """The arguments of `sweep`, checked before anything is solved or written."""

    def __init__(
        self, setup: Setup, n: Any, epsilon: Any, p: Any, model: Any, samples: int, seed: int, method: Method
    ) -> None:
        if not isinstance(setup, Setup):
            raise TypeError(f"setup must be a Setup, such as PAPER_1D or PAPER_2D, not {setup!r}.")
        self.setup, self.method = setup, method
        self.samples, self.seed = as_count(samples, "samples"), as_count(seed, "seed", least=0)
        self.sizes = sorted({as_count(size, "n", least=len(setup.places) + 1) for size in _listed(n, "n")})
        self.exponents = sorted({as_exponent(exponent, "p") for exponent in _listed(p, "p")})
        self.models = _named_models(model)
        self.epsilons = {size: self._grid(epsilon, size) for size in self.sizes}
        solves = sum(map(self.solves, self.sizes)) * self.samples
        if solves > MAX_SOLVES:
            raise ValueError(f"The sweep would take {solves:,} solves, and the limit is {MAX_SOLVES:,}.")
        self.probe = setup.points(self.sizes[0], self.seed)
        if not np.array_equal(self.probe, setup.points(self.sizes[0], self.seed)):
            raise ValueError("The sampler gave two samples for one seed: draw with its argument rng alone.")
        self.limits = self._pose_limits()

    def solves(self, n: int) -> int:
        """Return the number of solves in one sample of n points."""
        return len(self.epsilons[n]) * len(self.exponents) * len(self.models)

    def _grid(self, epsilon: Any, n: int) -> Floats:
        if epsilon is None:
            radii = [connectivity_radius(self.setup.points(n, self.seed, number)) for number in range(5)]
            typical = float(np.median(radii)) / self.setup.kernel.support
            return epsilon_grid(0.75 * typical, 25 ** (1 / self.setup.d) * typical, min(4 * self.setup.d, 16))
        given = _listed(epsilon(n) if callable(epsilon) else epsilon, "epsilon")
        return np.unique([as_number(value, "epsilon", above=0) for value in given])

    def _pose_limits(self) -> dict[tuple[str, float], Any]:
        """Return the limit of each model at each p. Models that have the same one share it."""
        # The largest ε, since a source can make a model unbounded on a graph that falls apart.
        graph = Graph.from_points(self.probe, self.epsilons[self.sizes[0]][-1], self.setup.kernel)
        labels, distinct, limits = dict(enumerate(self.setup.values)), {}, {}
        for (name, make), p in product(self.models.items(), self.exponents):
            model = make(graph, labels, p, unreached=self.method.unreached)
            if not isinstance(model, GraphModel):
                raise TypeError(f"The model {name!r} must return a graph model, not {model!r:.80}.")
            self.method.error(model, np.zeros(graph.n), np.zeros(graph.n))  # refuses an unknown norm
            if beyond := _beyond_the_paper(model):
                if self.setup.truth is None:
                    raise ValueError(
                        f"The model {name!r} has {' and '.join(beyond)}, so its continuum limit is not known: "
                        "give Setup truth=."
                    )
                limits[name, p] = self.setup.truth
                continue
            penalty = (("q", model.q), ("lam", model.lam)) if isinstance(model, Penalized) else ()
            if (p, penalty) not in distinct:
                distinct[p, penalty] = _limit(self.setup, p, dict(penalty))
            limits[name, p] = distinct[p, penalty]
        return limits

    def _truth(self, limit: Any, points: Floats) -> Any:
        # Only a transport distance needs more than the values at the nodes, which are far less to send.
        transport = str(self.method.norm).lower().startswith("tl")
        return limit if limit is None or transport else truth_at(limit, points)

    def sample(self, n: int, number: int) -> Sample:
        """Draw one sample, and evaluate the limits on it."""
        setup, points = self.setup, self.setup.points(n, self.seed, number)
        curves = tuple(
            Curve(name, self.models[name], p, self._truth(limit, points))
            for (name, p), limit in self.limits.items()
        )
        return Sample(number, points, setup.values, setup.kernel, self.epsilons[n], curves, self.method)

    def solve_limits(self) -> None:
        """Replace each continuum problem by its solution."""
        problems = {limit for limit in self.limits.values() if isinstance(limit, Continuum)}
        solutions = {id(problem): solve(problem) for problem in problems}
        self.limits = {key: solutions.get(id(limit), limit) for key, limit in self.limits.items()}

    def describe(self) -> dict[str, Any]:
        """Return all that decides the results. A function of space is known by its values on one sample."""
        setup, method = self.setup, self.method
        some = self.probe[:: len(self.probe) // 32 + 1]
        return {
            "n": self.sizes,
            "epsilon": [grid.tolist() for grid in self.epsilons.values()],
            "p": self.exponents,
            "model": [[name, fingerprint(make)] for name, make in self.models.items()],
            "samples": self.samples,
            "seed": self.seed,
            "solver": fingerprint(method.solver),
            "tol": method.tol,
            "norm": str(method.norm),
            "unreached": method.unreached,
            "labels": np.column_stack([setup.places, setup.values]).tolist(),
            "bounds": setup.bounds.tolist(),
            "kernel": [float(setup.kernel.support), *setup.kernel(np.linspace(0, setup.kernel.support, 33))],
            "sampled points": [*some.tolist(), (self.probe**2).sum(axis=0).tolist()],
            "density": None if setup.density is None else evaluate(setup.density, some, "density").tolist(),
            "truth": None if setup.truth is None else truth_at(setup.truth, some).tolist(),
        }


def _beyond_the_paper(model: GraphModel) -> list[str]:
    """Name what a model has that the continuum problem of a set-up lacks."""
    by_label = ["a lam for each label"] if np.ndim(getattr(model, "lam", 0)) else []
    return [*(f"{name}=" for name in model.extras), *by_label]


def _limit(setup: Setup, p: float, penalty: dict[str, Any]) -> Any:
    """Return the user's truth, a continuum problem, or None where the limit is just some constant."""
    if setup.truth is not None or p <= setup.d:
        return setup.truth
    if setup.sampler is not None and setup.density is None:
        raise ValueError("The continuum limit depends on the sampler's density: give Setup density or truth.")
    if setup.d > 3:
        raise ValueError(f"The continuum limit cannot be computed in {setup.d} dimensions: give Setup truth.")
    options: dict[str, Any] = {"density": setup.density, "kernel": setup.kernel} | penalty
    return Continuum(setup.labels, p, setup.bounds, **options)


def _listed(values: Any, name: str) -> list[Any]:
    listed = list(values) if np.iterable(values) and not isinstance(values, str) else [values]
    if not listed:
        raise ValueError(f"{name} must hold at least one value.")
    return listed


def _named_models(models: Any) -> dict[str, ModelMaker]:
    if isinstance(models, Mapping):
        pairs = [(str(name), models[name]) for name in _listed(models, "model")]
    else:
        pairs = [(_name(model), model) for model in _listed(models, "model")]
    if len(dict(pairs)) < len(pairs):
        raise ValueError(f"Two models share a name in {[name for name, _ in pairs]}: pass {{name: model}}.")
    return {name: model if callable(model) else model_class(model) for name, model in pairs}


def _name(model: Any) -> str:
    if isinstance(model, partial):
        return ", ".join([_name(model.func), *(f"{key}={value}" for key, value in model.keywords.items())])
    return str(getattr(model, "__name__", model)).lower()
