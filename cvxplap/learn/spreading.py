"""Spreading columns of labels over one graph, and choosing p for them."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from tqdm import tqdm

from cvxplap.answers import Solution, solve
from cvxplap.answers.together import solver_for_all_like
from cvxplap.arrays import Floats, Indices, Mask, as_count
from cvxplap.graphs import Graph
from cvxplap.learn.spaces import Space
from cvxplap.models import Constrained, GraphModel, Labels
from cvxplap.models.labels import find_unreached
from cvxplap.models.names import GRAPH_MODELS
from cvxplap.threads import parallel_map

CLASSIFIER_MODELS = (*GRAPH_MODELS, "poisson")
_CANDIDATES = (2, 1.5, 3, 4, 8)  # the quickest comes first, and so wins a tie

Spread = Callable[[Indices, Floats, float], tuple[Floats, float]]
"""Maps labeled nodes, their columns of values and p to the columns on all nodes and the largest gap."""


class UnreachedWarning(UserWarning):
    """No path in the graph joins some points to a label, so they were given a fallback."""


@dataclass(frozen=True)
class Spreader:
    """A model on a graph, waiting for labels and p. `space` holds the graph's points, if it has any."""

    graph: Graph
    space: Space | None
    model: str
    options: Mapping[str, Any] | None
    tol: float
    solver: str = "newton"
    max_iter: int | None = None

    def __post_init__(self) -> None:
        if self.model not in CLASSIFIER_MODELS:
            raise ValueError(f"model must be one of {list(CLASSIFIER_MODELS)}, not {self.model!r}.")

    @property
    def keeps_labels(self) -> bool:
        """Whether each labeled point is to keep its label."""
        return self.model != "penalized"

    def by_node(self, nodes: Indices) -> Self:
        """Attach a λ for each label to its node, so that it outlasts the hiding of other labels."""
        options = dict(self.options or {})
        if np.ndim(lam := options.get("lam", 1)) != 1 or len(lam) != len(nodes):
            return self
        by_node = np.ones(self.graph.n)
        by_node[nodes] = lam
        return replace(self, options=options | {"lam": by_node})

    def model_of(self, labels: Labels, p: float) -> GraphModel:
        """Return the model with these labels."""
        kind = GRAPH_MODELS.get(self.model, Constrained)
        return kind(self.graph, labels, p, unreached="mean", **self.options or {})

    def predict(self, spread: Spread, nodes: Indices, columns: Floats, p: float) -> tuple[Floats, float]:
        """Call `spread` with the labels of equal points averaged, and fill the unreached nodes."""
        originals = np.arange(self.graph.n) if self.space is None else self.space.originals
        pooled, firsts, places, counts = np.unique_all(originals[nodes])
        means = columns[firsts]  # plus the mean excess, so that equal labels stay exact
        np.add.at(means, places, (columns - means[places]) / counts[places, None])
        values, gap = spread(pooled, means, p)
        if self.keeps_labels:
            values[pooled] = means
        values = self._fill(values, nodes, columns)[originals]
        if self.keeps_labels:
            values[nodes] = columns
        return values, gap

    def spread(self, nodes: Indices, columns: Floats, p: float) -> tuple[Floats, float]:
        """Return the minimizer for each column of values on `nodes`, as columns, and the largest gap."""

        def minimizer(column: Floats) -> tuple[Floats, float]:
            solution = solve_one(model_of(column))
            progress.update()
            return solution.values, solution.gap

        def model_of(column: Floats) -> GraphModel:
            if self.model == "poisson":
                return self._poisson_model(nodes, column, p)
            return self.model_of(Labels(nodes, column), p)

        solve_one: Callable[[GraphModel], Solution] = partial(
            solve, solver=self.solver, tol=self.tol, max_iter=self.max_iter
        )
        if self.model != "poisson" and self.max_iter is None:
            solve_one = solver_for_all_like(model_of(columns[:, 0]), self.solver, self.tol)
        with tqdm(total=columns.shape[1], desc="Solving", delay=2, leave=False) as progress:
            minimizers, gaps = zip(*parallel_map(minimizer, columns.T), strict=True)
        return np.column_stack(minimizers), max(gaps)

    def _poisson_model(self, nodes: Indices, column: Floats, p: float) -> GraphModel:
        """Make the labels sources, less their mean in each component (Calder, Cook, Thorpe and Slepčev, 2020)."""
        parts, source = self.graph.components[nodes], np.zeros(self.graph.n)
        source[nodes] = column - np.bincount(parts, column)[parts] / np.bincount(parts)[parts]
        return Constrained(self.graph, {}, p, source=source, unreached="mean", **self.options or {})

    def unreached(self, nodes: Indices) -> Mask:
        """Return the nodes that no path joins to one of `nodes`."""
        return find_unreached(self.graph, Labels(nodes, np.zeros(len(nodes))))

    def _fill(self, values: Floats, nodes: Indices, columns: Floats) -> Floats:
        """Give unreached nodes the values of the nearest reached point or, where none is known, the mean."""
        unreached = self.unreached(nodes)
        values[unreached] = columns.mean(axis=0)
        if self.space is not None and unreached.any():
            reached, lost = np.flatnonzero(~unreached), np.flatnonzero(unreached)
            distances, nearest = self.space.nearest(lost, reached)
            is_known = distances[:, 0] < np.inf
            values[lost[is_known]] = values[reached[nearest[is_known, 0]]]
        return values

    def warn_unreached(self, nodes: Indices) -> Mask:
        """Return the unreached nodes, with a warning if there are any."""
        unreached = self.unreached(nodes)
        if unreached.any():
            source = "the labels as a whole" if self.space is None else "the nearest point that is reached"
            warnings.warn(
                f"No label reaches {unreached.sum()} of the {self.graph.n} points: they are not connected "
                f"to a labeled point, and take their answer from {source}. Label one of them, or join them "
                "to the rest with more edges (a larger k).",
                UnreachedWarning,
                stacklevel=5,
            )
        return unreached


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """What the results of `classify` and `regress` share.

    Attributes
    ----------
    unreached : (n,) mask of the nodes that no label reaches
    p : the exponent that was used
    gap : the largest relative gap among the solves
    cv_errors : {p: error on hidden labels}, if p was chosen by cross-validation
    """

    _spreader: Spreader
    _labels: Labels
    unreached: Mask
    p: float
    gap: float
    cv_errors: dict[float, float]

    @property
    def graph(self) -> Graph:
        """The graph, with a node for each row."""
        return self._spreader.graph

    @property
    def labeled(self) -> Indices:
        """The positions of the nodes whose label was given."""
        return self._labels.nodes

    @property
    def metric(self) -> str | None:
        """How the rows were compared, or None if a graph was given. "auto" may give "words" or "centred cosine"."""
        return None if self._spreader.space is None else self._spreader.space.metric

    @cached_property
    def model(self) -> GraphModel:
        """A model with the fit's settings and labels, in which a class is its place among the classes."""
        return self._spreader.model_of(self._labels, self.p)

    @property
    def _title(self) -> str:
        return f"{len(self.labeled):,} labels, p = {self.p:g}"

    @property
    def _summary(self) -> str:
        return f"{len(self.labeled):,} labels, {self.unreached.sum():,} unreached, p={self.p:g}"


def when_hidden(predict: Spread, nodes: Indices, columns: Floats, hidden: Indices, p: float) -> Floats:
    """Return what the rows `hidden` of the labels get from the other labels."""
    return predict(np.delete(nodes, hidden), np.delete(columns, hidden, axis=0), p)[0][nodes[hidden]]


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
            misses = when_hidden(predict, nodes, columns, hidden, candidate) - columns[hidden]
            errors[candidate] += float(np.sum(misses**2)) / len(testable)
    return min(errors, key=errors.__getitem__), errors
