"""Named problems with proved references, and the catalogue of them."""

import copy
import math
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np

from cvxplap.answers import ConvergenceError, Solution, reference
from cvxplap.arrays import as_count, as_floats, frozen, tolerates_underflow
from cvxplap.models import Model
from cvxplap.models.names import GRAPH_MODELS
from cvxplap.validation.problems import problems


class Case:
    """A named model, whose reference is computed once and never shown to a solver.

    Attributes
    ----------
    name : str
    kind : "constrained", "penalized", "improved", "continuum" or "composite"
    p : float
    n : int
        The number of values in an answer.
    """

    def __init__(self, name: str, model: Model) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"The case {name!r} must be a cvxplap model, not {type(model).__name__}.")
        self.name = self.__name__ = name  # pytest takes a parameter's id from __name__
        self.kind, self.p, self.n = type(model).__name__.lower(), model.p, model.program.size
        self._model = model

    @property
    def model(self) -> Model:
        """A new copy of the model, so that nothing done to it reaches the case."""
        copies: dict[int, Any] = {}
        model = copy.deepcopy(self._model, copies)
        for part in copies.values():
            if isinstance(part, np.ndarray):
                frozen(part)
        return model

    @cached_property
    def reference(self) -> Solution:
        """The minimizer, with a proved `error_bound`."""
        try:
            return reference(self._model, solver="newton")
        except ConvergenceError as error:
            return error.solution  # its bounds are loose, but still hold

    def __repr__(self) -> str:
        return f"Case({self.name!r}, {self._model!r})"


@cache
@tolerates_underflow
def _every_case() -> tuple[Case, ...]:
    return tuple(Case(f"{family}-p{model.p:.3g}", model) for family, model in problems())


def catalogue(
    *,
    model: str | type | Iterable[str | type] = "constrained",
    p: float | tuple[float, float] | Callable[[float], bool] | None = None,
    min_nodes: int = 1,
    max_nodes: int | None = None,
    name: str = "",
) -> list[Case]:
    """Return the stock cases that pass every filter. It is an error if none does.

    Parameters
    ----------
    model : "constrained", "penalized", "improved", "all", a model class, or a list of them
    p : number, (lowest, highest) or function, optional
        By default every 1 < p < inf, at which the energy has one minimizer.
    min_nodes, max_nodes : int
    name : str
        Text that the name of a case must contain.
    """
    kinds, suits = _as_kinds(model), _as_test(p)
    least = as_count(min_nodes, "min_nodes", least=0)
    most = math.inf if max_nodes is None else as_count(max_nodes, "max_nodes")
    offered = [case for case in _every_case() if case.kind in kinds]
    chosen = [case for case in offered if suits(case.p) and least <= case.n <= most and name in case.name]
    if not chosen:
        exponents = ", ".join(f"{p:.3g}" for p in sorted({case.p for case in offered}))
        raise ValueError(
            f"No case passes these filters. The {' and '.join(kinds)} cases have p = {exponents}, and "
            f"{min(case.n for case in offered)} to {max(case.n for case in offered)} nodes."
        )
    return chosen


def _as_kinds(model: str | type | Iterable[str | type]) -> tuple[str, ...]:
    given = model if isinstance(model, Iterable) and not isinstance(model, str) else [model]
    kinds = tuple(str(getattr(item, "__name__", item)).lower() for item in given)
    if not kinds or not set(kinds) <= {*GRAPH_MODELS, "all"}:
        raise ValueError(f"model must be 'all' or among {', '.join(GRAPH_MODELS)}, not {model!r}.")
    return tuple(GRAPH_MODELS) if "all" in kinds else kinds


def _as_test(p: float | tuple[float, float] | Callable[[float], bool] | None) -> Callable[[float], bool]:
    if p is None:
        return lambda exponent: 1 < exponent < math.inf
    if callable(p):
        return p
    ends = as_floats(p, "p")
    if ends.shape not in ((), (2,)):
        raise ValueError(f"p must be a number, a pair (lowest, highest) or a function, not {p!r}.")
    return lambda exponent: bool(ends.min() <= exponent <= ends.max())


CasesLike = Case | Model | Iterable[Case | Model] | Mapping[str, Model]


def as_cases(cases: CasesLike) -> list[Case]:
    """Return a case for each model. One that has no name is named by its place."""
    if isinstance(cases, Mapping):
        found = [Case(str(name), model) for name, model in cases.items()]
    else:
        given = cases if isinstance(cases, Iterable) else [cases]
        found = [item if isinstance(item, Case) else Case(f"case-{k}", item) for k, item in enumerate(given)]
    if not found:
        raise ValueError("cases is empty: there is nothing to validate.")
    return found
