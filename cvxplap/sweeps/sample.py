"""The unit of a sweep's work: one sample of points, solved for every model, p and graph."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from types import SimpleNamespace
from typing import Any

import numpy as np

from cvxplap.answers import ConvergenceError, Solution, solve
from cvxplap.arrays import Floats, tolerates_underflow
from cvxplap.consistency.errors import consistency_error
from cvxplap.consistency.sampling import Draw
from cvxplap.consistency.wiring import Wiring
from cvxplap.graphs import Graph
from cvxplap.graphs.neighbors import pairs_within
from cvxplap.models import Constrained, GraphModel

Row = dict[str, Any]
ModelMaker = Callable[..., GraphModel]


@dataclass(frozen=True)
class Method:
    """How each model is filled, solved and measured. The fields are the arguments of `sweep`."""

    solver: str | Callable[..., Any]
    tol: float | None
    norm: Any
    unreached: str

    def pose(self, make: ModelMaker, drawn: Draw, graph: Graph, p: float) -> GraphModel:
        """Return the model of a sample on one of its graphs."""
        return make(graph, dict(drawn.labels), p, unreached=self.unreached, **drawn.extras_on(graph))

    def solve(self, model: GraphModel, start: Floats | None) -> tuple[Floats, float]:
        """Return the values, and the certified gap if the solver gives one."""
        imposed, known = model.program.imposed, model.program.known[: model.graph.n]
        if start is not None:  # the nodes that are fixed change with ε
            start = np.where(imposed, known, start)
        if isinstance(self.solver, str):
            answer = solve(model, self.solver, tol=self.tol, start=start if self.solver == "newton" else None)
        else:
            answer = _ask(self.solver, model, start)
        if isinstance(answer, Solution):
            return answer.values, answer.gap
        values = np.array(answer, dtype=float)
        if values.shape == model.unreached.shape:
            values = np.where(model.unreached & imposed, known, values)
        return model.read_values(values, "The solver's answer"), np.nan

    def error(self, model: GraphModel, values: Floats, truth: Any) -> float:
        """Return the consistency error of any solver's values."""
        answer: Any = SimpleNamespace(model=model, values=values)
        return consistency_error(answer, truth, self.norm)


def _ask(solver: Callable[..., Any], model: GraphModel, start: Floats | None) -> Any:
    is_filled = model.program.imposed[model.unreached]
    # A solver that reads only the graph and the labels would meet a singular system. But where a source or
    # bounds keep a component free, more labels would change the level that it is given.
    if type(model) is Constrained and is_filled.size and is_filled.all():
        extras: dict[str, Any] = model.extras
        model = Constrained(model.graph, model.program.known[: model.graph.n], model.p, **extras)
    return solver(model, start=start) if "start" in inspect.signature(solver).parameters else solver(model)


@dataclass(frozen=True)
class Curve:
    """One model at one p, with its limit in a form that `consistency_error` takes."""

    name: str
    make: ModelMaker
    p: float
    truth: Any


@dataclass(frozen=True)
class Sample:
    """All that a worker needs.

    It travels as one object because joblib scatters bare arrays over a Dask cluster, and scattered data is
    lost with the worker that holds it.
    """

    number: int
    drawn: Draw
    wiring: Wiring
    sizes: Floats  # each ε, or each k
    curves: tuple[Curve, ...]
    method: Method
    only: int | None = None  # the place of the one size to solve, if not all

    @tolerates_underflow
    def run(self) -> list[Row]:
        """Return a row for each curve and size. A solve starts from the one at the size before."""
        points, wiring = self.drawn.points, self.wiring
        eps_conn = wiring.connectivity_radius(points)
        starts: list[Floats | None] = [None] * len(self.curves)
        rows, parts = [], 0
        graphs = zip(self.sizes.tolist(), growing_graphs(points, self.sizes, wiring), strict=True)
        for size, graph in graphs if self.only is None else islice(graphs, self.only, self.only + 1):
            before, parts = parts, graph.components.max() + 1
            if parts != before:  # when components merge, the minimizer jumps
                starts = [None] * len(self.curves)
            shared: Row = {"n": graph.n, "sample": self.number} | ({"k": size} if wiring.by_neighbors else {})
            shared |= {"epsilon": wiring.radius(graph.n, size), "eps_conn": eps_conn}
            for place, curve in enumerate(self.curves):
                outcome, starts[place] = self._measure(
                    wiring.weighted(graph, size, curve.p), curve, starts[place]
                )
                rows.append({"model": curve.name, "p": curve.p} | shared | outcome)
        return rows

    def probe(self) -> "Sample":
        """Return the sample that solves only the first connected graph, for which a whole run uses no start."""
        is_connected = self.sizes >= self.wiring.connectivity_radius(self.drawn.points)
        return replace(self, only=int(is_connected.argmax()))

    def _measure(self, graph: Graph, curve: Curve, start: Floats | None) -> tuple[Row, Floats | None]:
        row: Row = {"filled": 0, "error": np.nan, "gap": np.nan}
        try:
            model = self.method.pose(curve.make, self.drawn, graph, curve.p)
        except ValueError as error:  # as when a source lies on a component that has come loose
            return _about(graph) | row | _failure(error), start
        row = _about(model.graph) | row | {"filled": int(model.unreached.sum()) if len(model.labels) else 0}
        try:
            values, row["gap"] = self.method.solve(model, start)
        except Exception as error:  # whatever a user's solver raises is a result of the experiment
            if isinstance(error, ConvergenceError):
                row["gap"] = error.solution.gap
            return row | _failure(error), start
        row["error"] = self.method.error(model, values, curve.truth)
        return row | {"failed": False, "message": ""}, values


def _about(graph: Graph) -> Row:
    return {"edges": len(graph.heads), "connected": not graph.components.any()}


def _failure(error: Exception) -> Row:
    return {"failed": True, "message": f"{type(error).__name__}: {error}"}


def run_sample(sample: Sample) -> list[Row]:
    """Run `sample` on a worker."""
    return sample.run()


def growing_graphs(points: Floats, sizes: Floats, wiring: Wiring) -> Iterator[Graph]:
    """Yield the plain graph of each increasing size. One neighbour search serves every ε."""
    if wiring.by_neighbors:
        yield from (wiring.graph(points, k) for k in sizes)
        return
    kernel, reaches = wiring.kernel, sizes * wiring.kernel.support
    heads, tails, lengths = pairs_within(points, reaches[-1], wiring.period)
    # Ordered by the first ε that holds them, each graph's edges are the start of one list.
    firsts = np.searchsorted(reaches, lengths).astype(np.min_scalar_type(len(reaches)))
    order = np.argsort(firsts, kind="stable")
    heads, tails, lengths = heads[order], tails[order], lengths[order]
    counts = np.bincount(firsts, minlength=len(reaches)).cumsum()
    for epsilon, count in zip(sizes.tolist(), counts, strict=True):
        edges = heads[:count], tails[:count], kernel(lengths[:count] / epsilon)
        yield Graph(
            len(points), *edges, points, epsilon, kernel, dimension=wiring.dimension, period=wiring.period
        )
