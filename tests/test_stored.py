"""Saving and loading models and solutions."""

import math
import pickle
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import loadmat, savemat

import cvxplap as cl
from cvxplap.files.stored import load, save

POINTS = np.random.default_rng(0).random((30, 2))
BALL = cl.Graph.from_points(POINTS, 0.4, "gaussian")
PATH = cl.Graph.from_edges([(0, 1), (1, 2)], [1, 4])
LABELS = {0: -1.0, 7: 1 / 3}
PLANE = {(0.2, 0.5): 0, (0.8, 0.5): 1}
MODELS = {
    "constrained": lambda: cl.Constrained(BALL, LABELS, math.pi),
    "penalized": lambda: cl.Penalized(BALL, LABELS, 3, q=1.5, lam=0.1),
    "improved": lambda: cl.Improved(cl.Graph.from_neighbors(POINTS, 5), LABELS, 4),
    "infinity": lambda: cl.Constrained(BALL, LABELS, math.inf),
    "own kernel": lambda: cl.Constrained(cl.Graph.from_points(POINTS, 0.4, lambda t: 2.0**-t), LABELS, 3),
    "unreached": lambda: cl.Constrained(cl.Graph.from_points(POINTS, 0.15), LABELS, 2, unreached="nearest"),
    "no edges": lambda: cl.Constrained(cl.Graph.from_edges([], n=1), {0: 2.0}),
    "300-D": lambda: cl.Constrained(cl.Graph.from_points(100 * np.tile(POINTS, 150)), LABELS, 3),
    "continuum": lambda: cl.Continuum(PLANE, 4, resolution=8),
    "continuum with a density": lambda: cl.Continuum(
        {1.3: 0, 2: 1}, 3, [(1.1, 2.3)], lambda x: 1 + x[:, 0], 20, kernel=lambda t: 2.0**-t, lam=2
    ),
    "continuum with a boundary": lambda: cl.Continuum(
        None, 2, [(0, 1), (-1, 2)], resolution=(4, 6), boundary=lambda x: x[:, 0] * x[:, 1]
    ),
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "stored.mat"


def reloaded(item, file):
    save(item, file)
    return load(file)


def edited(file, **changes):
    variables = {name: value for name, value in (loadmat(file) | changes).items() if value is not None}
    savemat(file, variables, format="4")
    return file


@pytest.mark.parametrize("name", MODELS)
def test_a_model_comes_back_as_the_same_problem(name, file):
    model = MODELS[name]()
    again = pickle.loads(pickle.dumps(reloaded(model, file)))
    assert type(again) is type(model) and repr(again) == repr(model)
    np.testing.assert_array_equal(again.program.known, model.program.known)
    for ours, theirs in zip(model.program.terms, again.program.terms, strict=True):
        for field in ("heads", "tails", "weights", "spacing", "p"):
            np.testing.assert_array_equal(getattr(theirs, field), getattr(ours, field))
        assert theirs.log_factor == pytest.approx(ours.log_factor, abs=1e-12)


@pytest.mark.parametrize("name", MODELS)
def test_a_solution_comes_back_with_its_values_and_a_gap(name, file):
    solution = cl.solve(MODELS[name]())
    again = reloaded(solution, file)
    assert (again.values == solution.values).all() and again.solver == solution.solver
    assert again.objective == pytest.approx(solution.objective, rel=1e-12) and again.gap <= 1e-8


NAMES = st.recursive(
    st.text() | st.integers() | st.floats(allow_nan=False) | st.booleans(),
    lambda parts: st.lists(parts, max_size=3).map(tuple),
    max_leaves=4,
)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(names=st.lists(NAMES, min_size=2, max_size=5, unique=True))
def test_node_names_come_back_equal(names, tmp_path_factory):
    graph = cl.Graph.from_networkx(nx.path_graph(names))
    again = reloaded(cl.Constrained(graph, {names[-1]: 5}), tmp_path_factory.mktemp("names") / "a.mat")
    assert again.graph.names == tuple(names) and again.labels.nodes.tolist() == [len(names) - 1]


def test_a_failed_save_leaves_the_old_file(file):
    save(cl.Constrained(PATH, {0: 1}), file)
    before, odd = file.read_bytes(), frozenset({1})
    with pytest.raises(TypeError, match=r"frozenset.* cannot be saved"):
        save(cl.Constrained(cl.Graph.from_networkx(nx.path_graph([odd, 2])), {2: 1}), file)
    with pytest.raises(TypeError, match="not Graph"):
        save(PATH, file)
    assert file.read_bytes() == before and list(file.parent.iterdir()) == [file]


def test_a_stored_certificate_is_checked_and_not_trusted(file):
    exact = cl.reference(cl.Constrained(PATH, {0: 0, 2: 3}, 3), solver="newton")
    assert reloaded(exact, file).error_bound < 1e-12
    forged = reloaded(replace(exact, values=np.array([0, 1.0, 3]), lower_bound=33.0, objective=33.0), file)
    assert forged.error_bound >= 1 and forged.lower_bound <= 12 and forged.gap > 0.5
    assert "does not hold" in forged.note
    with pytest.raises(ValueError, match="labels"):
        load(edited(file, values=np.zeros((3, 1))))


def test_format_1_stays_readable():
    solution = load(Path(__file__).with_name("stored") / "format-1.mat")
    model = solution.model
    assert (type(model), model.p, model.q, model.lam) == (cl.Penalized, 2, 2, 0.5)
    # The resistances are 2 (a penalty), 1, 1/4 and 2 (the other penalty), across 21 volts.
    assert solution.to_dict() == pytest.approx({"é": 8, (1, "b"): 12, 7: 13}, abs=1e-12)
    assert solution.objective == pytest.approx(84) and solution.error_bound < 21e-9


def test_the_documented_variables_state_the_energy(file):
    model = MODELS["constrained"]()
    save(model, file)
    stored, f = {name: value.squeeze() for name, value in loadmat(file).items()}, POINTS[:, 0]
    differences = f[stored["heads"].astype(int) - 1] - f[stored["tails"].astype(int) - 1]
    energy = np.exp(stored["log_factor"]) * stored["weights"] @ np.abs(differences) ** stored["p"]
    assert energy == pytest.approx(model.objective(f), rel=1e-13)
    assert stored["fixed_nodes"].tolist() == [1, 8] and stored["fixed_values"].tolist() == [-1, 1 / 3]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cvxplap_format": 2.0}, "format 2.*Upgrade"),
        ({"cvxplap_format": None}, "not a file of cvxplap"),
        ({"p": None}, "variable p is missing"),
        ({"p": "four"}, "p must hold real numbers"),
        ({"p": 0.5}, "p must be at least 1"),
        ({"model": "relaxed"}, "model must be one of"),
        ({"n": 1e12}, "between 1 and"),
        ({"heads": np.array([0.0, 1])}, "heads must hold whole numbers from 1 to 3, not 0"),
        ({"weights": np.array([1, -1.0])}, "not negative"),
        ({"label_nodes": np.array([1.0, 1])}, "twice"),
        ({"names": '["a", "a", "b"]'}, "3 different names"),
    ],
)
def test_a_bad_variable_is_named(changes, message, file):
    save(cl.Constrained(PATH, {0: 0, 2: 3}), file)
    with pytest.raises(ValueError, match=f"stored.mat.*{message}"):
        load(edited(file, **changes))


def test_a_file_cut_short_anywhere_or_of_another_kind_is_refused(file):
    save(cl.solve(cl.Constrained(PATH, {0: 0, 2: 3})), file)
    whole = file.read_bytes()
    cuts = [*range(0, len(whole), 17), *(whole.index(name) - 20 for name in (b"values", b"contents"))]
    for content in (*(whole[:size] for size in cuts), b"a,b\n1,2\n" * 50, pickle.dumps(PATH)):
        file.write_bytes(content)
        with pytest.raises(ValueError, match="Cannot load"):
            load(file)
