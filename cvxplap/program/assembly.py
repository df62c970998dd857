"""Putting a program together from terms on edges and terms on single nodes."""

from dataclasses import replace
from typing import Any

import numpy as np

from cvxplap.arrays import Floats, Indices, frozen
from cvxplap.program.functions import Function, Linear, Wall
from cvxplap.program.program import Program
from cvxplap.program.term import Term


class Assembly:
    """The terms of a program so far. `known` holds the model's own fixed values, with NaN at free nodes."""

    def __init__(self, known: Floats, *terms: Term) -> None:
        self.terms, self._known, self._count = list(terms), [known], len(known)

    def anchor(self, values: Floats) -> Indices:
        """Add a fixed node at each of these values."""
        self._known.append(values)
        self._count += len(values)
        return np.arange(self._count - len(values), self._count, dtype=np.int32)

    def add_penalty(self, function: Function, nodes: Indices, targets: Floats, weights: Any) -> None:
        """Add Σ weights φ(f[nodes] − targets)."""
        if len(nodes):
            self.terms.append(
                Term(function, nodes.astype(np.int32), self.anchor(targets), np.full(len(nodes), weights))
            )

    def adopt(self, program: Program) -> None:
        """Add the terms of another program, whose own nodes are the first of these, with its anchors."""
        shift = self._count - program.size
        self.anchor(program.known[program.size :])
        for term in program.terms:
            heads, tails = (
                np.where(ends < program.size, ends, ends + shift) for ends in (term.heads, term.tails)
            )
            self.terms.append(replace(term, heads=heads, tails=tails))

    def add_source(self, source: Floats, nodes: Indices | None = None, log_factor: float = 0.0) -> None:
        """Add −exp(log_factor) Σ source · f[nodes], by default over all own nodes."""
        if (places := np.flatnonzero(source)).size:
            nodes = (places if nodes is None else nodes[places]).astype(np.int32)
            (ground,), is_sink = self.anchor(np.zeros(1)), source[places] < 0
            ends = np.where(is_sink, nodes, ground), np.where(is_sink, ground, nodes)
            self.terms.append(Term(Linear(), *ends, np.abs(source[places]), log_factor))

    def add_bounds(self, lower: Floats, upper: Floats) -> None:
        """Add lower ≤ f ≤ upper, where they are finite."""
        above, below = (np.flatnonzero(np.isfinite(bound)).astype(np.int32) for bound in (lower, upper))
        if count := len(above) + len(below):
            heads, tails = np.r_[self.anchor(lower[above]), below], np.r_[above, self.anchor(upper[below])]
            self.terms.append(Term(Wall(), heads, tails, np.ones(count)))

    def program(self, **options: Any) -> Program:
        """Return the program. `options` are its further fields."""
        return Program(tuple(self.terms), frozen(np.concatenate(self._known)), len(self._known[0]), **options)
