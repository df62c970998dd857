"""The scikit-learn estimators."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, column_or_1d, validate_data

from cvxplap.arrays import Floats, tolerates_underflow
from cvxplap.graphs import Graph
from cvxplap.graphs.tables import aligned
from cvxplap.learn import classification, regression
from cvxplap.learn.affinities import refuse_distances
from cvxplap.learn.neighborhoods import Neighborhoods, interpolation_weights, is_graph, read_data, read_graph
from cvxplap.learn.spreading import Fit, Spreader
from cvxplap.learn.targets import (
    as_entries,
    by_position,
    check_keys,
    class_marker,
    find_labeled,
    plain,
    read_classes,
    read_quantities,
)


class _GraphEstimator(BaseEstimator):
    """What the estimators share: from X to a graph, and from values on its nodes to new points."""

    k: int | None
    metric: str
    affinity: str
    symmetrize: str | None
    model: str
    model_options: Mapping[str, Any] | None
    tol: float
    transduction_: np.ndarray
    _mean_label: Floats

    def fit_predict(self, X: Any, y: Any) -> np.ndarray:
        """Fit, and return `transduction_`."""
        return self.fit(X, y).transduction_

    @property
    def _is_pairwise(self) -> bool:
        return "precomputed" in (self.affinity, self.metric)

    def _spreader(self, X: Any, join: Any) -> Spreader:
        if self.affinity not in ("knn", "precomputed"):
            raise ValueError(f"affinity must be 'knn' or 'precomputed', not {self.affinity!r}.")
        precomputed = self.affinity == "precomputed"
        if precomputed and self.metric != "auto":
            raise ValueError("With affinity='precomputed', X holds weights, so there is no metric to choose.")
        X = aligned(X) if self._is_pairwise else X
        self._columns = getattr(X, "columns", None) if self._is_pairwise else None
        data = X if is_graph(X) else self._table(X, reset=True)
        if precomputed and not is_graph(X):
            refuse_distances(data)
            data = Graph.from_matrix(data, self.symmetrize)
        graph, space = read_data(data, join, self.k, self.metric, self.symmetrize)
        if is_graph(X):
            self.n_features_in_ = graph.n if precomputed or graph.points is None else graph.points.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        return Spreader(graph, None if precomputed else space, self.model, self.model_options, self.tol)

    def _table(self, X: Any, reset: bool) -> Any:
        X = X if self._columns is None else aligned(X, self._columns)
        table = validate_data(self, X, accept_sparse="csr", dtype=float, reset=reset)
        is_between_nodes = self._is_pairwise if reset else self._space is None
        if is_between_nodes:
            check_non_negative(
                table, f"{type(self).__name__}, where X holds affinities or distances between nodes"
            )
        return table

    def _entries(self, graph: Graph, X: Any, y: Any) -> np.ndarray:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        check_keys(X, y)
        entries = as_entries(by_position(graph, y))
        return entries if entries.ndim == 1 else column_or_1d(entries, warn=True)

    def _keep(self, result: Fit, spreader: Spreader, mean_label: Floats) -> None:
        self.graph_, self.metric_, self.unreached_ = result.graph, result.metric, result.unreached
        self.p_, self.cv_errors_ = result.p, result.cv_errors
        self._space, self._mean_label = spreader.space, mean_label

    @tolerates_underflow
    def _carry(self, values: Floats, X: Any) -> Floats:
        """Return the (n, c) `values` on the fitted graph, averaged around each row of X."""
        if is_graph(X):
            _check_same(read_graph(X, self.symmetrize), self.graph_)
            return values.copy()
        X = self._table(X, reset=False)
        weights = sp.csr_array(X) if self._space is None else interpolation_weights(self._space, X, self.k)
        totals = weights.sum(axis=1)[:, None]
        return np.divide(
            weights @ values, totals, out=np.tile(self._mean_label, (len(totals), 1)), where=totals > 0
        )

    @tolerates_underflow
    def _score(self, metric: Any, X: Any, y: Any, unlabeled: Any, sample_weight: Any) -> float:
        predictions, entries = self.predict(X), self._entries(self.graph_, X, y)
        if len(entries) != len(predictions):
            raise ValueError(f"X has {len(predictions)} rows, but y has {len(entries)}.")
        known = find_labeled(entries, unlabeled)
        if not known.size:
            raise ValueError("There is no label in y to score against.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(metric(plain(entries[known]), predictions[known], sample_weight=weights))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "graph_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._is_pairwise
        return tags


def _check_same(graph: Graph, fitted: Graph) -> None:
    if (graph.n, graph.names) != (fitted.n, fitted.names) or not np.array_equal(graph.edges, fitted.edges):
        raise ValueError(
            "This is not the graph that was fitted. Fit it, or describe new nodes by their points or by "
            "their affinities to the fitted nodes."
        )


class PLaplaceClassifier(ClassifierMixin, _GraphEstimator):
    """Semi-supervised p-Laplacian classification, each class against the rest on one graph.

    X is a table of points, dense or sparse; a `Graph`; a networkx graph; or a square matrix.
    y holds a class or the marker for each point, or is {node: class}.

    Parameters
    ----------
    p, model, rule, class_prior, k, metric, symmetrize, unlabeled, cv, tol
        As for `classify`. With metric="precomputed", `predict` takes the distances to the fitted points.
    affinity : "knn" or "precomputed"
        With "precomputed", `fit` takes the weight matrix, and `predict` the weights to its nodes.
    model_options : dict, optional
        The model's other arguments, such as {"lam": 10}.

    Attributes
    ----------
    classes_ : (c,) array
    unlabeled_ : the marker that was used
    transduction_ : (n,) array, the class of each fitted point
    label_distributions_ : (n, c) array, its probabilities
    unreached_ : (n,) mask
        The points that no label reaches. They follow the nearest reached point or, on a graph without
        points, the shares of the classes among the labels.
    graph_ : Graph
    metric_ : how the rows were compared, or None if a graph was given
    p_ : float
    cv_errors_ : {p: Brier score on hidden labels}, empty unless p was chosen
    """

    def __init__(
        self,
        p: Any = 2,
        *,
        model: str = "constrained",
        rule: str = "auto",
        class_prior: Any = None,
        k: int | None = None,
        metric: str = "auto",
        affinity: str = "knn",
        symmetrize: str | None = None,
        unlabeled: Any = "auto",
        model_options: Mapping[str, Any] | None = None,
        cv: int = 5,
        tol: float = classification.DEFAULT_TOL,
    ) -> None:
        self.p, self.model, self.rule = p, model, rule
        self.class_prior, self.unlabeled = class_prior, unlabeled
        self.k, self.metric, self.affinity, self.symmetrize = k, metric, affinity, symmetrize
        self.model_options, self.cv, self.tol = model_options, cv, tol

    @tolerates_underflow
    def fit(self, X: Any, y: Any) -> Self:
        """Classify every point of X from the labeled ones."""
        spreader = self._spreader(X, Neighborhoods.shared_graph)
        entries = self._entries(spreader.graph, X, y)
        marker = class_marker(y if isinstance(y, Mapping) else entries, self.unlabeled)
        nodes, classes, codes = read_classes(spreader.graph, entries, marker)
        check_classification_targets(np.repeat(classes, 2))  # once each, it would take them for measurements
        result = classification.classify_with(
            spreader, nodes, classes, codes, self.p, self.rule, self.class_prior, self.cv
        )
        self.classes_, self.unlabeled_ = classes, marker
        self.transduction_, self._result = result.labels, result
        self._keep(result, spreader, np.r_[np.bincount(codes) / len(codes), 1])
        return self

    @property
    def label_distributions_(self) -> Floats:
        return self._result.probabilities

    def _weights(self, X: Any) -> tuple[Floats, Floats]:
        """Return the class weights around each row, and the share of them that was given."""
        check_is_fitted(self)
        carried = self._carry(np.c_[self._result.weights, self._result.is_given], X)
        return carried[:, :-1].clip(0, 1), carried[:, -1].clip(0, 1)  # a mean of ones may round up

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's class probabilities, from a weighted mean over its nearest fitted points."""
        weights, given = self._weights(X)
        return self._result.calibrated(weights, given)

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class."""
        winners = self._weights(X)[0].argmax(axis=1)
        return self.classes_[winners]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the labeled points of y."""
        check_is_fitted(self)
        return self._score(accuracy_score, X, y, self.unlabeled_, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # The checks score a pairwise estimator on a linear kernel, which does not say which points are near.
        tags.classifier_tags.poor_score = self.affinity == "precomputed"
        return tags


class PLaplaceRegressor(RegressorMixin, _GraphEstimator):
    """Semi-supervised regression by p-Laplacian regularization. NaN marks the unlabeled points in y.

    The parameters are those of `regress` and of `PLaplaceClassifier`. So are the attributes `transduction_`,
    `unreached_`, `graph_`, `metric_`, `p_` and `cv_errors_` (mean squared errors).
    """

    def __init__(
        self,
        p: Any = 4,
        *,
        model: str = "constrained",
        k: int | None = None,
        metric: str = "auto",
        affinity: str = "knn",
        symmetrize: str | None = None,
        unlabeled: Any = "auto",
        model_options: Mapping[str, Any] | None = None,
        cv: int = 5,
        tol: float = regression.DEFAULT_TOL,
    ) -> None:
        self.p, self.model, self.unlabeled = p, model, unlabeled
        self.k, self.metric, self.affinity, self.symmetrize = k, metric, affinity, symmetrize
        self.model_options, self.cv, self.tol = model_options, cv, tol

    @tolerates_underflow
    def fit(self, X: Any, y: Any) -> Self:
        """Estimate the target at every point of X from the labeled ones."""
        spreader = self._spreader(X, Neighborhoods.gaussian_graph)
        entries = self._entries(spreader.graph, X, y)
        labels = read_quantities(spreader.graph, y if isinstance(y, Mapping) else entries, self.unlabeled)
        result = regression.regress_with(spreader, labels, self.p, self.cv)
        self.transduction_ = result.values
        self._keep(result, spreader, labels.values.mean(keepdims=True))
        return self

    def predict(self, X: Any) -> Floats:
        """Return, for each row, a weighted mean over its nearest fitted points."""
        check_is_fitted(self)
        return self._carry(self.transduction_[:, None], X)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² on the labeled points of y."""
        return self._score(
            r2_score, X, y, None if str(self.unlabeled) == "auto" else self.unlabeled, sample_weight
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = self.affinity == "precomputed"  # as for the classifier
        return tags
