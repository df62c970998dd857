"""Constraints on a maximum, such as |z| ≤ c, as one affine row for each of its options."""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from cvxplap.arrays import Indices
from cvxplap.models.reading.affine import Affine, spans
from cvxplap.models.reading.tree import UnreadableError
from cvxplap.models.reading.walk import Walk


class Maxima(NamedTuple):
    """Entry r is the largest of counts[r] options, from starts[r] on."""

    options: Affine
    starts: Indices
    counts: Indices


class MaximumWalk(Walk[Maxima]):
    """Reads abs, norm_inf, max, min, maximum and minimum."""

    def curved(self, atom: Any, parts: list[Any]) -> Affine:
        owners: Indices
        if isinstance(atom, cp.maximum | cp.minimum):
            options, owners = self.broadcast(atom, parts), np.arange(atom.size)
        elif isinstance(atom, cp.abs):
            options, owners = [parts[0], -parts[0]], np.arange(atom.size)
        elif isinstance(atom, cp.norm_inf) or (isinstance(atom, cp.norm1) and len(parts[0]) == atom.size):
            options, owners = [parts[0], -parts[0]], self.targets(atom)
        elif isinstance(atom, cp.max | cp.min):
            options, owners = parts, self.targets(atom)
        else:
            raise UnreadableError(atom)
        owners = np.tile(owners, len(options))
        ordered, counts = Affine.stacked(options).take(np.argsort(owners, kind="stable")), np.bincount(owners)
        is_least = isinstance(atom, cp.min | cp.minimum)
        nodes = self.new_nodes(
            Maxima(-ordered if is_least else ordered, counts.cumsum() - counts, counts), atom.size
        )
        return -nodes if is_least else nodes

    def unfolded(self, entries: Affine) -> tuple[Affine, Indices]:
        """Return affine rows and their owners, such that each entry is the largest of the rows that it owns."""
        owners = np.arange(len(entries))
        while not self.is_affine(entries):
            entries = entries.tidy()
            is_new = entries.nodes >= self.layout.size
            holders, slopes = entries.rows[is_new], entries.slopes[is_new]
            if (slopes < 0).any() or (holders[1:] == holders[:-1]).any():
                raise UnreadableError("a sum of maxima")
            rest = Affine(
                entries.rows[~is_new], entries.nodes[~is_new], entries.slopes[~is_new], entries.constant, True
            )
            origins = [np.setdiff1d(np.arange(len(entries)), holders, assume_unique=True)]
            parts = [rest.take(origins[0])]
            for block, items, places in self.by_block(entries.nodes[is_new]):
                counts = block.counts[places]
                options = block.options.take(spans(block.starts[places], counts))
                origins.append(holders[items].repeat(counts))
                parts.append(rest.take(origins[-1]) + options.times(slopes[items].repeat(counts)))
            entries, owners = Affine.stacked(parts), owners[np.concatenate(origins)]
        return entries, owners
