"""Visiting CVXPY's expression trees without recursion, and refusing what is in them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats

_READABLE = (
    "An objective can be a weighted sum of linear terms, cl.energy, the quad_form of a Laplacian, and abs, pos, neg, "
    "maximum, minimum, huber, square, power, sum_squares, norm1, tv, pnorm(·, p) ** p and short 2-norms of single "
    "values or of differences of two; or a norm or a power of one such sum."
)


class UnreadableError(ValueError):
    """An expression lies outside the form."""

    def __init__(self, atom: Any, reason: str = "it is not a function that cvxplap has") -> None:
        super().__init__(f"Cannot read {atom_name(atom)}: {reason}. {_READABLE}")


def atom_name(atom: Any) -> str:
    """Return the name by which a user calls an atom."""
    if isinstance(atom, str):
        return atom
    name = type(atom).__name__.removesuffix("Approx").removesuffix("Atom")
    return {"QuadForm": "quad_form", "quad_over_lin": "sum_squares or quad_over_lin"}.get(name, name.lower())


def bottom_up(
    roots: Iterable[Any], done: Any, arguments: Callable[[Any], list[Any]] = lambda each: each.args
) -> Iterator[Any]:
    """Yield each expression after its arguments, from left to right, unless its id is in `done` by then."""
    stack = [(root, False) for root in roots][::-1]
    while stack:
        expression, is_ready = stack.pop()
        if id(expression) in done:
            continue
        if is_ready or not (below := arguments(expression)):
            yield expression
        else:
            stack.append((expression, True))
            stack.extend((argument, False) for argument in reversed(below))


def dense(value: Any) -> Floats:
    """Return a constant as an array of floats."""
    return np.asarray(value.toarray() if sp.issparse(value) else value, dtype=float)
