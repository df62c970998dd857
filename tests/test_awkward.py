"""Kinds of input on which users of similar libraries got a wrong answer, or no answer."""

import math
import re
import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import cvxplap as cl

every_solver = pytest.mark.parametrize("solver", ["newton", "clarabel", "scs"])
PAIR = cl.Graph.from_edges([(0, 1)])


def path(weights):
    return cl.Graph.from_edges([(i, i + 1) for i in range(len(weights))], weights)


def minimizer(graph, labels, p=3, solver="newton", **options):
    return cl.solve(cl.Constrained(graph, labels, p, **options), solver).values


def test_unreached_nodes_are_counted_or_filled():
    graph = cl.Graph.from_edges([(0, 1), (1, 2), (3, 4)])
    with pytest.raises(ValueError, match=r"No label reaches 2 of the 5 nodes.*unreached='mean'"):
        cl.Constrained(graph, {0: 1, 2: 3})
    assert_allclose(minimizer(graph, {0: 1, 2: 3}, unreached="mean"), [1, 2, 3, 2, 2])


def test_the_epsilon_in_the_message_connects_the_points():
    points = [0, 1, 2, 2 + math.pi, 6]
    with pytest.raises(ValueError, match=r"epsilon=3\.14") as refusal:
        cl.Constrained(cl.Graph.from_points(points, 1), {0: 5})
    epsilon = float(re.search(r"epsilon=([\d.]+)", str(refusal.value))[1])
    assert_array_equal(minimizer(cl.Graph.from_points(points, epsilon), {0: 5}), 5)


def test_a_stored_zero_is_no_bridge():
    matrix = sp.csr_array(([1.0, 1, 0, 0], ([0, 1, 1, 2], [1, 0, 2, 1])))
    assert matrix.nnz == 4
    with pytest.raises(ValueError, match="No label reaches 1 of the 3 nodes"):
        cl.Constrained(cl.Graph.from_matrix(matrix), {0: 1})


@every_solver
def test_a_faint_bridge_connects(solver):
    graph = cl.Graph.from_matrix(path([1, 1, 1e-9, 1]).matrix.toarray())
    assert_allclose(minimizer(graph, {0: 1, 2: 3}, solver=solver), [1, 2, 3, 3, 3], atol=1e-4)


@pytest.mark.parametrize("form", [np.array, sp.csr_array, lambda w: nx.DiGraph(np.array(w))])
def test_asymmetry_names_the_option(form):
    weights = form([[0, 2.0], [0, 0]])
    build = cl.Graph.from_networkx if isinstance(weights, nx.Graph) else cl.Graph.from_matrix
    with pytest.raises(ValueError, match=r"\(0, 1\) weighs 2.*symmetrize="):
        build(weights)
    assert build(weights, symmetrize="mean").weights.tolist() == [1]


