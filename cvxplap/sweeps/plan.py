"""What a sweep is to do: its checked arguments, and the samples that they call for."""

import math
from collections.abc import Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from cvxplap.arrays import Floats, as_count, as_number
from cvxplap.consistency.sampling import Draw
from cvxplap.consistency.setups import Setup, model_class
from cvxplap.consistency.wiring import Wiring
from cvxplap.models import GraphModel
from cvxplap.models.model import as_exponent
from cvxplap.models.names import GRAPH_MODELS
from cvxplap.models.truth import truth_at
from cvxplap.sweeps.limits import Limit, check_dimension, find_limit
from cvxplap.sweeps.sample import Curve, Method, ModelMaker, Sample

MAX_SOLVES = 10_000_000
# The default ε runs from a share of the median connectivity radius of a few samples, to so many times its neighbours.
_TYPICAL_OF, _LEAST_RADIUS, _MOST_NEIGHBORS = 5, 0.75, 25
_STEPS_BY_DIMENSION, _MOST_STEPS = 4, 16  # to each doubling of ε


def epsilon_grid(low: float, high: float, per_doubling: int = 6) -> Floats:
    """Return the powers of 2^(1/per_doubling) that cover [low, high]. Grids for different n share them."""
    low, steps = as_number(low, "low", above=0), as_count(per_doubling, "per_doubling")
    high = as_number(high, "high", least=low)
    first, last = math.floor(steps * math.log2(low)), math.ceil(steps * math.log2(high))
    return 2.0 ** (np.arange(first, last + 1) / steps)


class Plan:
    """The arguments of `sweep`, checked before anything is solved or written."""

    def __init__(
        self,
        setup: Setup,
        n: Any,
        wiring: Wiring,
        size: Any,
        p: Any,
        model: Any,
        samples: int,
        seed: int,
        method: Method,
    ) -> None:
        self.setup, self.wiring, self.method = setup, wiring, method
        self.samples, self.seed = as_count(samples, "samples"), as_count(seed, "seed", least=0)
        self.counts = sorted(
            {as_count(count, "n", least=len(setup.first_points) + 1) for count in _listed(n, "n")}
        )
        self.exponents = sorted({as_exponent(exponent, "p") for exponent in _listed(p, "p")})
        self.models = _named_models(model)
        self.sizes = {count: self._grid(size, count) for count in self.counts}
        solves = sum(map(self.solves, self.counts)) * self.samples
        if solves > MAX_SOLVES:
            raise ValueError(f"The sweep would take {solves:,} solves, and the limit is {MAX_SOLVES:,}.")
        self.probe = setup.draw(self.counts[0], self.seed)
        if not np.array_equal(self.probe.points, setup.points(self.counts[0], self.seed)):
            raise ValueError("The sampler gave two samples for one seed: draw with its argument rng alone.")
        self.limits = self._find_limits()

    def solves(self, n: int) -> int:
        """Return the number of solves in one sample of n points."""
        return len(self.sizes[n]) * len(self.exponents) * len(self.models)

    def _grid(self, size: Any, n: int) -> Floats:
        """Return each ε, or each k, for n points."""
        if size is None:
            return self._default_radii(n)
        given = size(n) if callable(size) else size
        if not self.wiring.by_neighbors:
            return np.unique([as_number(value, "epsilon", above=0) for value in _listed(given, "epsilon")])
        counts = _listed(given, "k")
        if callable(size):  # a law such as n^(1/3) gives no whole numbers
            counts = [round(as_number(count, "k")) for count in counts]
        counts = sorted({as_count(count, "k") for count in counts})
        if counts[-1] >= n:
            raise ValueError(f"k must be less than n, but it is {counts[-1]} at n = {n}.")
        return np.array(counts)

    def _default_radii(self, n: int) -> Floats:
        samples = (self.setup.points(n, self.seed, number) for number in range(_TYPICAL_OF))
        typical, d = (
            float(np.median(list(map(self.wiring.connectivity_radius, samples)))),
            self.wiring.dimension,
        )
        per_doubling = min(_STEPS_BY_DIMENSION * d, _MOST_STEPS)
        return epsilon_grid(_LEAST_RADIUS * typical, _MOST_NEIGHBORS ** (1 / d) * typical, per_doubling)

    def _find_limits(self) -> dict[tuple[str, float], Any]:
        """Return the limit of each model at each p."""
        setup, wiring, limits = self.setup, self.wiring, {}
        largest = setup.draw(self.counts[-1], self.seed)
        setup.check_regions(largest.points)
        # The largest size, since a source can make a model unbounded on a graph that falls apart.
        size = self.sizes[self.counts[0]][-1]
        plain = wiring.graph(self.probe.points, size)
        for (name, make), p in product(self.models.items(), self.exponents):
            graph = wiring.weighted(plain, size, p)
            if not isinstance(model := self.method.pose(make, self.probe, graph, p), GraphModel):
                raise TypeError(f"The model {name!r} must return a graph model, not {model!r:.80}.")
            self.method.error(model, np.zeros(graph.n), np.zeros(graph.n))  # refuses an unknown norm
            check_dimension(setup, wiring, largest, model)
            try:
                limits[name, p] = find_limit(setup, wiring, self.probe, graph, p, model)
            except ValueError as reason:
                raise ValueError(
                    f"The continuum limit of the model {name!r} is not known: {reason}. Give Setup truth=."
                ) from None
        return limits

    def solve_limits(self) -> None:
        """Replace each continuum problem by its solution."""
        problems = {limit for limit in self.limits.values() if isinstance(limit, Limit)}
        solutions = {problem: problem.solution(self.setup, self.wiring) for problem in problems}
        self.limits |= {
            key: solutions[limit] for key, limit in self.limits.items() if isinstance(limit, Limit)
        }

    def _truth(self, limit: Any, drawn: Draw) -> Any:
        if limit is None:
            return None
        # Without labels a graph's degree-weighted mean is 0, and among neighbours all degrees are alike.
        if self.wiring.by_neighbors and limit is not self.setup.truth and limit.model.program.centring:
            return (values := truth_at(limit, drawn.points)) - values.mean()
        # Only a transport distance needs more than the values at the nodes, which are far less to send.
        return limit if str(self.method.norm).lower().startswith("tl") else truth_at(limit, drawn.points)

    def sample(self, n: int, number: int) -> Sample:
        """Draw one sample, and evaluate the limits on it."""
        drawn = self.setup.draw(n, self.seed, number)
        curves = tuple(
            Curve(name, self.models[name], p, self._truth(limit, drawn))
            for (name, p), limit in self.limits.items()
        )
        return Sample(number, drawn, self.wiring, self.sizes[n], curves, self.method)

    @property
    def has_own_code(self) -> bool:
        """Whether the solver or a model is a function of the user's, which may depend on anything."""
        return callable(self.method.solver) or any(
            make not in GRAPH_MODELS.values() for make in self.models.values()
        )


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
