"""The unit of a sweep's work: one sample of points, solved for every model, p and ε."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from cvxplap.answers import ConvergenceError, Solution, solve
from cvxplap.arrays import Floats, tolerates_underflow
from cvxplap.consistency.errors import consistency_error
from cvxplap.graphs import Graph, Kernel, connectivity_radius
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
    points: Floats
    labels: Floats
    kernel: Kernel
    epsilons: Floats
    curves: tuple[Curve, ...]
    method: Method

    @tolerates_underflow
    def run(self) -> list[Row]:
        """Return a row for each curve and ε. A solve starts from the one at the ε before."""
        eps_conn = connectivity_radius(self.points) / self.kernel.support
        starts: list[Floats | None] = [None] * len(self.curves)
        rows, parts = [], 0
        for graph in growing_graphs(self.points, self.epsilons, self.kernel):
            before, parts = parts, len(np.unique(graph.components))
            if parts != before:  # when components merge, the minimizer jumps
                starts = [None] * len(self.curves)
            shared = {"n": graph.n, "sample": self.number, "epsilon": graph.epsilon, "eps_conn": eps_conn}
            shared |= {"edges": len(graph.heads), "connected": parts == 1}
            for place, curve in enumerate(self.curves):
                outcome, starts[place] = self._measure(graph, curve, starts[place])
                rows.append({"model": curve.name, "p": curve.p} | shared | outcome)
        return rows

    def _measure(self, graph: Graph, curve: Curve, start: Floats | None) -> tuple[Row, Floats | None]:
        labels = dict(enumerate(self.labels))
        row: Row = {"filled": 0, "error": np.nan, "gap": np.nan}
        try:
            model = curve.make(graph, labels, curve.p, unreached=self.method.unreached)
        except ValueError as error:  # as when a source lies on a component that has come loose
            return row | _failure(error), start
        row["filled"] = int(model.unreached.sum())
        try:
            values, row["gap"] = self.method.solve(model, start)
        except Exception as error:  # whatever a user's solver raises is a result of the experiment
            if isinstance(error, ConvergenceError):
                row["gap"] = error.solution.gap
            return row | _failure(error), start
        row["error"] = self.method.error(model, values, curve.truth)
        return row | {"failed": False, "message": ""}, values


def _failure(error: Exception) -> Row:
    return {"failed": True, "message": f"{type(error).__name__}: {error}"}


def run_sample(sample: Sample) -> list[Row]:
    """Run `sample` on a worker."""
    return sample.run()


def growing_graphs(points: Floats, epsilons: Floats, kernel: Kernel) -> Iterator[Graph]:
    """Yield the graph of each increasing ε, from one neighbour search."""
    reaches = epsilons * kernel.support
    heads, tails, lengths = pairs_within(points, reaches[-1])
    # Ordered by the first ε that holds them, each graph's edges are the start of one list.
    firsts = np.searchsorted(reaches, lengths).astype(np.min_scalar_type(len(reaches)))
    order = np.argsort(firsts, kind="stable")
    heads, tails, lengths = heads[order], tails[order], lengths[order]
    counts = np.bincount(firsts, minlength=len(reaches)).cumsum()
    for epsilon, count in zip(epsilons.tolist(), counts, strict=True):
        affinities = kernel(lengths[:count] / epsilon)
        yield Graph(len(points), heads[:count], tails[:count], affinities, points, epsilon, kernel)
