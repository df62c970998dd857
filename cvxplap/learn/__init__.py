"""Learning from a few labels. Only the two estimators need scikit-learn, and they load it on first use."""

from typing import TYPE_CHECKING, Any

from cvxplap.extras import require
from cvxplap.learn.classification import Classification, classify
from cvxplap.learn.dominant import DominantSets, dominant_sets, replicator_dynamics
from cvxplap.learn.neighborhoods import neighbor_graph
from cvxplap.learn.spreading import UnreachedWarning
from cvxplap.learn.suggestions import suggest_labels

if TYPE_CHECKING:
    from cvxplap.learn.estimators import PLaplaceClassifier, PLaplaceRegressor

__all__ = [
    "Classification",
    "DominantSets",
    "PLaplaceClassifier",
    "PLaplaceRegressor",
    "UnreachedWarning",
    "classify",
    "dominant_sets",
    "neighbor_graph",
    "replicator_dynamics",
    "suggest_labels",
]


def __getattr__(name: str) -> Any:
    if name not in ("PLaplaceClassifier", "PLaplaceRegressor"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require("sklearn", extra="learn")
    from cvxplap.learn import estimators

    return getattr(estimators, name)
