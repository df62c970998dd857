"""Flexible conjugate gradients, which allow a preconditioner that is itself an iteration."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats
from cvxplap.compiled import in_place

Operator = Callable[[Floats], Floats]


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
