"""The catalogue's problems beyond the paper's, which it gives only on request."""

from collections.abc import Callable, Iterator

import numpy as np

from cvxplap.arrays import Floats
from cvxplap.models import Constrained, Model, Penalized
from cvxplap.validation.ingredients import ball, cloud, grid, heights, neighbors, path
from cvxplap.validation.isotonic import Isotonic

Problems = Iterator[tuple[str, Model]]

_SIDE = 12  # of each grid
_LENGTH = 60  # of each path and chain
_NOISE = 0.2  # the standard deviation, beside signals whose range is about 1


def _square() -> tuple[Floats, Floats, dict[int, float]]:
    """Return the grid's coordinates in [0, 1], and the label 0 on its border."""
    x, y = np.indices((_SIDE, _SIDE)).reshape(2, -1) / (_SIDE - 1)
    return x, y, dict.fromkeys(np.flatnonzero(x * (1 - x) * y * (1 - y) == 0).tolist(), 0.0)


def _noisy(signal: np.ndarray, seed: int) -> Floats:
    return signal + np.random.default_rng(seed).normal(0, _NOISE, len(signal))


def _two_classes(points: Floats, count: int) -> dict[int, float]:
    """Return Poisson learning's source: at the first nodes, the indicator of a class less its mean."""
    is_left = points[:count, 0] < 0.5
    return dict(enumerate((is_left - is_left.mean()).tolist()))


def _poisson() -> Problems:
    p: float
    line, (_, _, border) = path(np.ones(_LENGTH - 1)), _square()
    for p in (2, 3):
        yield "path", Constrained(line, {0: 0, _LENGTH - 1: 1}, p, source=0.002)
    for p in (1.5, 4):
        yield "torsion", Constrained(grid(_SIDE), border, p, source=0.1)
    mixed = np.random.default_rng(11).normal(0, 0.1, 150)
    yield "mixed-signs", Constrained(neighbors(150, 3, 11), heights(5, 11), 2.5, source=mixed)
    yield "dipole", Constrained(grid(_SIDE), {}, 2, source={0: 1, _SIDE**2 - 1: -1})
    for p in (2, 3):
        yield "learning-2d", Constrained(ball(200, 2, 12), {}, p, source=_two_classes(cloud(200, 2, 12), 8))
    source = _two_classes(cloud(300, 10, 13), 10)
    for p in (1.5, 2):
        yield "learning-10d", Constrained(neighbors(300, 10, 13), {}, p, source=source)


def _obstacle() -> Problems:
    p: float
    t, line = np.linspace(0, 1, _LENGTH), path(np.ones(_LENGTH - 1))
    for p in (2, 4):
        yield "string", Constrained(line, {0: 0, _LENGTH - 1: 0}, p, lower=0.5 - 4 * (t - 0.4) ** 2)
    x, y, border = _square()
    dome = 0.5 - 4 * ((x - 0.4) ** 2 + (y - 0.5) ** 2)
    for p in (1.5, 2, 3):
        yield "membrane", Constrained(grid(_SIDE), border, p, lower=dome)
    yield "ceiling", Constrained(grid(_SIDE), border, 2, source=0.3, upper=1)
    wave = np.sin(6 * cloud(150, 2, 14)[:, 0])
    for p in (2, 6):
        corridor = {"lower": wave - 0.3, "upper": wave + 0.3}
        yield "corridor", Constrained(neighbors(150, 2, 14), {0: wave[0], 1: wave[1]}, p, **corridor)


def _denoising() -> Problems:
    p: float
    steps, line = _noisy(np.repeat([0.0, 1.0, 0.3, 0.8], _LENGTH // 4), 15), path(np.ones(_LENGTH - 1))
    for p in (1, 2):
        yield "steps", Penalized(line, steps, p, q=2, lam=1.0)
    x, y, _ = _square()
    disc = _noisy(1.0 * (np.hypot(x - 0.5, y - 0.5) < 0.3), 16)
    for p in (1, 1.5):
        yield "image", Penalized(grid(_SIDE), disc, p, q=2, lam=3.0)
    yield "clipped-image", Penalized(grid(_SIDE), disc, 2, q=2, lam=10.0, lower=0, upper=1)
    graph, halves = neighbors(150, 2, 17), _noisy(1.0 * (cloud(150, 2, 17)[:, 0] < 0.5), 17)
    trust = np.random.default_rng(18).uniform(0.5, 5, graph.n)
    for p in (1, 3):
        yield "uneven-trust", Penalized(graph, halves, p, q=2, lam=trust)


def _isotonic() -> Problems:
    t = np.linspace(0, 1, _LENGTH)
    for p in (1.5, 2, 4):
        yield "chain", Isotonic(_noisy(t, 19), p)
    yield "weighted", Isotonic(_noisy(t**2, 20), lam=10 ** np.random.default_rng(21).uniform(-2, 2, _LENGTH))
    yield "falling", Isotonic(_noisy(np.cos(5 * t), 22))
    yield "long", Isotonic(_noisy(np.sqrt(np.linspace(0, 1, 500)), 23))
    x, y, _ = _square()
    yield "grid", Isotonic(_noisy(x * y, 24), order=np.sort(grid(_SIDE).edges))
    yield "tree", Isotonic(_noisy(t, 25), 3, order=[((child - 1) // 2, child) for child in range(1, _LENGTH)])


FAMILIES: dict[str, Callable[[], Problems]] = {
    "poisson": _poisson,
    "obstacle": _obstacle,
    "denoising": _denoising,
    "isotonic": _isotonic,
}