@pytest.mark.parametrize("weight", [-1.0, math.nan, math.inf])
@pytest.mark.parametrize(
    "build",
    [
        lambda w: path([1, w]),
        lambda w: cl.Graph.from_matrix([[0, 1, 0], [1, 0, w], [0, w, 0]]),
        lambda w: cl.Graph.from_matrix(sp.csr_array([[0, 1, 0], [1, 0, w], [0, w, 0]])),
        lambda w: cl.Graph.from_networkx(nx.Graph([(0, 1, {}), (1, 2, {"weight": w})])),
    ],
)
def test_a_bad_weight_is_named(build, weight):
    with pytest.raises(ValueError, match=rf"\(1, 2\) weighs {weight}"):
        build(weight)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: cl.Graph.from_points([[0, 0], [1, np.nan]]), "row 1, column 1 is nan"),
        (lambda: cl.Graph.from_neighbors([[0, np.inf], [1, 1]]), "row 0, column 1 is inf"),
        (lambda: cl.Constrained(PAIR, {}), "no label"),
        (lambda: cl.Constrained(PAIR, [np.nan, np.nan]), "no label"),
        (lambda: cl.Constrained(PAIR, {2: 0}), "no node 2"),
        (lambda: cl.Constrained(PAIR, {-1: 0}), "no node -1"),
        (lambda: cl.Constrained(PAIR, {1: np.inf}), "node 1 has inf"),
        (lambda: cl.Constrained(PAIR, {0: 0}, p=0.5), r"p must be at least 1, not 0\.5"),
        (lambda: cl.Constrained(PAIR, {0: 0}, p=np.nan), "p must.*nan"),
        (lambda: cl.Penalized(PAIR, {0: 0}, q=0.9), r"q must be at least 1, not 0\.9"),
        (lambda: cl.Penalized(PAIR, {0: 0}, lam=0), "lam must be greater than 0, not 0"),
    ],
)
def test_a_bad_value_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize(("weight", "kind"), [(200, np.uint8), (1, bool), (0.5, np.float32)])
@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_number_types_do_not_matter(weight, kind, index):
    edges, expected = np.array([(0, 1), (1, 2), (2, 3)], index), path([weight] * 3).matrix
    matrix = expected.astype(kind)
    matrix.indices, matrix.indptr = matrix.indices.astype(index), matrix.indptr.astype(index)
    for graph in (
        cl.Graph.from_edges(edges, np.full(3, weight, kind)),
        cl.Graph.from_matrix(matrix),
        cl.Graph.from_matrix(matrix.toarray(), symmetrize="mean"),
    ):
        assert cl.solve(cl.Constrained(graph, {0: 0, 3: 3}, 3)).objective == pytest.approx(3 * weight)


def test_a_one_way_neighbor_passes_its_label_on():
    assert_array_equal(minimizer(cl.Graph.from_neighbors([0, 1, 3], k=1), {2: 7}), 7)


def test_duplicates_keep_their_neighbors():
    graph = cl.Graph.from_neighbors([0, 0, 0, 1], k=1)
    assert (graph.heads != graph.tails).all()
    assert np.isfinite(graph.weights).all()
    assert (graph.matrix.sum(axis=1) > 0).all()
    assert_array_equal(minimizer(graph, {3: 7}), 7)


@pytest.mark.parametrize("form", [np.array, lambda x: np.array(x)[:, None], list, pd.DataFrame, pd.Series])
def test_every_form_of_points(form):
    graph = cl.Graph.from_points(form([0, 1, 2, 3]), 1)
    assert_allclose(minimizer(graph, {0: 0, 3: 3}), [0, 1, 2, 3], atol=1e-6)


@every_solver
@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_300_coordinates(unit, solver):
    points = unit * np.random.default_rng(0).normal(size=(40, 300))
    graph = cl.Graph.from_points(points)
    adjacent = cdist(points, points) <= graph.epsilon
    expected = minimizer(cl.Graph.from_matrix(adjacent), {0: 0, 1: 1})
    assert_allclose(
        minimizer(graph, {0: 0, 1: 1}, solver=solver), expected, atol=1e-2 if solver == "scs" else 1e-5
    )


def test_billions_of_edges_are_refused_before_the_memory_is_taken():
    points = np.random.default_rng(0).random((100_000, 2))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="about 4,999,950,000 edges"):
            cl.Graph.from_points(points, 2)
        assert tracemalloc.get_traced_memory()[1] < 1e8
    finally:
        tracemalloc.stop()


def test_networkx_nodes_go_by_name():
    graph = cl.Graph.from_networkx(nx.Graph([(2, 0), (0, 1)]))
    solution = cl.solve(cl.Constrained(graph, {2: 0, 1: 1}, 4))
    assert (solution[2], solution[0], solution[1]) == (0, pytest.approx(0.5), 1)


def test_a_misspelt_weight_key():
    with pytest.raises(ValueError, match=r"'wieght'.*\['weight'\]"):
        cl.Graph.from_networkx(nx.Graph([(0, 1, {"weight": 2})]), weight="wieght")


