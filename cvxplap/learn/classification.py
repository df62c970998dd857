"""Classification from a few labels, without scikit-learn."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cvxplap.arrays import Floats, Indices, tolerates_underflow
from cvxplap.learn.neighborhoods import Neighborhoods, read_data
from cvxplap.learn.rules import RULES, decide
from cvxplap.learn.spreading import Fit, Spreader, choose_p
from cvxplap.learn.targets import check_keys, read_classes
from cvxplap.models import Labels

MAX_SCORES = 200_000_000
DEFAULT_TOL = 1e-4


@dataclass(frozen=True, eq=False, repr=False)
class Classification(Fit):
    """A class for each node of a graph. `result[node]` is one node's class.

    See `Fit` for the other attributes. `cv_errors` holds Brier scores.

    Attributes
    ----------
    classes : (c,) array, sorted
    probabilities : (n, c) array whose rows sum to 1
    """

    classes: np.ndarray
    probabilities: Floats

    @property
    def confidence(self) -> Floats:
        """The probability of each node's class."""
        return self.probabilities.max(axis=1)

    @property
    def labels(self) -> np.ndarray:
        """The most probable class of each node."""
        return self.classes[self.probabilities.argmax(axis=1)]

    def __getitem__(self, node: Any) -> Any:
        return self.classes[self.probabilities[self.graph.index(node)].argmax()]

    def plot(self, ax: Any = None) -> Any:
        """Draw the points in the colours of their classes, and return the axes."""
        from cvxplap.drawing.clusters import draw_classes

        return draw_classes(ax, self.graph, self.labels, self.labeled, self._title)

    def __repr__(self) -> str:
        return f"Classification({self.graph.n:,} points, {len(self.classes):,} classes, {self._summary})"


@tolerates_underflow
def classify(
    data: Any,
    labels: Any,
    *,
    p: Any = 2,
    model: str = "constrained",
    rule: str = "auto",
    k: int | None = None,
    metric: str = "auto",
    symmetrize: str | None = None,
    unlabeled: Any = "auto",
    cv: int = 5,
    solver: str = "newton",
    tol: float | None = None,
    max_iter: int | None = None,
    **model_options: Any,
) -> Classification:
    """Give every point a class: solve the model for each class against the rest, and apply a decision rule.

    Parameters
    ----------
    data : (n, d) points, dense or sparse; a Graph; or a networkx graph
        Points are joined by `neighbor_graph(data, k, metric=metric)`.
    labels : {node: class}, or n entries in which None, NaN and `unlabeled` mark the unlabeled points
        By default `unlabeled` is −1, as in scikit-learn, but in a dict. Where −1 may be a class, that is an error.
    p : float, list of floats or "cv"
        From a list, or for "cv" from 1.5, 2, 3, 4 and 8, p is chosen by `cv`-fold cross-validation.
    model : "constrained", "penalized" or "improved"
        Further keywords, such as lam=10, go to the model.
    rule : "auto", "mass" or "argmax"
        "argmax" takes the largest minimizer, and "mass" first divides each by its mean. "auto" centres and
        scales them, then lets neighbours vote on the winners.
    symmetrize : "mean", "max" or "min", optional
        How to merge the two directions of a directed graph.
    solver, tol, max_iter
        As for `solve`, but the default relative gap is 1e-4.
    """
    check_keys(data, labels)
    graph, space = read_data(data, Neighborhoods.shared_graph, k, metric, symmetrize)
    spreader = Spreader(
        graph, space, model, model_options, DEFAULT_TOL if tol is None else tol, solver, max_iter
    )
    nodes, classes, codes = read_classes(graph, labels, unlabeled)
    return classify_with(spreader, nodes, classes, codes, p, rule, cv)


def classify_with(
    spreader: Spreader, nodes: Indices, classes: np.ndarray, codes: Indices, p: Any, rule: str, cv: int
) -> Classification:
    """Classify, given that `nodes` have the classes `classes[codes]`."""
    if rule not in RULES:
        raise ValueError(f"rule must be one of {list(RULES)}, not {rule!r}.")
    if spreader.graph.n * len(classes) > MAX_SCORES:
        raise ValueError(
            f"{len(classes):,} classes on {spreader.graph.n:,} points need more than the limit of "
            f"{MAX_SCORES:,} scores. If the labels are measurements, use regression."
        )
    targets = (codes[:, None] == np.arange(len(classes))).astype(float)
    predict = partial(spreader.predict, partial(_probabilities, spreader, rule))
    by_class = np.argsort(codes, kind="stable")
    p, errors = choose_p(p, predict, nodes, targets, by_class[np.bincount(codes)[codes[by_class]] > 1], cv)
    probabilities, gap = predict(nodes, targets, p)
    labels, unreached = Labels(nodes, codes.astype(float)), spreader.warn_unreached(nodes)
    return Classification(spreader, labels, unreached, p, gap, errors, classes, probabilities)


def _probabilities(
    spreader: Spreader, rule: str, nodes: Indices, targets: Floats, p: float
) -> tuple[Floats, float]:
    if targets.shape[1] == 2:  # the second minimizer mirrors the first
        first, gap = spreader.spread(nodes, targets[:, :1], p)
        scores = np.hstack([first, 1 - first])
    else:
        scores, gap = spreader.spread(nodes, targets, p)
    return decide(rule, spreader.graph, scores, nodes, targets, spreader.keeps_labels), gap
