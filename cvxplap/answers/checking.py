"""What can be proved about one iterate."""

import math
from typing import NamedTuple

import numpy as np

from cvxplap.arrays import Floats
from cvxplap.certificates import Distance, Gap, balance, prove_distance, prove_gap
from cvxplap.certificates.extension import prove_extension_error
from cvxplap.certificates.gap import DEPTH
from cvxplap.certificates.residuals import bound_from_gap
from cvxplap.program import Program
from cvxplap.solvers.iterate import Iterate


class Checked(NamedTuple):
    """An iterate, its feasible values for all the program's nodes, and what holds for those.

    `distance` is None if no proof of the values was tried.
    """

    iterate: Iterate
    values: Floats
    gap: Gap
    distance: Distance | None


def check(program: Program, iterate: Iterate, *, pointwise: bool) -> Checked:
    """Make an iterate feasible, and prove its gap. With `pointwise`, bound its distance from a minimizer too."""
    centred, flow, gap, distance = program.shifted(iterate.shift), None, iterate.gap, None
    near_zero = iterate.values if gap else centred.feasible(iterate.values)
    values = program.feasible(near_zero + iterate.shift) if iterate.shift else near_zero
    if gap is None:
        flow = iterate.flow and balance(program, iterate.flow, math.inf if pointwise else DEPTH)
        gap = prove_gap(program, values, flow)
        if _has_walls(program) and program.violation(values) > program.slack(values):
            gap = gap._replace(relative=math.inf)
    if pointwise and program.extension is not None:
        distance = Distance(prove_extension_error(program, values), is_unique=True)
    elif pointwise:
        distance = prove_distance(centred, near_zero, flow)
        if iterate.shift and (values - iterate.shift != near_zero).any():
            last_digit = math.ulp(np.abs(values[program.free]).max())
            distance = distance._replace(bound=math.nextafter(distance.bound + last_digit, math.inf))
        is_weak = distance.bound == math.inf and program.is_grouped and not program.violation(values)
        if is_weak and (bound := bound_from_gap(program, gap)) < math.inf:
            distance = Distance(bound, is_unique=True)
        if program.centring is not None:
            distance = distance._replace(bound=program.centring.widen(distance.bound, values))
    return Checked(iterate, values, gap, distance)


def _has_walls(program: Program) -> bool:
    return any(term.function.is_constraint for term in program.terms)
