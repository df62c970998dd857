"""The graph models at p = inf: solve, find the walks that prove the objective, and have them checked."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, frozen
from cvxplap.certificates import lipschitz as proofs
from cvxplap.certificates.lipschitz import Walks
from cvxplap.certificates.multipliers import relative_gap
from cvxplap.certificates.rounding import ROUNDING
from cvxplap.graphs import Graph
from cvxplap.models import GraphModel, Model, Penalized
from cvxplap.program import Flow
from cvxplap.program.program import exp, log
from cvxplap.solvers.label_fit import fit_labels
from cvxplap.solvers.lipschitz import extend
from cvxplap.solving.solution import ConvergenceError, Solution


def solve_lipschitz(model: Model, solver: str, tol: float, *, pointwise: bool = False) -> Solution:
    """Return the limit of the minimizers as p grows. With `pointwise`, prove an error bound too.

    Every `solver` gets the same method: the linear program has many minimizers, and misses this one.
    """
    assert isinstance(model, GraphModel)
    links, known = _links(model.graph), model.program.known[: model.graph.n]
    if isinstance(model, Penalized):
        solution, blur = _solve_penalized(model, links, tol)
        free = np.isnan(known) & np.isnan(model.labels.spread(len(known)))
    else:
        solution, blur = _solve_constrained(model, links)
        free = np.isnan(known)
    values = solution.values
    residual = proofs.midrange_residual(links, values, free)
    note = f"Each free value is within {residual:.1e} of the midrange of its neighbours."
    if tol < solution.gap <= tol + blur:
        note += " The gap exceeds tol only by the rounding of the values."
    solution = replace(solution, solver="steepest paths", note=note)
    if not (solution.gap <= tol + blur and residual <= 1e-12 * np.ptp(values) + _noise(values)):
        raise ConvergenceError(f"The gap is {solution.gap:.1e}, and tol is {tol:g}. {note}", solution)
    if not pointwise:
        return solution
    if isinstance(model, Penalized) and (values[model.labels.nodes] != model.labels.values).any():
        return replace(solution, note=f"No error bound is proved at p = inf once labels give way. {note}")
    if (bound := proofs.prove_extension_error(links, values, free)) == math.inf:
        return replace(solution, note=f"No error bound: the search for a barrier took too long. {note}")
    return replace(solution, error_bound=bound)


def _links(graph: Graph) -> sp.csr_array:
    upper = sp.csr_array((np.ones(len(graph.heads), bool), (graph.heads, graph.tails)), shape=(graph.n,) * 2)
    return upper + upper.T


def _noise(values: Floats) -> float:
    """Return a few units in the last place of the largest value."""
    return ROUNDING / 4 * float(np.abs(values).max())


def _solve_constrained(model: GraphModel, links: sp.csr_array) -> tuple[Solution, float]:
    """Return the solution, and how much of its gap the rounding of the values can explain."""
    graph, program = model.graph, model.program
    values = frozen(extend(links, program.known))
    z = values[graph.heads] - values[graph.tails]
    if not z.any():
        return Solution(model, values, 0.0, 0.0, 0.0, dual=Flow(z, np.ones(len(z)), 0.0)), 0.0
    edge = np.abs(z).argmax()
    high, low = sorted((int(graph.heads[edge]), int(graph.tails[edge])), key=lambda node: -values[node])
    walk = proofs.steepest_walk(links, values, program.free, (high, low))
    step, least, length = float(abs(z[edge])), proofs.least_step(program.known, walk), graph.epsilon or 1.0
    amounts = _along_edges(graph, Walks([walk], np.ones(1)))
    dual = Flow(amounts, np.abs(amounts), -math.log(len(walk) - 1) - math.log(length))
    gap = 1 - least / step + ROUNDING
    return Solution(model, values, step / length, least / length, gap, dual=dual), _noise(values) / step


def _solve_penalized(model: Penalized, links: sp.csr_array, tol: float) -> tuple[Solution, float]:
    graph, labels, q = model.graph, model.labels.spread(model.graph.n), model.q
    limit, known, best = graph.epsilon or 1.0, model.program.known[: graph.n], None
    for fitted, walks in fit_labels(links, labels, limit, q):
        values = frozen(extend(links, np.where(np.isnan(labels), known, fitted)))
        log_objective = model.log_objective(values)
        log_least = math.log(model.lam) + q * log(proofs.least_misfit(labels, walks, limit, q))
        log_least -= ROUNDING * (abs(log_least) + abs(math.log(model.lam)) + q)
        feasible = model.violation(values) <= 1e-12 * limit + _noise(values)
        gap = relative_gap(log_least, log_objective, model.program) if feasible else math.inf
        if best is None or gap < best.gap:
            dual = _penalized_flow(model, walks, values)
            best = Solution(model, values, exp(log_objective), exp(log_least), gap, dual=dual)
        if gap <= tol:
            break
    if best is None:
        raise RuntimeError("Clarabel broke down in every encoding while it fitted the labels.")
    misfit = np.abs(best.values[model.labels.nodes] - model.labels.values).max()
    return best, 4 * q * _noise(model.labels.values) / misfit if misfit else 0.0


def _penalized_flow(model: Penalized, walks: Walks, values: Floats) -> Flow:
    """Scale the walks' flow so that the largest force is the penalty's slope at the largest misfit."""
    graph, nodes = model.graph, model.labels.nodes
    amounts = _along_edges(graph, walks)
    inflow = np.bincount(graph.tails, amounts, graph.n) - np.bincount(graph.heads, amounts, graph.n)
    amounts, log_unit = np.r_[amounts, inflow[nodes]], 0.0
    if amounts.any() and (misfit := np.abs(values[nodes] - model.labels.values).max()):
        log_unit = math.log(model.lam * model.q / np.abs(inflow).max()) + (model.q - 1) * math.log(misfit)
    return Flow(amounts, np.abs(amounts), log_unit)


def _along_edges(graph: Graph, walks: Walks) -> Floats:
    """Return the walks' net flow from head to tail of each edge."""
    if not walks.nodes:
        return np.zeros(len(graph.heads))
    steps = np.array([step for walk in walks.nodes for step in pairwise(walk)])
    flows = sp.csr_array((np.repeat(walks.amounts, walks.ends()[2]), steps.T), shape=(graph.n,) * 2)
    return np.asarray((flows - flows.T)[graph.heads, graph.tails])
