"""The record of a solve as it runs."""

import time
from typing import Any, NamedTuple, Self

_PATIENCE = 3.0  # seconds before a solve shows its progress


class Step(NamedTuple):
    """One row of a convergence history: `change` is the largest move of a value, as a share of their range.

    Minimum cuts and steepest paths have no objective on the way, and their `change` is the share of nodes left.
    """

    seconds: float
    p: float
    objective: float
    change: float


class History:
    """Collects the steps, and shows them on a terminal or in a notebook once the solve has proved long."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._began = time.perf_counter()
        self._bar: Any = None

    @property
    def seconds(self) -> float:
        """The time since the solve began."""
        return time.perf_counter() - self._began

    def record(self, p: float, objective: float, change: float) -> None:
        """Note a step."""
        self.steps.append(Step(self.seconds, p, objective, float(change)))
        if self._bar is None and self.seconds > _PATIENCE:
            from tqdm.auto import tqdm

            self._bar = tqdm(
                desc="Solving", unit=" steps", initial=len(self.steps) - 1, leave=False, disable=None
            )
        if self._bar is not None:
            self._bar.set_postfix(p=p, change=change, refresh=False)
            self._bar.update()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()
