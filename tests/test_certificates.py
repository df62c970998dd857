"""The checkers, on flows and values that no solver made."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cvxplap as cl
from cvxplap.certificates import balance, prove_error_bound, prove_gap
from cvxplap.program import Flow

examples = settings(max_examples=60, deadline=None, derandomize=True)


@examples
@given(st.integers(0, 10**6))
def test_an_exactly_balanced_flow_lies_within_the_radii(seed):
    rng = np.random.default_rng(seed)
    program = cl.Constrained(cl.Graph.from_points(rng.random((15, 2))), {0: 0, 1: 1}).program
    heads, tails = program.edges
    amounts = rng.normal(size=len(heads)) * 10 ** rng.uniform(-20, 20, len(heads))
    flow = balance(program, Flow(amounts, rng.random(len(heads)), 0.0))
    incidence = (np.eye(15, dtype=int)[heads] - np.eye(15, dtype=int)[tails])[:, 2:].T
    off_tree = np.array([Fraction(amount) for amount in amounts])
    off_tree[flow.tree] = 0
    inverse = np.linalg.inv(incidence[:, flow.tree]).round().astype(int)  # a tree's is a matrix of integers
    exact = -inverse @ (incidence @ off_tree)
    for truth, amount, radius in zip(exact, flow.amounts[flow.tree], flow.radii[flow.tree], strict=True):
        assert abs(truth - Fraction(amount)) <= radius


@examples
@given(st.integers(0, 10**6), st.floats(1.1, 20), st.floats(-12, 0))
def test_no_flow_or_values_make_a_bound_wrong(seed, p, log_noise):
    rng = np.random.default_rng(seed)
    weights, nodes = rng.uniform(0.5, 2, 12), np.arange(12)
    model = cl.Constrained(cl.Graph.from_edges(np.c_[nodes, nodes + 1], weights), {0: 0, 12: 1}, p)
    increments = weights ** (-1 / (p - 1))
    truth = np.r_[0, np.cumsum(increments)] / increments.sum()
    least = increments.sum() ** (1 - p)
    values = model.program.feasible(truth + 10**log_noise * rng.normal(size=13))
    flow = Flow(-p * least * (1 + 10**log_noise * rng.normal(size=12)), rng.random(12), 0.0)
    gap = prove_gap(model.program, values, balance(model.program, flow))
    assert gap.log_lower_bound <= np.log(least)
    assert gap.relative >= 1 - least / model.objective(values)
    assert prove_error_bound(model.program, values, flow)[0] >= np.abs(values - truth).max()


def test_a_wrong_flow_proves_little():
    model = cl.paper_2d(200)
    solution = cl.solve(model)
    doubled = solution.dual._replace(amounts=2 * solution.dual.amounts)
    assert prove_gap(model.program, solution.values, balance(model.program, doubled)).relative > 0.5
    assert prove_error_bound(model.program, solution.values, doubled)[0] > 0.1


def test_labels_far_from_zero_are_proved_to_their_last_digit():
    graph = cl.paper_2d(300).graph
    centred = cl.reference(cl.Constrained(graph, {0: 0, 1: 1}, 3), "newton")
    shifted = cl.reference(cl.Constrained(graph, {0: 1e6, 1: 1e6 + 1}, 3), "newton")
    assert (
        np.abs(shifted.values - 1e6 - centred.values).max()
        <= shifted.error_bound + centred.error_bound
        <= 1e-9
    )


@pytest.mark.parametrize("lam, unique", [(10.0, True), (0.1, False)])
def test_an_exact_penalty_is_proved_only_where_it_meets_a_label(lam, unique):
    exact = cl.reference(
        cl.Penalized(cl.Graph.from_edges([(0, 1), (1, 2)]), {0: 0, 2: 1}, 2, 1, lam), "newton"
    )
    assert (exact.error_bound < 1e-9) == unique
    assert ("need not be unique" in exact.note) != unique


@pytest.mark.parametrize("spoiler", [np.nan, np.inf])
def test_a_flow_that_is_not_finite_proves_nothing(spoiler):
    model = cl.paper_2d(50)
    solution = cl.solve(model)
    amounts = np.where(np.arange(len(solution.flow)) % 2, solution.dual.amounts, spoiler)
    for flow in (solution.dual._replace(amounts=amounts), solution.dual._replace(log_unit=spoiler)):
        assert prove_gap(model.program, solution.values, balance(model.program, flow)).relative == 1
        assert prove_error_bound(model.program, solution.values, flow)[0] == np.inf


@pytest.mark.parametrize("build", [cl.paper_1d, cl.paper_2d])
def test_a_certificate_draws_its_errors(build):
    model = build(60)
    values = cl.solve(model).values + 0.01 * (np.arange(60) == 7)
    ax = cl.certify(model, values).plot()
    drawn = ax.lines[0].get_ydata() if ax.lines else ax.collections[0].get_array()
    assert drawn.max() == pytest.approx(0.01, abs=1e-5)
