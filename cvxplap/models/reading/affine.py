"""A vector of affine functions of the nodes.

It is kept in bare arrays: making one SciPy matrix costs more than all the work on a term like |f[i] − f[j]|.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, Indices, joined

_NONE = np.empty(0, np.intp)


class Affine:
    """Entry r is constant[r] + Σ slopes · f[nodes], over the items whose row is r.

    Attributes
    ----------
    is_tidy : bool
        Whether the items are sorted by row and then by node, without repeats or zeros.
    first : int or None
        If given, the entries are just the nodes from this one on.
    """

    def __init__(
        self, rows: Indices, nodes: Indices, slopes: Floats, constant: Floats, is_tidy: bool = False
    ) -> None:
        self.rows, self.nodes, self.slopes, self.constant = rows, nodes, slopes, constant
        self.is_tidy = is_tidy
        self.first: int | None = None

    @staticmethod
    def of_nodes(first: int, count: int) -> "Affine":
        """Return f[first : first + count]."""
        rows = np.arange(count)
        entries = Affine(rows, rows + first, np.ones(count), np.zeros(count), is_tidy=True)
        entries.first = first
        return entries

    @staticmethod
    def of_numbers(numbers: Floats) -> "Affine":
        """Return constants, in C order."""
        return Affine(_NONE, _NONE, np.empty(0), numbers.ravel(), is_tidy=True)

    @staticmethod
    def stacked(parts: Sequence["Affine"]) -> "Affine":
        """Return the parts end to end."""
        if len(parts) == 1:
            return parts[0]
        starts = np.cumsum([0, *map(len, parts)])
        return Affine(
            joined([part.rows + start for part, start in zip(parts, starts, strict=False)], np.intp),
            joined([part.nodes for part in parts], np.intp),
            joined([part.slopes for part in parts]),
            joined([part.constant for part in parts]),
            all(part.is_tidy for part in parts),
        )

    @staticmethod
    def added(parts: Sequence["Affine"]) -> "Affine":
        """Return the sum of parts of one length."""
        varying = [part for part in parts if len(part.nodes)] or parts[:1]
        return Affine(
            joined([part.rows for part in varying], np.intp),
            joined([part.nodes for part in varying], np.intp),
            joined([part.slopes for part in varying]),
            sum((part.constant for part in parts[1:]), parts[0].constant),
            len(varying) == 1 and varying[0].is_tidy,
        )

    def __len__(self) -> int:
        return len(self.constant)

    def __add__(self, other: "Affine") -> "Affine":
        return Affine.added([self, other])

    def __neg__(self) -> "Affine":
        return Affine(self.rows, self.nodes, -self.slopes, -self.constant, self.is_tidy)

    def __sub__(self, other: "Affine") -> "Affine":
        return self + -other

    def times(self, factors: Any, operation: np.ufunc = np.multiply) -> "Affine":
        """Multiply, or divide, by a number or by one for each entry."""
        slopes = operation(self.slopes, factors[self.rows] if np.ndim(factors) else factors)
        is_tidy = self.is_tidy and bool(slopes.all())
        return Affine(self.rows, self.nodes, slopes, operation(self.constant, factors), is_tidy)

    def tidy(self) -> "Affine":
        """Return the same entries, with their items sorted and merged."""
        return self if self.is_tidy else self._tidied

    @cached_property
    def _tidied(self) -> "Affine":
        rows, nodes, slopes = self.rows, self.nodes, self.slopes
        keys = rows * (int(nodes.max(initial=0)) + 1) + nodes
        if not (keys[1:] > keys[:-1]).all():
            order = np.argsort(keys, kind="stable")
            keys, slopes = keys[order], slopes[order]
            if not (is_new := keys[1:] > keys[:-1]).all():
                firsts = np.concatenate([[0], np.flatnonzero(is_new) + 1])
                order, slopes = order[firsts], np.add.reduceat(slopes, firsts)
            rows, nodes = rows[order], nodes[order]
        if not slopes.all():
            kept = slopes != 0
            rows, nodes, slopes = rows[kept], nodes[kept], slopes[kept]
        return Affine(rows, nodes, slopes, self.constant, is_tidy=True)

    @cached_property
    def counts(self) -> Indices:
        """The number of items in each entry."""
        return np.bincount(self.rows, minlength=len(self))

    @cached_property
    def starts(self) -> Indices:
        """Where each entry's items start, if they are tidy."""
        return self.counts.cumsum() - self.counts

    def take(self, entries: Indices) -> "Affine":
        """Return these entries, in a time that grows only with their number once the items are tidy."""
        rows = np.arange(len(entries))
        if self.first is not None:
            return Affine(rows, entries + self.first, self.slopes[entries], self.constant[entries], True)
        tidy = self.tidy()
        counts = tidy.counts[entries]
        items = spans(tidy.starts[entries], counts)
        return Affine(
            rows.repeat(counts), tidy.nodes[items], tidy.slopes[items], tidy.constant[entries], True
        )

    def gathered(self, targets: Indices, count: int) -> "Affine":
        """Add each entry into its target, among `count` new entries."""
        constant = np.bincount(targets, self.constant, count).astype(float, copy=False)
        return Affine(targets[self.rows], self.nodes, self.slopes, constant)

    def summed(self) -> "Affine":
        """Return the sum of the entries."""
        return Affine(np.zeros_like(self.rows), self.nodes, self.slopes, self.constant.sum(keepdims=True))

    def mapped(self, matrix: sp.csr_array) -> "Affine":
        """Return matrix @ entries."""
        constant = matrix @ self.constant if self.constant.any() else np.zeros(matrix.shape[0])
        if self.first is None:
            matrix = matrix @ self.matrix(int(self.nodes.max(initial=0)) + 1)
        rows = np.arange(len(constant)).repeat(np.diff(matrix.indptr))
        nodes = np.add(matrix.indices, self.first or 0, dtype=np.intp)
        return Affine(rows, nodes, matrix.data.astype(float), constant)

    def matrix(self, size: int) -> sp.csr_array:
        """Return the slopes as a matrix with `size` columns."""
        tidy = self.tidy()
        pointers = np.append(tidy.starts, len(tidy.nodes))
        return sp.csr_array((tidy.slopes, tidy.nodes, pointers), shape=(len(self), size))

    def rescaled(self, scales: Floats | None) -> "Affine":
        """Return the same entries as functions of f / scales."""
        if scales is None:
            return self
        return Affine(self.rows, self.nodes, self.slopes * scales[self.nodes], self.constant, self.is_tidy)


def spans(starts: Indices, counts: Indices) -> Indices:
    """Return the ranges of these lengths from these starts, end to end."""
    shifts = (starts - counts.cumsum() + counts).repeat(counts)
    return shifts + np.arange(len(shifts))
