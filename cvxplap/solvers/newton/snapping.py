"""Making values exactly equal where they should be. Across a heavy edge, one rounding can outweigh the objective."""

import numpy as np

from cvxplap.arrays import Floats, joined
from cvxplap.graphs.edges import label_components
from cvxplap.program import Flow, Program

_ROUNDING = 1e-15  # of the range: a difference that cannot be told from 0
_AT_A_KINK = 1e-10  # one that an edge can keep while its flow says that it sits at its kink


def snapped(program: Program, values: Floats, flow: Flow, spread: float) -> Floats:
    """Give one value to each cluster of nodes that such edges join: a fixed one, if the cluster has any."""
    joins = []
    for term, conductances in zip(program.terms, program.split(flow.conductances), strict=True):
        widths = np.where((term.function.degree == 1) & (conductances > 0), _AT_A_KINK, _ROUNDING)
        is_near = np.abs(term.differences.rises(values, offset=False)) <= widths * spread
        joins.append(
            is_near if term.offsets is None else is_near & (term.offsets.reshape(is_near.shape) == 0)
        )
    edges = np.flatnonzero(joined(joins, bool))
    clusters = label_components(len(values), *(ends[edges] for ends in program.edges))
    levels = np.empty(len(values))
    levels[clusters] = values
    levels[clusters[~program.free]] = values[~program.free]
    return np.where(program.free, levels[clusters], values)
