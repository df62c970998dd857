"""Flexible conjugate gradients, which allow a preconditioner that is itself an iteration."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats
from cvxplap.compiled import in_place

Operator = Callable[[Floats], Floats]

_CONVERGING, _DIVERGING = 1e-2, 10  # an update's share of the energy, and its growth over the least one


class Progress(NamedTuple):
    """The solution x so far. Its last update, like x itself, is measured by x'Ax and by its largest entry."""

    x: Floats
    energy: float
    size: float
    last_energy: float
    last_size: float


def conjugate_gradients(matrix: Operator, preconditioner: Operator, source: Floats) -> Iterator[Progress]:
    """Yield ever better solutions of matrix(x) = source, in one array. The caller decides when to stop."""
    x, direction, image = np.zeros(len(source)), np.zeros(len(source)), np.zeros(len(source))
    residual = source.copy()
    curvature, energy = np.inf, 0.0
    while curvature > 0:
        hint = preconditioner(residual)
        curvature, gain, change, size = _advance(x, residual, direction, image, hint, matrix(hint), curvature)
        energy += gain
        yield Progress(x, energy, size, gain, change)


def steadied(iterations: Iterator[Progress]) -> Iterator[Progress]:
    """Pass the iterates on until the updates grow again, and then end on the one whose update was least.

    The steps fit the parts that hold the energy. With a poor preconditioner they can diverge on the others.
    """
    best = None
    for now in iterations:
        if best is not None and now.last_size > _DIVERGING * best.last_size:
            yield best
            return
        if now.last_energy <= _CONVERGING * now.energy and (best is None or now.last_size < best.last_size):
            best = now._replace(x=now.x.copy())
        yield now


@in_place
def _advance(
    x: Floats,
    residual: Floats,
    direction: Floats,
    image: Floats,
    hint: Floats,
    hint_image: Floats,
    previous: float,
) -> tuple[float, float, float, float]:
    """Make the hint conjugate to the last direction, and move along it. `image` is A times `direction`."""
    overlap = 0.0
    for node in range(len(x)):
        overlap += hint[node] * image[node]
    overlap /= previous
    curvature = slope = change = size = 0.0
    for node in range(len(x)):
        direction[node] = hint[node] - overlap * direction[node]
        image[node] = hint_image[node] - overlap * image[node]
        curvature += direction[node] * image[node]
        slope += direction[node] * residual[node]
    length = slope / curvature if curvature > 0 else 0.0
    for node in range(len(x)):
        x[node] += length * direction[node]
        residual[node] -= length * image[node]
        change, size = max(change, abs(direction[node])), max(size, abs(x[node]))
    return curvature, length * slope, abs(length) * change, size
