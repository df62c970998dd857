"""The solver: every level set of a minimizer is a minimum cut (Hochbaum; Chambolle and Darbon)."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from cvxplap.arrays import Floats, gather
from cvxplap.program import Flow, Program
from cvxplap.solvers import newton
from cvxplap.solvers.cuts import division
from cvxplap.solvers.cuts.division import FIRST, LAST, Sets
from cvxplap.solvers.cuts.network import Network
from cvxplap.solvers.cuts.push_relabel import Loads
from cvxplap.solvers.iterate import Iterate, Observer, Request
from cvxplap.solvers.presolve import Reduction, log_contrast
from cvxplap.threads import available_cores, parallel_map

_HIGHEST_DEGREE, _WIDEST_CONTRAST = 20, math.log(1e200)  # beyond, the forces leave the floating-point range
# Within this, and with no cost above a square, every flow has digits to spare. Otherwise the values are proved.
_MILD_CONTRAST = math.log(1e6)
_BUDGET = 1e7  # links that a thread reads before it looks up, which takes about a tenth of a second
_SHARED_FROM = 20_000  # nodes, below which threads cost more than they gain


def accepts(program: Program, request: Request) -> bool:
    """It takes a sum in which free nodes are joined by kinks at equal values, whatever ties them to fixed ones."""
    return (
        program.degrees[0] == 1
        and program.degrees[1] <= _HIGHEST_DEGREE
        and program.is_sum
        and not program.is_grouped
        and not all(term.function.is_constraint for term in program.terms)
        and all(term.function.degree == 1 or term.function.stiffness > 0 for term in program.terms)
        and _is_joined_by_kinks(program)
        and log_contrast(program) <= _WIDEST_CONTRAST
    )


def _is_joined_by_kinks(program: Program) -> bool:
    is_joined = False
    for term in program.terms:
        if (inner := gather(program.free, term.heads) & gather(program.free, term.tails)).any():
            if term.function.degree > 1 or (term.offsets is not None and term.offsets[inner].any()):
                return False
            is_joined = True
    return is_joined


def iterates(program: Program, request: Request) -> Iterator[Iterate]:
    """Yield the least minimizer within the range of the data, with the flow that fills its cuts.

    Plain floats carry the flow, so where its proof falls short, Newton's method zooms in on the weak forces.
    """
    shift = program.exact_shift()
    yield Iterate(
        *_solve(program.shifted(shift), request.observe),
        "minimum cuts",
        note="If there are several minimizers, this is the least." * _breaks_ties(program),
        is_settled=program.degrees[1] <= 2 and log_contrast(program) <= _MILD_CONTRAST,
        shift=shift,
    )
    yield from newton.iterates(program, request._replace(start=None))


def _solve(program: Program, observe: Observer | None) -> tuple[Floats, Flow]:
    reduction = Reduction(program, keeps_hanging=True)
    reduced = reduction.program
    values = reduced.feasible(reduced.known)
    if reduced.size and reduced.enclosure.low < reduced.enclosure.high:
        network = Network(reduced)
        values[: reduced.size] = network.scale * _divide(network, observe)
        flow = network.flow()
        del network  # the way back can use its memory
    else:
        flow = Flow.unknown(len(reduced.edges[0]))
    values = reduction.restore(values)
    return values, reduction.restore_flow(flow, values)


def _breaks_ties(program: Program) -> bool:
    """Whether minimizers may tie, and the cuts then find the least: not where a curved cost has a straight part."""
    curved = [term for term in program.terms if term.function.degree > 1]
    is_held = ~program.free
    for term in curved:
        is_held[term.heads] = is_held[term.tails] = True
    return not (is_held.all() or program.centring or any(term.function.is_bounded for term in curved))


def _divide(network: Network, observe: Observer | None) -> Floats:
    """Return each node's value. No set's work depends on another's, so any number of threads gives the same bits."""
    n = network.size
    loads = Loads(np.empty(n), np.empty((n, 2)), np.empty(n, np.int32))
    sets = Sets(np.arange(n, dtype=np.uint32), np.empty(n, np.int8), *np.zeros((2, n)))
    tasks = division.first_task(sets, network.low, network.high)
    while len(tasks):
        tasks = tasks[np.argsort(tasks[:, FIRST] - tasks[:, LAST])]
        count = min(available_cores() if n >= _SHARED_FROM else 1, len(tasks))
        shares = [tasks[first::count] for first in range(count)]
        tasks = np.concatenate(parallel_map(partial(_work, network, loads, sets), shares))
        if observe:
            observe(1.0, math.nan, (tasks[:, LAST] - tasks[:, FIRST]).sum() / n)
    return sets.values


def _work(network: Network, loads: Loads, sets: Sets, tasks: Floats) -> Floats:
    stack = np.empty((int((tasks[:, LAST] - tasks[:, FIRST]).sum()), division.COLUMNS))
    stack[: len(tasks)] = tasks[::-1]
    queue = np.empty(2 * len(stack) + 2, np.uint32)
    return stack[: division.work(network.arcs, network.costs, loads, sets, queue, stack, len(tasks), _BUDGET)]
