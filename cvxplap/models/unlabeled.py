"""The level of each component that holds no label."""

import math

import numpy as np
import scipy.sparse as sp

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.graphs import Graph
from cvxplap.program.centring import Centring

BALANCED = 1e-12  # a source whose sum is this far below its size is meant to sum to 0


def place_components(
    graph: Graph, unreached: Mask, levels: Floats, source: Floats, lower: Floats, upper: Floats
) -> tuple[Floats, Centring | None]:
    """Return the values that can be fixed, with NaN elsewhere, and the centring of what is left open.

    `levels` holds a value for each unreached node. With nothing to drive it, a component is constant, as near to its
    level as its bounds allow. With a source that sums to 0 and no bounds, its degree-weighted mean is the level.
    Any other is left to its bounds.
    """
    known, nodes = np.full(graph.n, np.nan), np.flatnonzero(unreached)
    if not nodes.size:
        return known, None
    _, firsts, parts = np.unique(graph.components[nodes], return_index=True, return_inverse=True)
    floors, ceilings = np.full(len(firsts), -np.inf), np.full(len(firsts), np.inf)
    np.maximum.at(floors, parts, lower[nodes])
    np.minimum.at(ceilings, parts, upper[nodes])
    net, gross = (np.bincount(parts, part) for part in (source[nodes], np.abs(source[nodes])))
    known[nodes] = np.where(
        (gross == 0) & (floors <= ceilings), levels[firsts].clip(floors, ceilings), np.nan
    )[parts]

    is_open = (gross > 0) & (np.abs(net) <= BALANCED * gross) & (floors == -math.inf) & (ceilings == math.inf)
    if not is_open.any():
        return known, None
    nodes, parts = nodes[is_open[parts]], (np.cumsum(is_open) - 1)[parts[is_open[parts]]]
    members, pins = pin_parts(nodes, parts, source)
    known[pins] = 0
    weights = graph.affinities / graph.affinities.max()
    degrees = np.bincount(graph.heads, weights, graph.n) + np.bincount(graph.tails, weights, graph.n)
    return known, Centring(members, degrees.astype(float), pins, levels[firsts][is_open])


def pin_parts(nodes: Indices, parts: Indices, source: Floats) -> tuple[sp.csr_array, Indices]:
    """Return the matrix of each part's members, and the node at which to pin each.

    The pin takes up what rounding has left of the source's sum, which changes the largest source least.
    """
    by_size = np.lexsort((-np.abs(source[nodes]), parts))
    pins = nodes[by_size[np.unique(parts[by_size], return_index=True)[1]]]
    return sp.csr_array((np.ones(len(nodes)), (nodes, parts)), shape=(len(source), len(pins))), pins
