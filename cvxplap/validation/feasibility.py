"""The constraint that an answer breaks, in words."""

import math

import numpy as np

from cvxplap.answers import Solution
from cvxplap.arrays import Floats
from cvxplap.models import Model

# Solvers that take labels and bounds as constraints meet them only so well, as a share of the range.
SLACK = 1e-8


def find_breach(exact: Solution, values: Floats, unit: float, tol: float) -> str:
    """Describe a label that was moved, a bound that was broken or a level that was missed, or return ""."""
    model, program = exact.model, exact.model.program
    held = np.where(program.imposed, exact.values, values)
    if np.abs(values - held).max() > SLACK * unit:
        return "moved a label: " + contrast(model, values, held)
    if broken := _broken_wall(model, program.anchored(held), SLACK * unit):
        return broken
    # A mean is no further off than the worst value, so this proves an error beyond tol.
    if np.abs(held - (centred := program.own(held))).max() > max(tol, SLACK) * unit:
        return "missed the weighted mean that sets the level: " + contrast(model, held, centred)
    return ""


def repaired(exact: Solution, values: Floats, unit: float) -> Floats:
    """Return the values with their labels and level put back, and within bounds that they only just miss."""
    program = exact.model.program
    near = program.anchored(np.where(program.imposed, exact.values, values))
    if not any(term.function.is_constraint for term in program.terms):
        return program.own(near)
    # `feasible` also pulls wild values into the enclosure, which would flatter their objective.
    return program.own(program.feasible(near).clip(near - SLACK * unit, near + SLACK * unit))


def _broken_wall(model: Model, values: Floats, slack: float) -> str:
    program = model.program
    for term in program.terms:
        if term.function.is_constraint and (excess := term.differences(values)[0]).max(initial=0) > slack:
            edge = int(excess.argmax())
            head, tail, offset = (part[edge] for part in term.upward())
            if head >= program.size:
                return "broke a lower bound: " + _differs(model, tail, values[tail], values[head] - offset)
            if tail >= program.size:
                return "broke an upper bound: " + _differs(model, head, values[head], values[tail] + offset)
            return (
                f"broke the constraint between {model.listed(np.array([head, tail]))} by {excess[edge]:.3g}"
            )
    return ""


def contrast(model: Model, values: Floats, right: Floats) -> str:
    """Describe the node at which `values` are furthest from `right`."""
    node = int(np.abs(values - right).argmax())
    return _differs(model, node, values[node], right[node])


def _differs(model: Model, node: int, given: float, wanted: float) -> str:
    shared = math.log10(abs(wanted) or abs(given)) - math.log10(abs(given - wanted))
    digits = int(np.clip(shared + 4, 6, 17))  # enough to show the difference
    return f"node {model.name(node)!r} has {given:.{digits}g}, not {wanted:.{digits}g}"
