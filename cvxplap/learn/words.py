"""Bags of words as points: the directions of their weighted counts, beside those of their topics."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats
from cvxplap.graphs.metrics import directions, is_empty, unit_rows

_FEWEST_WORDS = 100
_MOST_FILLED = 0.1
_TOPICS = 50
_POWER_STEPS = 2
_ROUNDING = 1e-13  # of the largest squared singular value


def is_bag_of_words(rows: Any) -> bool:
    """Tell whether the table is wide and mostly zeros, and the columns without a zero do not outweigh the rest."""
    n, d = rows.shape
    filled = rows.nnz if sp.issparse(rows) else np.count_nonzero(rows)
    if d < _FEWEST_WORDS or filled > _MOST_FILLED * n * d:
        return False
    rows = sp.csr_array(rows)
    is_everywhere = np.bincount(rows.indices, minlength=d) == n
    sizes = np.abs(rows.data)
    return bool(sizes[is_everywhere[rows.indices]].sum() < sizes.sum() / 2)


class WordMap:
    """Maps rows of counts to points, as it did the `counts` that it was made from.

    A count c of a word that m of the n rows hold weighs √c (1 + log(n / m)). Two short texts on one subject may share
    no word, so half of the squared distance is taken along the leading singular vectors (latent semantic analysis).
    """

    def __init__(self, counts: Any) -> None:
        counts = sp.csr_array(counts)
        self.words, holders = np.unique(counts.indices, return_counts=True)
        self.rarity = 1 + np.log((1 + counts.shape[0]) / (1 + holders))
        self.has_empty = bool(is_empty(counts).any())
        self.topics = _leading_axes(self._weighted(counts))

    def _weighted(self, counts: Any) -> sp.csr_array:
        counts = sp.csr_array(counts)[:, self.words]
        counts.data = np.sign(counts.data) * np.sqrt(np.abs(counts.data)) * self.rarity[counts.indices]
        return unit_rows(counts)

    def __call__(self, counts: Any) -> sp.csr_array:
        weighted = self._weighted(counts)
        topics = sp.csr_array(unit_rows(weighted @ self.topics))
        return directions(sp.hstack([weighted, topics], format="csr"), self.has_empty)

    def places(self, counts: Any) -> Floats:
        """Return the dense half of the points, for pictures and balls."""
        return unit_rows(self._weighted(counts) @ self.topics)


def _leading_axes(rows: sp.csr_array) -> Floats:
    """Return an orthonormal basis near the leading right singular vectors, by subspace iteration."""
    axes = np.random.default_rng(0).standard_normal((rows.shape[1], min(_TOPICS, *rows.shape)))
    for _ in range(_POWER_STEPS):
        axes = rows.T @ (rows @ axes)
    squares, turns = np.linalg.eigh(axes.T @ axes)
    is_real = squares > _ROUNDING * squares[-1]
    return axes @ (turns[:, is_real] / np.sqrt(squares[is_real]))
