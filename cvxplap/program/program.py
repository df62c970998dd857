"""The canonical form: minimize Σ_terms Σ_g w_g ‖(A f)_g‖^p, with some of f fixed.

Every row of A is a difference along an edge. A penalty |f_i − y_i|^q is an edge to an extra node fixed at y_i.
Scalars that can leave the floating-point range, such as ε^-(p+d) and the objective, are kept as logarithms.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask, frozen, read_only
from cvxplap.compiled import compiled

_BLOCK = 32768


@dataclass(frozen=True, eq=False)
class Term:
    """The sum exp(log_factor) Σ_g weights[g] ‖z[:, g]‖^p, where z = (f[heads] − f[tails]) / spacing.

    Attributes
    ----------
    heads, tails : (k G,) int32 arrays
        The edges, as k rows of G groups, flattened. On a graph k = 1.
    weights : (G,) array
        Positive.
    spacing : (k, G) array or None
        The length of each edge, if k > 1.
    """

    heads: Indices
    tails: Indices
    weights: Floats
    p: float
    log_factor: float = 0.0
    spacing: Floats | None = None

    def __post_init__(self) -> None:
        # Always read-only, so that each loop is compiled for one kind of array.
        for array in (self.heads, self.tails, self.weights):
            frozen(array)

    def __reduce__(self) -> tuple[Any, ...]:
        return Term, (self.heads, self.tails, self.weights, self.p, self.log_factor, self.spacing)

    @property
    def width(self) -> int:
        """The number k of differences under each norm."""
        return 1 if self.spacing is None else len(self.spacing)

    def subset(self, groups: Indices | slice) -> "Term":
        """Return the term that holds only these groups."""
        heads, tails = (ends.reshape(self.width, -1)[:, groups].ravel() for ends in (self.heads, self.tails))
        spacing = None if self.spacing is None else np.ascontiguousarray(self.spacing[:, groups])
        return Term(heads, tails, self.weights[groups], self.p, self.log_factor, spacing)

    def blocks(self) -> "Iterator[tuple[slice, Term]]":
        """Yield the term in pieces whose temporary arrays stay in the cache. Fresh memory is slow to touch."""
        for first in range(0, len(self.weights), _BLOCK):
            groups = slice(first, first + _BLOCK)
            yield groups, self if len(self.weights) <= _BLOCK else self.subset(groups)

    def edge_differences(self, values: Floats, out: Floats | None = None) -> Floats:
        """Return f[heads] − f[tails], of shape (k, G)."""
        out = np.empty((self.width, len(self.weights))) if out is None else out
        _subtract(self.heads.view(np.uint32), self.tails.view(np.uint32), read_only(values), out.ravel())
        return out

    def differences(self, values: Floats, out: Floats | None = None) -> Floats:
        """Return z, of shape (k, G)."""
        z = self.edge_differences(values, out)
        if self.spacing is not None:
            z /= self.spacing
        return z

    def log_value(self, values: Floats) -> float:
        """Return the logarithm of the term's value. For p = inf that is its factor times the largest norm."""
        logs = [block._log_sum(values) for _, block in self.blocks()]
        if (top := max(logs, default=-math.inf)) == -math.inf or self.p == math.inf:
            return self.log_factor + top
        return self.log_factor + top + math.log(math.fsum(math.exp(each - top) for each in logs))

    def _log_sum(self, values: Floats) -> float:
        sizes = norms(self.differences(values))
        if (largest := sizes.max()) == 0 or self.p == math.inf:
            return log(largest)
        heaviest = self.weights.max()
        sizes /= largest
        sizes **= self.p
        sizes *= self.weights / heaviest
        return self.p * math.log(largest) + math.log(heaviest) + log(sizes.sum())

    def derivative(self, values: Floats) -> tuple[Floats, float]:
        """Return the derivative in each f[head] − f[tail], as a (k, G) array and the logarithm of its unit."""
        z = self.differences(values)
        sizes = norms(z)
        if not sizes.any():
            return z, -math.inf
        lengths = np.where(sizes > 0, sizes, 1)
        logs = np.where(sizes > 0, np.log(self.weights) + (self.p - 1) * np.log(lengths), -np.inf)
        z *= np.exp(logs - logs.max()) / lengths
        log_unit = self.log_factor + math.log(self.p) + logs.max()
        return z if self.spacing is None else z / self.spacing, log_unit


