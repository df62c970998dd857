"""A misread problem would be proved and wrong, so each objective that was read is tried at one point.

The other side is what `objective.value` computes, each atom's own `numeric`. But it leaves the user's variables
alone, does not recurse, takes a norm's exponent as it was written, and continues a power beyond its domain.
"""

import math
from typing import Any

import numpy as np
from cvxpy.atoms.elementwise.power import Power as PowerAtom
from cvxpy.atoms.pnorm import Pnorm

from cvxplap.arrays import Floats
from cvxplap.logs import exp
from cvxplap.models.outer import Outer
from cvxplap.models.reading.layout import Layout
from cvxplap.models.reading.summands import has_domain
from cvxplap.models.reading.tree import bottom_up, dense
from cvxplap.program import Program

_AGREEMENT = 1e-8  # of the size of the terms
_CANCELLED = 1e-11  # of the largest number on the way, which CVXPY's side may have lost by subtraction
_LARGEST = 1e150  # beyond it, and below its inverse, a number's powers may have over- or underflowed
_STEP = (math.sqrt(5) - 1) / 2


def crosscheck(objective: Any, layout: Layout, program: Program, scales: Floats | None, outer: Outer) -> None:
    """Raise RuntimeError if the program's objective is not the user's."""
    point = (
        _STEP * np.arange(1.0, layout.size + 1) ** 2
    ) % 1 - 0.5  # scattered, and cheaper than a generator
    values = _evaluate(objective.args[0], layout, point)
    nodes = np.concatenate([point if scales is None else point / scales, program.known[program.size :]])
    varying = outer.varying(program.objective(nodes))
    ours, theirs = outer.value(varying), dense(values[id(objective.args[0])]).item()
    allowed = _AGREEMENT * (exp(varying.log_size) + abs(outer.constant))
    if abs(ours - theirs) <= allowed or not math.isfinite(ours - theirs):
        return
    largest = max(float(abs(value).max()) for value in map(_numbers, values.values()) if value.size)
    if abs(ours - theirs) > allowed + _CANCELLED * largest and 1 / _LARGEST < abs(theirs) < _LARGEST:
        raise RuntimeError(
            f"cvxplap misread the objective: at a trial point CVXPY gives {theirs:.10g}, and what was read gives "
            f"{ours:.10g}. Please report this, and spell the objective in another way."
        )


def _numbers(value: Any) -> np.ndarray:
    return value.data if hasattr(value, "toarray") else np.asarray(value, float)


def _evaluate(root: Any, layout: Layout, point: Floats) -> dict[int, Any]:
    values: dict[int, Any] = {id(variable): value for variable, value in layout.split(point)}
    for atom in bottom_up([root], values):
        parts = [values[id(argument)] for argument in atom.args]
        if not parts:
            value = atom.value
        elif not all(atom.shape):
            value = np.zeros(atom.shape)
        elif isinstance(atom, Pnorm) and atom.original_p > 1 and not atom.is_constant():
            p = float(atom.original_p)
            value = np.sum(np.abs(dense(parts[0])) ** p, atom.axis, keepdims=atom.keepdims) ** (1 / p)
        elif isinstance(atom, PowerAtom) and has_domain(atom) and not atom.is_constant():
            value = atom.numeric([np.abs(parts[0])])
        else:
            value = atom.numeric(parts)
        values[id(atom)] = value
    return values
