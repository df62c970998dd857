"""What a solver hands over to be checked."""

from typing import NamedTuple

from cvxplap.arrays import Floats
from cvxplap.program import Flow


class Iterate(NamedTuple):
    """A value for each of a program's nodes, and perhaps a dual.

    `method` says what produced it, and `stopped` why that method can go no further, if it cannot.
    """

    values: Floats
    flow: Flow | None
    method: str
    stopped: str = ""


class Step(NamedTuple):
    """One row of a convergence history: `change` is the largest move of a value, as a share of the label range."""

    seconds: float
    p: float
    objective: float
    change: float
