"""Newton's method as a solver: each iterate aims higher than the last."""

import math
from collections.abc import Iterator

import numpy as np

from cvxplap.program import Flow, Power, Program
from cvxplap.program.assembly import Assembly
from cvxplap.solvers.iterate import Iterate, Request
from cvxplap.solvers.newton.iteration import Aim, Allowance, Minimizer, Stop
from cvxplap.solvers.presolve import log_contrast

_MAX_ITER = 500
_HIGHEST_AIM = 1e-20, 1e-15  # the gap and the accuracy that doubles allow
_PROVABLE_AIM = 1e-12, 1e-9  # a proof adds up the errors of many edges, so it needs more digits than it shows
_ROUNDS = 7
_TIGHTENING = 100, 10  # of the gap and the accuracy, from round to round
# Near p = 1 the dual settles after the values, and less smoothing would only unsettle it again.
_NEAR_ONE, _ROUNDS_NEAR_ONE = 1.2, 4
# Within these a Newton step sees every node, so a small step shows that the values are accurate.
_MILD_DEGREES, _MILD_CONTRAST = (1.1, 20), math.log(1e16)

_ADVICE = {
    Stop.MAX_ITER: "Newton reached max_iter={} before its values had settled. Raise max_iter.",
    Stop.DIVERGED: "The values grew without limit.",
}


def accepts(program: Program, request: Request) -> bool:
    """Newton takes every sum of terms."""
    return program.is_sum


def iterates(program: Program, request: Request) -> Iterator[Iterate]:
    """Yield an iterate that should meet the request, and then ones that aim ever higher."""
    if program.free.any() and all(term.function.is_constraint for term in program.terms):
        yield from _nearest_feasible(program, request)
        return
    shift, max_iter = program.exact_shift(), request.max_iter or _MAX_ITER
    # The proof for grouped norms is too weak at large p to be asked of every solve.
    is_trusted = program.is_grouped or _is_mild(program)
    start = None if request.start is None else request.start - shift
    minimizer = Minimizer(
        program.shifted(shift), start, Allowance(max_iter, len(program.edges[0])), request.observe
    )
    gap, accuracy = request.gap, request.accuracy
    if not is_trusted:
        gap, accuracy = min(gap, _PROVABLE_AIM[0]), min(accuracy, _PROVABLE_AIM[1])
    repeats = _ROUNDS_NEAR_ONE if any(1 < term.function.degree < _NEAR_ONE for term in program.terms) else 1
    for number in range(_ROUNDS * repeats):
        aim = Aim(
            max(gap / _TIGHTENING[0] ** (number // repeats), _HIGHEST_AIM[0]),
            max(accuracy / _TIGHTENING[1] ** (number // repeats), _HIGHEST_AIM[1]),
            confirms=is_trusted,
            peels=number >= repeats and not is_trusted,
        )
        stop = minimizer.run(aim)
        stopped = _ADVICE.get(stop, "").format(max_iter)
        values, flow = minimizer.result(snaps=number > 0 or not is_trusted)
        is_settled = is_trusted and stop is not Stop.OUT_OF_WORK
        yield Iterate(values, flow, "newton", stopped=stopped, is_settled=is_settled, shift=shift)
        if stopped or stop is Stop.NOTHING_TO_SOLVE:
            return


def _nearest_feasible(program: Program, request: Request) -> Iterator[Iterate]:
    """With nothing to minimize, walls have no force to scale by. A pull towards one level supplies it."""
    assembly, nodes = Assembly(program.known, *program.terms), np.flatnonzero(program.free)
    assembly.add_penalty(Power(2), nodes, np.full(len(nodes), program.enclosure.levels[0]), 1.0)
    still = Flow.of(np.zeros(len(program.edges[0])), np.ones(len(program.edges[0])))
    for iterate in iterates(assembly.program(), request._replace(start=None)):
        values = iterate.values[: len(program.known)] + iterate.shift
        yield iterate._replace(values=values, flow=still, is_settled=True, shift=0.0)


def _is_mild(program: Program) -> bool:
    least, greatest = program.degrees
    is_plain = all(term.is_plain and not term.function.is_bounded for term in program.terms)
    return (
        is_plain
        and _MILD_DEGREES[0] <= least
        and greatest <= _MILD_DEGREES[1]
        and log_contrast(program) <= _MILD_CONTRAST
    )
