"""For test suites.

@pytest.mark.parametrize("case", catalogue())
def test_my_solver(case):
    assert_minimizer(case, my_solver(case.model), tol=1e-4)
"""

from typing import Any

from cvxplap.arrays import as_number
from cvxplap.validation import Case, Result, catalogue
from cvxplap.validation.cases import ModelLike
from cvxplap.validation.verdicts import judge, value_range

__all__ = ["assert_minimizer", "catalogue"]


def assert_minimizer(model: "ModelLike | Case", values: Any = None, tol: float = 1e-4) -> None:
    """Raise AssertionError unless `values` are proved to be within `tol` of the minimizer of `model`.

    `tol` is a share of the range, and the verdict is that of `validate`. "Inconclusive" raises too.
    For a CVXPY problem the values are by default those that its variables hold, which are left as they are.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    case = model if isinstance(model, Case) else Case("model", model)
    result = judge(case, values, as_number(tol, "tol", above=0), model)
    if not result.passed:
        raise AssertionError(_explain(result, tol))


def _explain(result: Result, tol: float) -> str:
    exact = result.case.reference
    opening = "Not the minimizer" if result.verdict == "failed" else "Inconclusive"
    facts = {"model": repr(exact.model)}
    if result.values is not None:
        unit = value_range(exact)
        facts["tolerance"] = f"{tol:g} of the range, which is {unit:g}"
        if exact.error_bound < float("inf"):
            beyond = (abs(result.values - exact.values) > tol * unit + exact.error_bound).sum()
            least, most = f"{result.error_at_least:.3e}", f"{result.error_bound:.3e}"
            size = most if least == most else f"between {least} and {most}"
            facts["largest error"] = f"{size} of the range, at node {result.worst_node!r}"
            facts["too far off"] = f"{beyond} of {result.case.n} values"
        objective = exact.model.objective(result.values)
        facts["objective"] = f"{objective:.10g}, against the minimum {exact.objective:.10g}"
    if result.mistakes:
        facts["likely mistake"] = ", or ".join(result.mistakes)
    return "\n".join(
        [f"{opening}: {result.reason}", *(f"  {key + ':':16}{fact}" for key, fact in facts.items())]
    )
