"""The plane that curved constraints imply, from a conic solver's duals."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.constraints import SOC, Inequality, NonPos

from cvxplap.arrays import Floats

# CVXPY's values and gradients of atoms are taken to be this accurate, relative to the sizes of what they add up.
ATOM_ERROR = 1e-13


class Plane(NamedTuple):
    """slopes · (f − x) + height ≤ 0 for all feasible f, but for ATOM_ERROR times the slopes and `size`."""

    slopes: Floats
    height: float
    size: float


def tangent_plane(
    constraints: Sequence[Any], duals: Sequence[Any], variable: cp.Variable, x: Floats
) -> Plane | None:
    """Weigh constraints on `variable` by their duals, and take the tangent at x of the sum, which is convex.

    A kind of cone whose dual is not checked here is left out, which only weakens the plane.
    """
    pairs = []
    for constraint, dual in zip(constraints, duals, strict=True):
        if isinstance(constraint, Inequality | NonPos):
            pairs.append((np.maximum(dual, 0), constraint.expr))
        elif isinstance(constraint, SOC):
            (heights, spokes), (tops, vectors) = dual, constraint.args
            spokes = np.reshape(spokes, vectors.shape)
            needed = np.linalg.norm(spokes, axis=constraint.axis if vectors.ndim > 1 else None) * (
                1 + ATOM_ERROR
            )
            pairs += [(-np.maximum(np.ravel(heights), needed), tops), (-spokes, vectors)]
    variable.save_value(x)
    slopes, height, size = np.zeros(len(x)), 0.0, 0.0
    for weights, side in pairs:
        weights = np.reshape(weights, side.shape)
        if (gradient := side.grad.get(variable, 0)) is None:
            return None
        used = weights != 0
        slopes += gradient @ weights.ravel(order="F") if np.ndim(gradient) == 2 else gradient * weights.sum()
        height += float(np.sum(weights[used] * np.asarray(side.value)[used]))
        size += sum(
            float(np.sum(np.abs(weights * part.value)[used]))
            for part in (
                side.args if side.args and all(part.shape == side.shape for part in side.args) else [side]
            )
        )
    return Plane(slopes, height, size) if pairs and np.isfinite([*slopes, height, size]).all() else None
