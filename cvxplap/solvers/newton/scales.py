"""First guesses at the sizes in a minimizer."""

import math

import numpy as np

from cvxplap.logs import exp
from cvxplap.program import Program, Term

_LARGEST = 1e300


def is_driven(program: Program) -> bool:
    """Whether sources dictate some of the flows."""
    return any(term.function.is_linear for term in program.terms)


def guess_scales(program: Program) -> tuple[float, list[float]]:
    """Return a power of two near the range of the values, and the logarithm of each term's largest difference.

    A term is stretched by the largest force of the others, as far as the data allow, or further by a source.
    """
    low, high = program.enclosure.levels
    data = max(high - low, program.enclosure.drive)
    if len(program.terms) > 1:
        sources = [_log_force(term, 0.0) for term in program.terms if term.function.is_linear]
        driven = [
            _log_stretch(term, max(sources) - _log_sharing(term, program.size))
            for term in program.terms
            if sources and term.function.degree > 1
        ]
        data = max(data, min(exp(min(driven, default=-math.inf)), _LARGEST))
    log_span = math.log(data := data or abs(high) or 1.0)
    log_lengths = [log_span] * len(program.terms)
    for place, term in enumerate(program.terms if len(program.terms) > 1 else ()):
        force = max(_log_force(other, log_span) for other in program.terms if other is not term)
        if term.function.degree > 2 and force > -math.inf:
            log_lengths[place] = min(_log_stretch(term, force), log_span)
    return math.ldexp(1.0, math.frexp(data)[1]), log_lengths


def _log_force(term: Term, log_length: float) -> float:
    return term.log_factor + math.log(term.weights.max()) + term.function.log_slope(np.array([log_length]))[0]


def _log_stretch(term: Term, log_force: float) -> float:
    log_load = min(
        log_force - term.log_factor - math.log(term.weights.max()), math.log(term.function.slopes[1])
    )
    return term.function.log_inverse(np.array([log_load]), 1)[0]


def _log_sharing(term: Term, size: int) -> float:
    """A node's edges share its source. Near p = 1, forgetting that would overstate the range by many decades."""
    return max(math.log(2 * (term.weights / term.weights.max()).sum() / size), 0.0) * (
        term.function.degree < 2
    )
