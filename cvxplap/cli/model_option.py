"""The option --model."""

from collections.abc import Iterator
from typing import Any


class _Names:
    """The names of the graph models, looked up late: loading them takes ten times as long as `--help`."""

    def __init__(self, *others: str) -> None:
        self._others = others

    def __iter__(self) -> Iterator[str]:
        from cvxplap.models.names import GRAPH_MODELS

        return iter([*GRAPH_MODELS, *self._others])


def add_model_option(parser: Any, *others: str) -> None:
    """Add --model, which takes the name of a graph model or one of `others`."""
    option = parser.add_argument(
        "--model", type=str.lower, default="constrained", help="default: %(default)s"
    )
    option.choices = _Names(*others)  # set afterwards, because `add_argument` would list them at once
