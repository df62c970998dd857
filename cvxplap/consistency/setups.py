"""Random point clouds with labels at fixed places: the paper's two, and the user's own."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cvxplap.arrays import Floats, as_count, as_floats, as_points, frozen, tolerates_underflow
from cvxplap.graphs import Graph, as_kernel
from cvxplap.graphs.kernels import KernelLike
from cvxplap.models import Constrained, GraphModel
from cvxplap.models.names import GRAPH_MODELS

ModelLike = str | type[GraphModel]
_LEAST_ACCEPTANCE = 1e-4


class Setup:
    """A way to draw points in a box, with labels at fixed places.

    Parameters
    ----------
    labels : {point: value}
        The labeled points, which are the first nodes of every sample, in this order.
    bounds : [(low, high), ...], optional
        The box. By default, the unit cube.
    density : function, optional
        Maps (m, d) points to m values, and need not be normalized. By default, uniform.
    sampler : function, optional
        `sampler(m, rng)` returns m points, drawn with the NumPy generator `rng` alone. By default points are
        drawn from `density`, by rejection.
    truth : function, optional
        The limit from which a sweep measures errors. By default, the continuum minimizer.
    kernel : "indicator", "gaussian", function or Kernel
    """

    def __init__(
        self,
        labels: Mapping[Any, float],
        bounds: Sequence[tuple[float, float]] | None = None,
        *,
        density: Callable[[Floats], ArrayLike] | None = None,
        sampler: Callable[[int, np.random.Generator], ArrayLike] | None = None,
        truth: Callable[[Floats], ArrayLike] | None = None,
        kernel: KernelLike = "indicator",
    ) -> None:
        if not isinstance(labels, Mapping) or not labels:
            raise ValueError(f"labels must be a dict from points to values, and not empty, not {labels!r}.")
        self.places = as_points([np.atleast_1d(place) for place in labels], "The labeled points")
        self.values = frozen(as_floats(list(labels.values()), "The labels"))
        if self.values.ndim != 1 or not np.isfinite(self.values).all():
            raise ValueError(f"Each label must be one finite number, but they are {list(labels.values())}.")
        self.d = self.places.shape[1]
        self.bounds = _as_box([(0, 1)] * self.d if bounds is None else bounds, self.places)
        for name, function in (("density", density), ("sampler", sampler), ("truth", truth)):
            if function is not None and not callable(function):
                raise TypeError(f"{name} must be a function, not {function!r}.")
        self.density, self.sampler, self.truth, self.kernel = density, sampler, truth, as_kernel(kernel)

    @property
    def labels(self) -> dict[tuple[float, ...], float]:
        """{point: value}, as `Continuum` takes them."""
        return dict(zip(map(tuple, self.places.tolist()), self.values.tolist(), strict=True))

    @tolerates_underflow
    def points(self, n: int, seed: int = 0, sample: int = 0) -> Floats:
        """Return n points, the labeled ones first: those of that `sample` in a sweep with that seed."""
        count = as_count(n, "n", least=len(self.places) + 1) - len(self.places)
        key = np.random.SeedSequence(
            as_count(seed, "seed", least=0), spawn_key=(n, as_count(sample, "sample", least=0))
        )
        drawn = as_points((self.sampler or self._draw)(count, np.random.default_rng(key)), "The sample")
        if drawn.shape != (count, self.d):
            raise ValueError(f"sampler({count}, rng) must have shape {count, self.d}, not {drawn.shape}.")
        return frozen(np.concatenate([self.places, drawn]))

    def model(
        self,
        n: int,
        epsilon: float | None = None,
        p: float = 2,
        model: ModelLike = "constrained",
        *,
        seed: int = 0,
        sample: int = 0,
        **options: Any,
    ) -> GraphModel:
        """Return a model on one sample of n points. `options` go to the model: q, lam, radius, unreached."""
        graph = Graph.from_points(self.points(n, seed, sample), epsilon, self.kernel)
        return model_class(model)(graph, dict(enumerate(self.values)), p, **options)

    def _draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw by rejection, and start again whenever the density passes the ceiling assumed for it."""
        low, high = self.bounds.T
        if self.density is None:
            return rng.uniform(low, high, (count, self.d))
        kept, ceiling, tried = np.empty((0, self.d)), 0.0, 0
        while len(kept) < count:
            proposals = rng.uniform(low, high, (max(4 * count, 2**14), self.d))
            heights = as_floats(self.density(proposals), "The density").ravel()
            if len(heights) != len(proposals) or not ((heights >= 0) & (heights < np.inf)).all():
                raise ValueError("density must map (m, d) points to m finite values that are not negative.")
            if heights.max() > ceiling:
                kept, ceiling, tried = kept[:0], 1.25 * heights.max(), 0
            kept = np.concatenate([kept, proposals[rng.uniform(0, ceiling, len(heights)) < heights]])
            tried += len(proposals)
            if tried * _LEAST_ACCEPTANCE > len(kept) + 100:
                raise ValueError("The density is zero or tiny on almost all of the box: pass a sampler.")
        return kept[:count]

    def __repr__(self) -> str:
        own = [name for name in ("density", "sampler", "truth") if getattr(self, name) is not None]
        return (
            f"Setup({self.labels}, bounds={self.bounds.tolist()}{''.join(f', {name}=...' for name in own)})"
        )


def _as_box(bounds: Sequence[tuple[float, float]], places: Floats) -> Floats:
    box = np.atleast_2d(as_floats(bounds, "bounds"))
    if box.shape != (places.shape[1], 2) or not (np.isfinite(box).all() and (box[:, 0] < box[:, 1]).all()):
        raise ValueError(f"bounds must be {places.shape[1]} finite pairs with low < high, not {bounds!r}.")
    if (outside := places[((places < box[:, 0]) | (places > box[:, 1])).any(axis=1)]).size:
        raise ValueError(f"The labeled point {outside[0].tolist()} is outside the bounds {box.tolist()}.")
    return frozen(box)


def model_class(model: ModelLike) -> type[GraphModel]:
    """Return the graph model with that name, or the class itself."""
    if isinstance(model, type) and issubclass(model, GraphModel):
        return model
    if not isinstance(model, str) or model.lower() not in GRAPH_MODELS:
        raise ValueError(f"model must be one of {list(GRAPH_MODELS)}, or such a class, not {model!r}.")
    return GRAPH_MODELS[model.lower()]


PAPER_1D = Setup({0.0: 0.0, 1.0: 1.0})
PAPER_2D = Setup({(0.2, 0.5): 0.0, (0.8, 0.5): 1.0})


def paper_1d(
    n: int = 1280, epsilon: float | None = None, p: float = 2, model: ModelLike = Constrained, **options: Any
) -> GraphModel:
    """Return a model on n uniform points of [0, 1], with node 0 at 0 labeled 0 and node 1 at 1 labeled 1.

    The continuum minimizer is f(x) = x. `options` go to `Setup.model`: seed, radius and so on.
    """
    return PAPER_1D.model(n, epsilon, p, model, **options)


def paper_2d(
    n: int = 1280, epsilon: float | None = None, p: float = 4, model: ModelLike = Constrained, **options: Any
) -> GraphModel:
    """Return a model on n uniform points of the unit square, labeled 0 at (0.2, 0.5) and 1 at (0.8, 0.5).

    The labeled points are nodes 0 and 1. `options` go to `Setup.model`: seed, radius and so on.
    """
    return PAPER_2D.model(n, epsilon, p, model, **options)
