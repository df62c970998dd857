"""Cross-validation on partly labeled data."""

from collections.abc import Iterator
from typing import Any

from sklearn.model_selection import BaseCrossValidator

from cvxplap.arrays import Indices, as_count
from cvxplap.learn.targets import as_entries, class_marker, find_labeled, in_dealing_order, plain


class LabeledKFold(BaseCrossValidator):
    """A splitter that tests on labeled rows only, and trains on all the other rows.

    The labels are sorted and dealt to the folds in turn, so each fold has its share of every class, or of every range
    of values. A class's only label is never tested.

    Parameters
    ----------
    n_splits : int
    unlabeled : any value
        The marker of unlabeled rows, as for `PLaplaceClassifier`.
    """

    def __init__(self, n_splits: int = 5, *, unlabeled: Any = "auto") -> None:
        self.n_splits, self.unlabeled = as_count(n_splits, "n_splits", least=2), unlabeled

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds."""
        return self.n_splits

    def _iter_test_indices(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[Indices]:
        if y is None:
            raise ValueError("LabeledKFold needs y, to see which rows are labeled.")
        entries = as_entries(y).ravel()
        rows = find_labeled(entries, class_marker(entries, self.unlabeled))
        labels = plain(entries[rows])
        repeated = in_dealing_order(labels, spare_only_labels=True)
        are_classes = labels.dtype.kind not in "iuf" or (
            (labels % 1 == 0).all() and 2 * len(repeated) > len(rows)
        )
        testable = rows[repeated if are_classes else in_dealing_order(labels)]
        if len(testable) < self.n_splits:
            raise ValueError(f"n_splits is {self.n_splits}, but only {len(testable)} labels can be tested.")
        return (testable[fold :: self.n_splits] for fold in range(self.n_splits))