@every_solver
@pytest.mark.parametrize("p", [1, 1.5, 2, 4])
@pytest.mark.parametrize(
    ("graph", "labels", "values"),
    [
        (PAIR, {0: 0, 1: 1}, [0, 1]),
        (PAIR, {0: 2}, [2, 2]),
        (cl.Graph.from_edges([], n=2), {0: 3, 1: 4}, [3, 4]),
        (cl.Graph.from_points([5]), {0: 3}, [3]),
        (path([1, 2]), [1, 5, 2], [1, 5, 2]),
        (path([1, 2, 3]), {1: 0.1}, [0.1] * 4),
        (path([1, 2, 3]), {0: -7, 3: -7}, [-7] * 4),
    ],
)
def test_trivial_problems_have_gap_zero(graph, labels, values, p, solver):
    solution = cl.solve(cl.Constrained(graph, labels, p), solver)
    assert (solution.values.tolist(), solution.gap) == (values, 0)


@every_solver
@pytest.mark.parametrize(
    ("p", "low", "span", "weight"),
    [(20, 0, 1, 1)]
    + [
        (p, *scale)
        for p in (3, 20)
        for scale in [(0, 1e-4, 1), (0, 1e6, 1), (1e8, 1, 1), (0, 1, 1e-10), (0, 1, 1e10)]
    ],
)
def test_the_straight_line_on_any_scale(p, low, span, weight, solver):
    values = minimizer(path([weight] * 99), {0: low, 99: low + span}, p, solver)
    assert_allclose((values - low) / span, np.linspace(0, 1, 100), rtol=0, atol=1e-5)


@every_solver
@pytest.mark.parametrize("p", [1.0001, math.pi, 100])
def test_p_is_never_rounded(p, solver):
    # Increments go as w^(-1/(p-1)), so only this very p makes them 1 : 2 : 3 : 4.
    increments = np.array([0.1, 0.2, 0.3, 0.4])
    weights = increments ** (1 - p)
    solution = cl.solve(cl.Constrained(path(weights), {0: 0, 4: 1}, p), solver)
    assert solution.model.p == p
    assert solution.lower_bound <= 1 + 1e-12
    assert solution.objective == pytest.approx(1, rel=1e-4 if solver == "scs" else 1e-8)
    if solver != "scs":
        assert_allclose(np.diff(solution.values), increments, atol=1e-5)


@every_solver
def test_a_solve_that_was_cut_off_leaves_no_trace(solver):
    model = cl.Constrained(cl.Graph.from_points(np.random.default_rng(0).random((100, 2))), {0: 0, 1: 1}, 4)
    before = cl.solve(model, solver)
    with pytest.raises(cl.ConvergenceError) as failure:
        cl.solve(model, solver, max_iter=2)
    assert failure.value.solution.gap > before.gap
    assert_array_equal(cl.solve(model, solver).values, before.values)


def test_the_callers_arrays_stay_the_callers():
    points, weights, labels = np.arange(4.0)[:, None], np.ones(3), np.array([0, np.nan, np.nan, 3])
    edges, matrix = np.array([(0, 1), (1, 2), (2, 3)], np.int32), path(weights).matrix + sp.eye_array(4)
    start, dense = np.zeros(4), matrix.toarray()
    mine = [points, weights, labels, edges, matrix.data, matrix.indices, start, dense]
    copies = [array.copy() for array in mine]
    graphs = [cl.Graph.from_points(points, 1), cl.Graph.from_edges(edges, weights, points=points)]
    graphs += [cl.Graph.from_matrix(matrix), cl.Graph.from_matrix(dense)]
    models = [cl.Constrained(graph, labels, 3) for graph in graphs]
    for model in models:
        cl.solve(model, start=start)
    for array, original in zip(mine, copies, strict=True):
        assert_array_equal(array, original)
        array[:2] = 0
    for model in models:
        assert_allclose(cl.solve(model).values, [0, 1, 2, 3], atol=1e-6)
    assert graphs[0].points.ravel().tolist() == [0, 1, 2, 3]
