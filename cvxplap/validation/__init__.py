"""Validation of anyone's solver against references whose error is proved."""

from cvxplap.validation.cases import Case, catalogue
from cvxplap.validation.comparison import Comparison, compare
from cvxplap.validation.harness import validate
from cvxplap.validation.isotonic import Isotonic
from cvxplap.validation.report import Report
from cvxplap.validation.verdicts import Result

__all__ = ["Case", "Comparison", "Isotonic", "Report", "Result", "catalogue", "compare", "validate"]
