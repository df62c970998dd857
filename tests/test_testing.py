"""The assertion for other people's test suites."""

import numpy as np
import pytest

import cvxplap as cl
from cvxplap.testing import assert_minimizer, catalogue

PATH = cl.Constrained(cl.Graph.from_edges([(0, 1), (1, 2)], [1, 4]), {0: 0, 2: 30}, p=3)


@pytest.mark.parametrize("case", catalogue(max_nodes=6))
def test_the_catalogue_parametrizes_a_test_by_name(case, request):
    assert request.node.name.endswith(f"[{case.name}]")
    assert_minimizer(case, cl.solve(case.model), tol=1e-5)


def test_the_minimizer_is_accepted_within_the_tolerance_only():
    assert_minimizer(PATH, [0, 20.029, 30], 1e-3)
    with pytest.raises(AssertionError, match=r"node 1 has 20\.031, not 20"):
        assert_minimizer(PATH, [0, 20.031, 30], 1e-3)


def test_the_message_says_where_how_much_and_why():
    with pytest.raises(AssertionError) as caught:
        assert_minimizer(PATH, [0, 24, 30], 1e-6)
    for fact in (
        "node 1 has 24, not 20",
        "1.333e-01",
        "1 of 3 values",
        "14688, against the minimum 12000",
        "p = 2",
    ):
        assert fact in str(caught.value)


@pytest.mark.parametrize(
    ("values", "tol", "message"),
    [
        ([0, np.nan, 30], 1e-4, "entry 1 is nan"),
        ([0, 20], 1e-4, "shape"),
        ([1, 20, 30], 0.5, "moved a label"),
        (None, 1e-4, "None"),
    ],
)
def test_a_malformed_answer_is_a_failed_assertion(values, tol, message):
    with pytest.raises(AssertionError, match=message):
        assert_minimizer(PATH, values, tol)


def test_what_cannot_be_proved_is_not_accepted():
    case = catalogue(name="paper-1d-p1.5")[0]
    with pytest.raises(AssertionError, match="Inconclusive"):
        assert_minimizer(case, case.reference.values, 1e-20)
