"""Kinds of input that once drew a false claim, a wrong value or a needless error, each with its right result."""

import math

import networkx as nx
import numpy as np
import pytest
from multiprecision import minimize

import cvxplap as cl


def chain(weights):
    return cl.Graph.from_edges(np.c_[: len(weights), 1 : len(weights) + 1], weights)


def with_labeled_ends(weights, p):
    return cl.Constrained(chain(weights), {0: 0, len(weights): 1}, p)


@pytest.mark.parametrize("decades", [100, 160, 200, 300])
@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1], [1, 2, 0]], ids=str)
def test_the_cheapest_cut_is_found_beside_a_far_heavier_edge(decades, order):
    weights = np.array([10.0**decades, 10.0**-decades, 3 * 10.0**-decades])[order]
    solution = cl.solve(with_labeled_ends(weights, 1))
    assert solution.values == pytest.approx(1.0 * (np.arange(4) > weights.argmin()), abs=1e-5)
    assert weights.min() * (1 - 1e-8) <= solution.lower_bound <= weights.min()


@pytest.mark.parametrize("decades", [100, 160, 200, 300])
@pytest.mark.parametrize("p", [1.5, 2, 4])
def test_a_candidates_gap_is_true_beside_a_far_heavier_edge(decades, p):
    light = 10.0**-decades
    model = with_labeled_ends([1 / light, light, 3 * light], p)
    least = (1 + 3 ** (-1 / (p - 1))) ** (1 - p)  # in units of the light weight
    gap = 1 - least / (0.1**p + 3 * 0.9**p)  # 0.693 at p = 2
    certificate = cl.certify(model, [0, 0, 0.1, 1])
    assert gap - 1e-14 <= certificate.gap <= gap + 1e-7
    assert 0 <= certificate.reference.gap <= 1e-8
    assert 0 <= cl.solve(model).gap <= 1e-8


