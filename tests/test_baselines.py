"""The classical solvers, against multiprecision minimizers."""

import math
from functools import cache

import numpy as np
import pytest
from multiprecision import minimize

import cvxplap as cl
from cvxplap.baselines import coordinate_descent, irls, primal_dual

METHODS = [coordinate_descent, irls, primal_dual]
GRAPH = cl.Graph.from_points(np.random.default_rng(3).random((14, 2)), 0.5, "gaussian")
LABELS = {0: -200.0, 1: 300.0, 2: 50.0}
MODELS = [
    *(cl.Constrained(GRAPH, LABELS, p) for p in (1.5, 2, math.pi, 6)),
    cl.Penalized(GRAPH, LABELS, 3, q=2, lam=50),
    cl.Penalized(GRAPH, LABELS, 1.7, q=3, lam=1e-4),
    cl.Improved(GRAPH, LABELS, 4, radius=0.2),
]
truth = cache(minimize)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", MODELS, ids=lambda model: f"{type(model).__name__}-{model.p:.2g}")
def test_each_method_finds_the_minimizer(method, model):
    values = method(model)
    assert truth(model).distance(values) < 1e-6 * 500
    fixed = ~model.program.free[: GRAPH.n]
    assert (values[fixed] == model.program.known[: GRAPH.n][fixed]).all()


@pytest.mark.parametrize("method", [irls, primal_dual])
def test_total_variation_cuts_the_lightest_edge(method):
    model = cl.Constrained(cl.Graph.from_edges([(0, 1), (1, 2), (2, 3)], [3, 1, 2]), {0: 0, 3: 1}, p=1)
    assert method(model) == pytest.approx([0, 0, 1, 1], abs=1e-6)


def test_coordinate_descent_lowers_the_objective_at_every_sweep():
    objectives = []
    with pytest.warns(RuntimeWarning, match="stopped at max_iter=8"):
        coordinate_descent(
            MODELS[2], max_iter=8, callback=lambda f: objectives.append(MODELS[2].objective(f))
        )
    assert len(objectives) == 8 and (np.diff(objectives) < 0).all()


def test_a_start_is_used_and_left_unchanged():
    start = np.array(truth(MODELS[2]).values, float)
    iterates, before = [], start.copy()
    coordinate_descent(MODELS[2], start=start, callback=iterates.append)
    assert len(iterates) == 3 and (start == before).all()


@pytest.mark.parametrize("method", METHODS)
def test_trivial_problems(method):
    edge = cl.Graph.from_edges([(0, 1)], n=3)
    assert method(cl.Constrained(edge, {0: 7, 2: 7}, 3)).tolist() == [7, 7, 7]
    assert method(cl.Constrained(edge, [1, 2, 3], 3)).tolist() == [1, 2, 3]
    assert method(cl.Constrained(edge, {0: 1, 2: 3}, 3)) == pytest.approx([1, 1, 3], abs=1e-4)


def test_problems_out_of_reach_are_refused_with_another_solver_named():
    with pytest.raises(ValueError, match="Use primal_dual"):
        coordinate_descent(cl.Constrained(GRAPH, LABELS, 1))
    with pytest.raises(ValueError, match=r"use cvxplap\.solve"):
        irls(cl.Constrained(GRAPH, LABELS, math.inf))
    with pytest.raises(TypeError, match="on a graph"):
        primal_dual(cl.Continuum({0: 0, 1: 1}, p=2))
