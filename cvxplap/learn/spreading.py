"""Spreading columns of labels over one graph, and choosing p for them."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from cvxplap.answers.together import solver_for_all_like
from cvxplap.arrays import Floats, Indices, Mask, as_count
from cvxplap.graphs import Graph, nearest_neighbors
from cvxplap.models import Labels, Model
from cvxplap.models.labels import find_unreached
from cvxplap.models.names import GRAPH_MODELS
from cvxplap.threads import parallel_map

_CANDIDATES = (2, 1.5, 3, 4, 8)  # the quickest comes first, and so wins a tie

Spread = Callable[[Indices, Floats, float], tuple[Floats, float]]
"""Maps labeled nodes, their columns of values and p to the columns on all nodes and the largest gap."""


class UnreachedWarning(UserWarning):
    """No path in the graph joins some points to a label, so they were given a fallback."""


@dataclass(frozen=True)
class Spreader:
    """A model on a graph, waiting for labels and p.

    `points` may be sparse, which a Graph's cannot. `originals` gives the first point that equals each.
    """

    graph: Graph
    points: Any
    originals: Indices
    model: str
    options: Mapping[str, Any] | None
    tol: float
    solver: str = "newton"

    def __post_init__(self) -> None:
        if self.model not in GRAPH_MODELS:
            raise ValueError(f"model must be one of {list(GRAPH_MODELS)}, not {self.model!r}.")

    @property
    def keeps_labels(self) -> bool:
        """Whether the model imposes the labels exactly."""
        return self.model != "penalized"

    def predict(self, spread: Spread, nodes: Indices, columns: Floats, p: float) -> tuple[Floats, float]:
        """Call `spread` with the labels of equal points averaged, and fill the unreached nodes."""
        pooled, places, counts = np.unique(self.originals[nodes], return_inverse=True, return_counts=True)
        means = np.zeros((len(pooled), columns.shape[1]))
        np.add.at(means, places, columns / counts[places, None])
        values, gap = spread(pooled, means, p)
        values = self._fill(values, nodes, columns)[self.originals]
        if self.keeps_labels:
            values[nodes] = columns
        return values, gap

    def spread(self, nodes: Indices, columns: Floats, p: float) -> tuple[Floats, float]:
        """Return the minimizer for each column of values on `nodes`, as columns, and the largest gap."""

        def model_of(column: Floats) -> Model:
            return GRAPH_MODELS[self.model](
                self.graph, Labels(nodes, column), p, unreached="mean", **self.options or {}
            )

        def minimizer(column: Floats) -> tuple[Floats, float]:
            solution = solve(model_of(column))
            progress.update()
            return solution.values, solution.gap

        solve = solver_for_all_like(model_of(columns[:, 0]), self.solver, self.tol)
        with tqdm(total=columns.shape[1], desc="Solving", delay=2, leave=False) as progress:
            minimizers, gaps = zip(*parallel_map(minimizer, columns.T), strict=True)
        return np.column_stack(minimizers), max(gaps)

    def unreached(self, nodes: Indices) -> Mask:
        """Return the nodes that no path joins to one of `nodes`."""
        return find_unreached(self.graph, Labels(nodes, np.zeros(len(nodes))))

    def _fill(self, values: Floats, nodes: Indices, columns: Floats) -> Floats:
        """Give unreached nodes the values of the nearest reached point or, without points, the mean."""
        unreached = self.unreached(nodes)
        if self.points is None:
            values[unreached] = columns.mean(axis=0)
        elif unreached.any():
            reached = np.flatnonzero(~unreached)
            nearest = nearest_neighbors(self.points[reached], 1, self.points[np.flatnonzero(unreached)])[1]
            values[unreached] = values[reached[nearest[:, 0]]]
        return values

    def warn_unreached(self, nodes: Indices) -> Mask:
        """Return the unreached nodes, with a warning if there are any."""
        unreached = self.unreached(nodes)
        if unreached.any():
            source = "the labels as a whole" if self.points is None else "the nearest point that is reached"
            warnings.warn(
                f"No label reaches {unreached.sum()} of the {self.graph.n} points: they are not connected "
                f"to a labeled point, and take their answer from {source}. Label one of them, or join them "
                "to the rest with more edges (a larger k).",
                UnreachedWarning,
                stacklevel=5,
            )
        return unreached


def choose_p(
    p: Any,
    predict: Spread,
    nodes: Indices,
    columns: Floats,
    testable: Indices,
    cv: int,
) -> tuple[float, dict[float, float]]:
    """Return p itself or, given "cv" or several values, the one that best predicts hidden labels.

    `testable` lists the rows of `columns` that may be hidden; they are dealt to the folds in turn. Hidden
    points stay in the graph. The second result holds each candidate's mean squared error.
    """
    if isinstance(p, str) and p != "cv":
        raise ValueError(f"p must be a number, a list of numbers or 'cv', not {p!r}.")
    if not np.iterable(p):
        return p, {}
    candidates = _CANDIDATES if isinstance(p, str) else list(p)
    folds = min(as_count(cv, "cv", least=2), len(testable))
    if not candidates:
        raise ValueError("p is an empty list: give at least one value to choose from.")
    if folds < 2:
        raise ValueError(
            "Choosing p by cross-validation needs two labels or more (for classes, in one class)."
        )
    errors = dict.fromkeys(candidates, 0.0)
    for fold in tqdm(range(folds), desc="Choosing p", delay=2, leave=False):
        hidden = testable[fold::folds]
        for candidate in errors:
            values, _ = predict(np.delete(nodes, hidden), np.delete(columns, hidden, axis=0), candidate)
            errors[candidate] += float(np.sum((values[nodes[hidden]] - columns[hidden]) ** 2)) / len(testable)
    return min(errors, key=errors.__getitem__), errors
