"""Which entry of which variable each node is, and the values that the Parameters had."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import cvxpy as cp
import numpy as np

from cvxplap.arrays import Floats, Indices
from cvxplap.models.model import MOST_NAMED
from cvxplap.models.reading.tree import bottom_up, dense

_EXOTIC = ("boolean", "integer", "complex", "imag", "hermitian", "PSD", "NSD")


class Layout:
    """The variables under some expressions, end to end in the order of their first use, each in C order."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.variables: list[cp.Variable] = []
        self.parameters: dict[int, tuple[cp.Parameter, Any]] = {}
        seen: set[int] = set()
        for expression in bottom_up(roots, seen):
            seen.add(id(expression))
            if isinstance(expression, cp.Variable):
                self.variables.append(expression)
        *self._firsts, self.size = accumulate((each.size for each in self.variables), initial=0)
        self.first = dict(zip(map(id, self.variables), self._firsts, strict=True))
        self.shape = self.variables[0].shape if len(self.variables) == 1 else (self.size,)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Leaves are found by their ids, which are new in a copy."""
        self.__dict__.update(state)
        self.first = dict(zip(map(id, self.variables), self._firsts, strict=True))
        self.parameters = {id(pair[0]): pair for pair in self.parameters.values()}

    def refuse_exotic(self) -> None:
        """Raise ValueError for a variable whose attributes the form cannot hold."""
        for variable in self.variables:
            if kind := next((key for key in _EXOTIC if variable.attributes.get(key) is not False), None):
                raise ValueError(
                    f"Cannot read the variable {variable.name()}, which is {kind}. A variable must be real, and "
                    "can be nonneg, nonpos, bounded, symmetric, diagonal or sparse."
                )

    def value_of(self, constant: Any) -> Any:
        """Return the value of a constant expression, and remember those of its Parameters."""
        if not isinstance(constant, cp.Constant):
            for parameter in constant.parameters():
                if id(parameter) in self.parameters:
                    continue
                if parameter.value is None:
                    raise ValueError(f"The Parameter {parameter.name()} has no value.")
                self.parameters[id(parameter)] = parameter, dense(np.real(parameter.value)).copy()
        if np.iscomplexobj(value := constant.value):
            raise ValueError("Cannot read complex numbers: the problem must be real.")
        return value

    @property
    def is_current(self) -> bool:
        """Whether each Parameter still has the value that was read."""
        return all(
            parameter.value is not None and np.array_equal(dense(parameter.value), value)
            for parameter, value in self.parameters.values()
        )

    def nodes(self, variable: cp.Variable) -> slice:
        """Return a variable's nodes."""
        return slice(self.first[id(variable)], self.first[id(variable)] + variable.size)

    def split(self, values: Floats) -> list[tuple[cp.Variable, Floats]]:
        """Return each variable with a copy of its share of flat values."""
        return [(each, values[self.nodes(each)].reshape(each.shape).copy()) for each in self.variables]

    def name(self, node: int) -> str:
        """Return a name such as f[3]."""
        place = bisect_right(self._firsts, node) - 1
        variable = self.variables[place]
        index = ", ".join(map(str, np.unravel_index(node - self._firsts[place], variable.shape)))
        return f"{variable.name()}[{index}]" if index else variable.name()

    def listed(self, nodes: Indices) -> str:
        """Name some nodes, for a message."""
        more = f" and {len(nodes) - MOST_NAMED:,} more" if len(nodes) > MOST_NAMED else ""
        return ", ".join(map(self.name, nodes[:MOST_NAMED])) + more
