"""Affine rows as edges: a (f_i − f_j) + c has an offset, and a f_i + c runs to an anchor."""

from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.models.reading.affine import Affine
from cvxplap.program.assembly import Assembly

PLAIN = 2e-13
"""Two slopes that agree to this share are equal: so much rounding gathers along a cycle of rescaled nodes."""


class Edges(NamedTuple):
    """Each row is sizes · (f[heads] − f[tails] − offsets), with positive sizes. An end of −1 stands for 0."""

    heads: Indices
    tails: Indices
    offsets: Floats
    sizes: Floats

    def take(self, rows: Indices | Mask) -> "Edges":
        """Return only these rows."""
        return Edges(self.heads[rows], self.tails[rows], self.offsets[rows], self.sizes[rows])

    def anchored(self, assembly: Assembly) -> tuple[Indices, Indices, Floats | None]:
        """Return the heads, tails and offsets of a term, with an anchor at each missing end."""
        heads, tails, offsets = self.heads.astype(np.int32), self.tails.astype(np.int32), self.offsets.copy()
        for ends, sign in ((tails, 1), (heads, -1)):
            if (missing := np.flatnonzero(ends < 0)).size:
                ends[missing] = assembly.anchor(sign * offsets[missing] + 0.0)
                offsets[missing] = 0
        return heads, tails, offsets if offsets.any() else None


def as_edges(z: Affine) -> tuple[Edges, Mask]:
    """Return tidy rows as edges, and which of them truly are. The others' edges mean nothing."""
    if len(z.nodes) == 2 * len(z) and (z.counts == 2).all():
        first, second, slopes, others = z.nodes[::2], z.nodes[1::2], z.slopes[::2], z.slopes[1::2]
    else:
        # One more item serves every row that lacks its own.
        nodes, padded = np.append(z.nodes, -1), np.append(z.slopes, 1.0)
        one, two = np.where(z.counts > 0, z.starts, -1), np.where(z.counts > 1, z.starts + 1, -1)
        first, second, slopes, others = nodes[one], nodes[two], padded[one], padded[two]
    sizes, is_forward = np.abs(slopes), slopes > 0
    is_edge = (z.counts < 2) | ((z.counts == 2) & (np.abs(slopes + others) <= PLAIN * sizes))
    heads, tails = np.where(is_forward, first, second), np.where(is_forward, second, first)
    return Edges(heads, tails, 0.0 - z.constant / sizes, sizes), is_edge
