"""Reading CVXPY problems into programs. Importing this package imports CVXPY."""

from cvxplap.models.reading.reader import from_cvxpy, restrict
from cvxplap.models.reading.stated import Stated

__all__ = ["Stated", "from_cvxpy", "restrict"]