def test_a_solution_under_side_constraints_is_no_reference():
    model = with_labeled_ends([1, 1], 2)
    other = cl.solve(model, constraints=lambda f: [f[1] >= 0.85])
    with pytest.raises(ValueError, match="side constraints"):
        cl.certify(model, other.values, other)
    assert cl.certify(model, other.values).gap == pytest.approx(1 - 0.5 / (0.85**2 + 0.15**2), abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_total_variation_denoising_is_proved_and_a_near_miss_fails(seed):
    rng = np.random.default_rng(seed)
    points = rng.random((20, 2))
    graph = cl.Graph.from_points(points)
    graph = graph if seed % 2 else cl.Graph.from_edges(graph.edges, rng.uniform(0.01, 0.1, len(graph.edges)))
    model = cl.Penalized(graph, (points[:, 0] > 0.5) + 0.3 * rng.normal(size=20), p=1, q=2)
    exact = cl.reference(model)
    assert minimize(model).distance(exact.values) <= exact.error_bound <= 1e-6
    assert "unique" not in exact.note
    assert cl.validate(lambda case: exact.values, 1e-4, cases=[model]).passed
    assert not cl.validate(lambda case: exact.values + 1e-3, 1e-4, cases=[model]).passed


@pytest.mark.parametrize("p", [150, 300])
def test_a_node_with_two_edges_takes_its_neighbours_mean_at_large_p(p):
    network = nx.barabasi_albert_graph(2000, 2, seed=0)
    f = cl.solve(cl.Constrained(cl.Graph.from_networkx(network), {0: 0, 1999: 1}, p)).values
    misses = [f[node] - f[list(network[node])].mean() for node in range(1, 1999) if network.degree[node] == 2]
    assert np.abs(misses).max() <= 2e-5  # it and they may each be 1e-5 off


@pytest.mark.parametrize("seed", range(8))
def test_an_absolute_penalty_at_large_p_on_a_sparse_graph(seed):
    rng = np.random.default_rng(seed)
    n, p, lam = int(rng.integers(500, 1600)), rng.uniform(20, 50), 10 ** rng.uniform(-4, 1)
    network = (
        nx.barabasi_albert_graph(n, 2, seed) if seed % 2 else nx.random_regular_graph(3, n - n % 2, seed)
    )
    labels = dict(zip(rng.choice(n - 1, 10, replace=False).tolist(), rng.random(10), strict=True))
    model = cl.Penalized(cl.Graph.from_networkx(network), labels, p, q=1, lam=lam)
    assert cl.certify(model, cl.solve(model).values).error_bound <= 1e-5 * np.ptp(model.labels.values)


@pytest.mark.parametrize("q", [1, 1.5, 2])
def test_a_penalized_model_is_solved_from_any_start(q):
    model, rng = cl.Penalized(chain([1, 1]), {0: 0.3, 2: 0.6}, p=20, q=q), np.random.default_rng(0)
    for start in (*(np.full(3, level) for level in (0, 0.3, 0.45, 1, -1e6)), *rng.normal(size=(20, 3))):
        assert cl.solve(model, start=start).values == pytest.approx([0.3, 0.45, 0.6], abs=3e-6)


@pytest.mark.parametrize("seed", range(24))
def test_small_penalized_models_are_solved_from_any_start_and_by_default(seed):
    rng = np.random.default_rng(seed)
    n, p, q = int(rng.integers(3, 9)), rng.choice([3, 8, 20]), [1, 1.5][seed % 2]
    labels = dict(zip(rng.permutation(n)[:3].tolist(), rng.random(3), strict=True))
    model = cl.Penalized(chain(rng.uniform(0.1, 1, n - 1)), labels, p, q, lam=10 ** rng.uniform(-2, 1))
    truth, span = minimize(model), np.ptp(model.labels.values)
    for start in (np.zeros(n), np.full(n, 0.5), rng.random(n)):
        assert truth.distance(cl.solve(model, start=start).values) <= 1e-5 * span
    exact = cl.reference(model)
    assert truth.distance(exact.values) <= exact.error_bound <= 1e-6 * span


@pytest.mark.parametrize(("n", "p"), [(10, 500), (1000, 150), (10000, 100)])
def test_a_penalty_far_stronger_than_the_energy_gives_the_ramp(n, p):
    solution = cl.solve(cl.Penalized(chain(np.ones(n - 1)), {0: 0, n - 1: 1}, p))
    assert np.abs(solution.values - np.linspace(0, 1, n)).max() <= 1e-5
    assert solution.gap <= 1e-8


@pytest.mark.parametrize("seed", [3, 4])
def test_a_long_chain_is_cut_at_its_least_weight(seed):
    weights = np.random.default_rng(seed).uniform(0.1, 1, 9999)
    solution = cl.solve(with_labeled_ends(weights, 1))
    assert solution.lower_bound <= weights.min() == pytest.approx(solution.objective, rel=1e-8)
    assert np.abs(solution.values - (np.arange(10000) > weights.argmin())).max() <= 1e-5


@pytest.mark.parametrize(
    ("build", "options"),
    [
        (cl.Constrained, {}),
        (cl.Improved, {}),
        (cl.Penalized, {"q": 1}),
        (cl.Constrained, {"source": 1.0, "upper": 1.1}),
    ],
    ids=["constrained", "improved", "penalized", "driven"],
)
def test_harmless_underflows_raise_nothing(build, options):
    def answers():
        model = build(
            cl.Graph.from_points(np.random.default_rng(0).random((100, 2))), {0: 0, 1: 1}, 50, **options
        )
        solution, exact = cl.solve(model), cl.reference(model)
        certificate = cl.certify(model, solution.values)
        numbers = model.objective(solution.values), model.objective(1e-9 * solution.values), certificate.gap
        return np.r_[
            solution.values, solution.flow, solution.forces, exact.values, exact.error_bound, numbers
        ]

    with np.errstate(all="raise"):
        strict = answers()
        assert set(np.geterr().values()) == {"raise"}
    assert np.array_equal(strict, answers())


@pytest.mark.parametrize("weight", [1.79e308, 1.795e308, 1.797e308])
def test_a_lower_bound_holds_just_below_the_largest_number(weight):
    assert cl.solve(with_labeled_ends([weight], 2)).lower_bound <= weight


@pytest.mark.parametrize("units", [1, 3, 7, 1001])
def test_a_lower_bound_holds_for_subnormal_labels(units):
    label, weight = units * math.ulp(0), 0.75 * 2.0**1000
    model = cl.Constrained(chain([weight, 2 * weight]), {0: 0, 2: label}, 1)
    try:
        solution = cl.solve(model)
    except cl.ConvergenceError as error:
        solution = error.solution
    assert solution.lower_bound <= weight * label
