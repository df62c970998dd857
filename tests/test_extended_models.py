"""Validation, diagnosis, sweeps and pictures of models with a source, bounds, a λ for each label or no labels."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure

import cvxplap as cl
from cvxplap.baselines import irls
from cvxplap.models import Composite
from cvxplap.testing import assert_minimizer
from cvxplap.validation import Case

POINTS = np.random.default_rng(0).random((30, 2))
BALL = cl.Graph.from_points(POINTS, 0.4, "gaussian")
PATH = cl.Graph.from_edges([(0, 1), (1, 2)])
LABELS, DIPOLE = {0: 0.0, 7: 1.0}, {3: 0.5, 9: -0.5}
MODELS = {
    "source": cl.Constrained(BALL, LABELS, 3, source=0.2),
    "bounds": cl.Constrained(BALL, LABELS, 3, lower={5: 0.9}, upper={6: 0.1}),
    "lam by label": cl.Penalized(BALL, LABELS, 3, lam=[0.1, 5]),
    "no labels": cl.Constrained(BALL, {}, 3, source=DIPOLE),
    "denoising": cl.Penalized(BALL, POINTS[:, 0], p=1, q=2),
}
MODELS["composite"] = Composite(MODELS["source"].program)


def verdict(model, values, tol=1e-4):
    return cl.validate(lambda _: values, tol, cases=model)[0]


@pytest.mark.parametrize("name", MODELS)
def test_a_right_answer_passes_and_one_a_little_off_fails(name):
    model = MODELS[name]
    values = cl.solve(model).values.copy()
    assert_minimizer(model, values)
    values[12] += 1e-3 * max(np.ptp(values), 1)
    result = verdict(model, values)
    assert result.verdict == "failed" and "node 12" in result.reason
    with pytest.raises(AssertionError, match="1 of 30 values"):
        assert_minimizer(model, values)


def test_tol_is_a_share_of_the_range_of_the_values():
    model = cl.Constrained(PATH, {0: 0, 2: 1e-6}, source={1: 4000})
    assert verdict(model, [0, 1000.05, 1e-6]).passed and not verdict(model, [0, 1000.2, 1e-6]).passed
    assert cl.compare(model, [lambda _: [0, 1100, 1e-6]]).to_frame()["error"][0] == pytest.approx(0.1)


@pytest.mark.parametrize(("node", "side", "words"), [(5, -1, "a lower bound"), (6, 1, "an upper bound")])
def test_a_broken_bound_fails_though_it_is_within_tol(node, side, words):
    model = MODELS["bounds"]
    exact, step = cl.solve(model).values, side * (np.arange(30) == node)
    assert verdict(model, exact + 1e-6 * step).reason.startswith(f"broke {words}: node {node} has")
    nearly = verdict(model, exact + 1e-10 * step)
    assert nearly.passed and nearly.gap < 1e-6


def test_a_constant_minimizer_is_not_judged_by_the_noise_in_its_reference():
    model = cl.Constrained(PATH, {0: 0}, 1, source={1: 1, 2: -0.5}, lower=0, upper=1)
    assert verdict(model, [0, 1e-9, 0]).passed and not verdict(model, [0, 1e-3, 0]).passed


def test_a_broken_limit_on_slopes_fails():
    result = verdict(cl.Penalized(PATH, {0: 0, 2: 4}, math.inf), [1, 2, 4])
    assert result.verdict == "failed" and "between nodes 2, 1 by 1" in result.reason


def test_without_labels_the_level_counts_and_no_node_is_a_label():
    model = MODELS["no labels"]
    exact = cl.solve(model).values
    assert verdict(model, exact + 1e-6 * np.ptp(exact)).passed
    assert "weighted mean" in verdict(model, exact + 1).reason


def test_many_minimizers_are_judged_by_an_objective_that_may_be_negative():
    model = cl.Constrained(PATH, {0: 0}, 1, source={1: 3, 2: -1}, lower=0, upper=1)
    assert verdict(model, [0, 1, 0.3]).passed and verdict(model, [0, 1 + 1e-10, 0.8]).passed
    assert verdict(model, [0, 0.5, 0.3]).verdict == verdict(model, [0, 0, 0]).verdict == "failed"


def test_a_gap_does_not_pass_a_unique_minimizer_that_has_no_bound():
    case = Case("unproved", MODELS["source"])
    case.reference = replace(case.reference, error_bound=math.inf)
    assert verdict(case, case.reference.values).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("name", "solved", "mistake"),
    [
        ("source", cl.Constrained(BALL, LABELS, 2, source=0.2), "p = 2 solved instead"),
        ("source", cl.Constrained(BALL, LABELS, 3), "the source left out"),
        (
            "source",
            cl.Constrained(BALL, LABELS, 3, source=0.4),
            "the energy counted half, against the source",
        ),
        ("bounds", cl.Constrained(BALL, LABELS, 3), "the bounds left out"),
        ("bounds", cl.Constrained(BALL, LABELS, 2, **MODELS["bounds"].extras), "p = 2 solved instead"),
        ("lam by label", cl.Penalized(BALL, LABELS, 2, lam=[0.1, 5]), "p = 2 solved instead"),
        (
            "no labels",
            cl.Constrained(BALL, {}, 3, source={3: -0.5, 9: 0.5}),
            "the source given the wrong sign",
        ),
    ],
)
def test_a_mistake_is_recognized(name, solved, mistake):
    assert verdict(MODELS[name], cl.solve(solved)).mistake == mistake


def test_a_mistaken_problem_that_is_infeasible_is_passed_over():
    assert verdict(cl.Penalized(PATH, {0: 0, 2: 3}, upper=2), [0, 0, 0]).verdict == "failed"


def test_a_baseline_solves_or_refuses():
    assert_minimizer(MODELS["lam by label"], irls(MODELS["lam by label"]))
    for name in ("source", "bounds", "no labels", "composite"):
        with pytest.raises((TypeError, ValueError), match="irls takes"):
            irls(MODELS[name])


def test_a_diagnosis_says_only_what_it_can_measure():
    assert "whose least is 0.001" in cl.diagnose(cl.Penalized(BALL, LABELS, lam=[1e-3, 1e-2])).advice[0]
    driven = cl.diagnose(MODELS["source"])
    assert driven.verdict == "unknown" and "source=" in repr(driven)
    with pytest.raises(ValueError, match="no labels"):
        cl.diagnose(MODELS["no labels"])


def test_a_constant_is_not_taken_for_the_limit_of_a_model_with_a_source():
    solution = cl.solve(MODELS["no labels"])
    with pytest.raises(ValueError, match="pass truth"):
        cl.consistency_error(solution)
    assert cl.consistency_error(solution, norm="constant") > cl.consistency_error(solution, solution.values)


LINE = cl.Setup({0.0: 0.0, 1.0: 1.0}, truth=lambda x: x[:, 0])


def poisson(graph, labels, p, unreached):
    return cl.Constrained(graph, {}, p, source={0: -1, 1: 1}, unreached=unreached)


SWEPT = [
    partial(cl.Constrained, source={0: 1, 2: 0.1}),
    partial(cl.Constrained, upper={2: 0.1}),
    partial(cl.Penalized, lam=(1, 2)),
    poisson,
]


@pytest.mark.parametrize("model", SWEPT)
def test_a_sweep_asks_for_a_limit_that_it_does_not_know(model):
    with pytest.raises(ValueError, match="truth="):
        cl.sweep(cl.PAPER_1D, 30, 0.3, model=model, samples=1)
    ours, theirs = (
        cl.sweep(LINE, 30, [0.3, 0.4], model=model, samples=1, solver=solver)
        for solver in ("newton", lambda model, start: cl.solve(model, start=start).values)
    )
    assert theirs["error"].tolist() == pytest.approx(ours["error"].tolist())


def test_a_sweep_keeps_the_source_on_a_graph_that_falls_apart():
    setup = cl.Setup(LINE.labels, truth=LINE.truth, sampler=lambda m, rng: np.array([0.05, 0.5, 0.95]))
    run = partial(cl.sweep, setup, 5, [0.1, 0.5], samples=1)
    held = partial(cl.Constrained, source={2: 5})
    ours, theirs = run(model=held), run(model=held, solver=lambda model: cl.solve(model).values)
    assert ours["filled"][0] == 1 and theirs["error"].tolist() == pytest.approx(ours["error"].tolist())
    with pytest.warns(RuntimeWarning, match="unbounded"):
        assert run(model=partial(cl.Constrained, source={3: 5}))["failed"].tolist() == [True, False]


@pytest.mark.parametrize("name", MODELS)
def test_each_is_drawn(name):
    solution = cl.solve(MODELS[name])
    for item in (solution, cl.certify(solution.model, solution.values)):
        figure = Figure()
        assert item.plot(figure.subplots()).has_data()
        figure.draw_without_rendering()


@pytest.mark.parametrize("graph", [PATH, cl.Graph.from_points([0, 0.1, 0.2], 0.15)])
def test_a_network_and_a_line_are_drawn_without_labels(graph):
    solution = cl.solve(cl.Constrained(graph, {}, source={0: 1, 2: -1}))
    assert cl.plots.plot_solution(solution, Figure().subplots()).has_data()
