"""Drawing a sample of points."""

from typing import Any, NamedTuple

import numpy as np

from cvxplap.arrays import Floats, as_count, as_floats
from cvxplap.graphs import Graph
from cvxplap.models.continuum.fields import LevelSet

_LEAST_ACCEPTANCE, _BAD_LUCK = 1e-4, 100  # rejection gives up when it is so many points behind that rate
_PROPOSALS_BY_POINT, _LEAST_PROPOSALS = 4, 2**14
_HEADROOM = 1.25  # of the ceiling over the greatest density seen


class Draw(NamedTuple):
    """One sample: its points, {node: label}, and those of a model's `source`, `lower` and `upper` that it has."""

    points: Floats
    labels: dict[int, float]
    extras: dict[str, Floats]

    def extras_on(self, graph: Graph) -> dict[str, Floats]:
        """Return the extras, with a source that leaves no component of the graph unbounded."""
        if "source" not in self.extras:
            return self.extras
        source, parts = self.extras["source"], graph.components
        if self.labels:
            source = source * np.isin(parts, parts[list(self.labels)])
        else:
            for _ in range(2):  # the second time, the rounding of the mean goes too
                source = source - (np.bincount(parts, source) / np.bincount(parts))[parts]
        return self.extras | {"source": source}


def generator_for(seed: int, n: int, sample: int, *stream: int) -> np.random.Generator:
    """Return the random numbers of one sample, which depend on nothing else."""
    key = n, as_count(sample, "sample", least=0), *stream
    return np.random.default_rng(np.random.SeedSequence(as_count(seed, "seed", least=0), spawn_key=key))


def by_rejection(
    bounds: Floats, density: Any, domain: LevelSet | None, count: int, rng: np.random.Generator
) -> Floats:
    """Draw by rejection, and start again whenever the density passes the ceiling assumed for it."""
    low, high = bounds.T
    if density is None and domain is None:
        return rng.uniform(low, high, (count, len(bounds)))
    kept, ceiling, tried = np.empty((0, len(bounds))), 0.0, 0
    while len(kept) < count:
        proposals = rng.uniform(low, high, (max(_PROPOSALS_BY_POINT * count, _LEAST_PROPOSALS), len(bounds)))
        heights = _heights(density, domain, proposals)
        if heights.max() > ceiling:
            kept, ceiling, tried = kept[:0], _HEADROOM * heights.max(), 0
        kept = np.concatenate([kept, proposals[rng.uniform(0, ceiling, len(heights)) < heights]])
        tried += len(proposals)
        if tried * _LEAST_ACCEPTANCE > len(kept) + _BAD_LUCK:
            raise ValueError(
                "The density is zero or tiny on almost all of the box, or the domain covers almost none of it: "
                "pass a sampler."
            )
    return kept[:count]


def _heights(density: Any, domain: LevelSet | None, points: Floats) -> Floats:
    """Return the density, which is 0 outside the domain and need not be defined there."""
    within = np.ones(len(points), bool) if domain is None else domain.contains(points)
    heights = within.astype(float)
    if density is not None and within.any():
        given = as_floats(density(points[within]), "The density").ravel()
        if len(given) != np.count_nonzero(within) or not ((given >= 0) & (given < np.inf)).all():
            raise ValueError("density must map (m, d) points to m finite values that are not negative.")
        heights[within] = given
    return heights