@compiled
def _subtract(heads: Indices, tails: Indices, values: Floats, out: Floats) -> None:
    for edge in range(len(out)):
        out[edge] = values[heads[edge]] - values[tails[edge]]


@dataclass(frozen=True, eq=False)
class Program:
    """A sum of terms, to be minimized over the nodes at which `known` is NaN.

    The first `size` nodes are the model's own. The rest anchor its penalties.
    """

    terms: tuple[Term, ...]
    known: Floats
    size: int

    @cached_property
    def free(self) -> Mask:
        """Which nodes are unknown."""
        return np.isnan(self.known)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest fixed value, between which a minimizer lies."""
        fixed = self.known[~self.free]
        return float(fixed.min()), float(fixed.max())

    @property
    def is_grouped(self) -> bool:
        """Whether some norm couples several edges, as on a continuum's grid."""
        return any(term.width > 1 for term in self.terms)

    @property
    def offset(self) -> float:
        """A number that brings the fixed values near 0, and can be subtracted from them exactly (Sterbenz)."""
        low, high = self.bounds
        return low if high - low <= min(abs(low), abs(high)) else 0.0

    def feasible(self, values: Floats) -> Floats:
        """Return `values` with the fixed ones restored, and the others, NaN too, brought within their range."""
        low, high = self.bounds
        return np.where(self.free, np.fmin(np.fmax(values, low), high), self.known)

    @cached_property
    def edges(self) -> tuple[Indices, Indices]:
        """The heads and the tails of all terms, end to end."""
        heads, tails = [term.heads for term in self.terms], [term.tails for term in self.terms]
        return frozen(joined(heads, np.int32)), frozen(joined(tails, np.int32))

    def split(self, on_edges: Floats) -> list[Floats]:
        """Cut an array over `edges` into a (k, G) view for each term."""
        parts, start = [], 0
        for term in self.terms:
            parts.append(on_edges[start : start + len(term.heads)].reshape(term.width, len(term.weights)))
            start += len(term.heads)
        return parts

    def restricted(self, nodes: Mask, values: Floats) -> "tuple[Program, Indices]":
        """Return the program in these nodes alone, with their neighbours fixed at `values`, and who its nodes are."""
        parts = [
            term.subset(
                np.flatnonzero((nodes[term.heads] | nodes[term.tails]).reshape(term.width, -1).any(axis=0))
            )
            for term in self.terms
        ]
        used = np.zeros(len(nodes), bool)
        for part in parts:
            used[part.heads] = used[part.tails] = True
        kept, numbers = np.flatnonzero(used), np.cumsum(used, dtype=np.int32) - 1
        terms = tuple(replace(part, heads=numbers[part.heads], tails=numbers[part.tails]) for part in parts)
        return Program(terms, np.where(nodes[kept], np.nan, values[kept]), len(kept)), kept

    def anchored(self, values: Floats) -> Floats:
        """Append the anchors to a model's values."""
        return np.concatenate([values, self.known[self.size :]])

    def log_objective(self, values: Floats) -> float:
        """Return the logarithm of the objective."""
        return float(np.logaddexp.reduce([term.log_value(values) for term in self.terms], initial=-math.inf))


class Flow(NamedTuple):
    """A dual point: the flow exp(log_unit) · amounts, from head to tail of each of a program's edges.

    At the optimum it is the derivative of the objective in each difference, and balances at free nodes.
    `conductances` say, on any scale, which edges can best take up an imbalance.
    """

    amounts: Floats
    conductances: Floats
    log_unit: float


def norms(z: Floats) -> Floats:
    """Return the Euclidean norm of each column."""
    return np.abs(z[0]) if len(z) == 1 else np.hypot.reduce(z)


def joined(arrays: list[np.ndarray], dtype: type = np.float64) -> np.ndarray:
    """Flatten and concatenate, without copying a lone array."""
    if len(arrays) == 1:
        return arrays[0].ravel()
    return np.concatenate([np.empty(0, dtype), *(array.ravel() for array in arrays)])


def log(value: float) -> float:
    """Return the logarithm, which is −inf at and below 0."""
    return math.log(value) if value > 0 else -math.inf


def exp(value: float) -> float:
    """Return the exponential, which is inf past the floating-point range."""
    return math.inf if value > 709.78 else math.exp(value)
