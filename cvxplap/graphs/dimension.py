"""The dimension of the surface on which points lie."""

import numpy as np

from cvxplap.arrays import Floats
from cvxplap.graphs.connectivity import distinct
from cvxplap.graphs.neighbors import nearest_neighbors
from cvxplap.graphs.torus import Period, shortest, wrapped

_PATCHES = 100
_PATCH_SIZES = (12, 24, 48, 96)  # the smallest that will do, since curvature thickens a large patch
_POINTS_PER_AXIS = 4  # with so many, chance leaves the thinnest axis a ninth of the widest one's variance
_THIN = 0.05


def estimate_dimension(points: Floats, period: Period = None) -> int | None:
    """Return how many principal axes a typical patch of neighbours has, or None if the points are too few."""
    points = distinct(wrapped(points, period))
    centres = points[:: len(points) // _PATCHES + 1]
    for size in _PATCH_SIZES:
        if size > len(points):
            break
        neighbors = nearest_neighbors(points, size, centres, period)[1]
        patches = shortest(points[neighbors] - centres[:, None], period)
        widths = np.linalg.svd(patches - patches.mean(axis=1, keepdims=True), compute_uv=False)
        axes = int(np.count_nonzero(np.median(widths / widths[:, :1], axis=0) ** 2 > _THIN))
        if axes * _POINTS_PER_AXIS <= size:
            return axes
    return None
