"""The p-Laplacian energy of a graph, and the three models built on it."""

import math
import numbers
import sys
from typing import Any

import numpy as np

from cvxplap.arrays import Floats, as_number, frozen, tolerates_underflow
from cvxplap.graphs import Graph, nearest_neighbors
from cvxplap.graphs.neighbors import pair_distances
from cvxplap.models.labels import Labels, fill_unreached, find_unreached, read_labels
from cvxplap.models.model import Model, as_exponent, penalty_term, read_values
from cvxplap.program import Program, Term
from cvxplap.program.program import exp


@tolerates_underflow
def energy(graph: Graph, f: Any, p: float) -> Any:
    """Return E(f): a number for an array, and a convex expression for a CVXPY expression.

    With an ε, E(f) = (n² ε^p)^-1 Σ_{i,j} W_ij |f_i − f_j|^p, over ordered pairs.
    On any other graph, E(f) = Σ w |f_i − f_j|^p, over the edges.
    For p = inf, E(f) is the Lipschitz constant: the largest |f_i − f_j| on an edge, over ε if there is one.
    """
    term = _energy_term(_as_graph(graph), _as_p(p))
    if "cvxpy" in sys.modules and isinstance(f, sys.modules["cvxpy"].Expression):
        from cvxplap.program.cones import term_expression

        if f.shape != (graph.n,):
            raise ValueError(f"f must have shape ({graph.n},), one value for each node, not {f.shape}.")
        return term_expression(term, f)
    return exp(term.log_value(read_values(f, graph.n, "f")))


def _as_p(p: Any) -> float:
    return math.inf if isinstance(p, numbers.Real) and p == math.inf else as_exponent(p, "p")


def _energy_term(graph: Graph, p: float) -> Term:
    log_factor = 0.0
    if p == math.inf:  # the limit of E^(1/p), in which the weights vanish
        log_factor = -math.log(graph.epsilon or 1)
    elif graph.epsilon is not None and graph.points is not None:
        # The 2 counts each edge in both directions, and ε^-d belongs to the weights.
        log_factor = math.log(2 / graph.n**2) - (p + graph.points.shape[1]) * math.log(graph.epsilon)
    return Term(graph.heads, graph.tails, graph.affinities, p, log_factor)


def _as_graph(graph: Any) -> Graph:
    if not isinstance(graph, Graph):
        raise TypeError(
            f"graph must be a cvxplap.Graph, not {type(graph).__name__}: use a Graph.from_... method."
        )
    return graph


class GraphModel(Model):
    """A model on a graph.

    Parameters
    ----------
    graph : Graph
    labels : {node: value}, or n values with NaN for "unlabeled"
    p : float
        At least 1. `math.inf` gives the limit of the minimizers as p grows.
    unreached : "raise", "mean" or "nearest"
        What to do with a component that holds no label: refuse it, give it the mean label, or give it the
        label of the labeled point nearest to it. `model.unreached` marks those nodes.
    """

    def __init__(self, graph: Graph, labels: Any, p: float, unreached: str) -> None:
        self.graph = _as_graph(graph)
        self.labels = read_labels(graph, labels)
        self.p = _as_p(p)
        self.unreached_rule = unreached

    def _fill(self, sources: Labels) -> Floats:
        """Return the values of the nodes that `sources` do not reach, with NaN elsewhere."""
        self.unreached = find_unreached(self.graph, sources)
        known = np.full(self.graph.n, np.nan)
        known[self.unreached] = fill_unreached(self.graph, self.labels, self.unreached, self.unreached_rule)
        return known

    def _constrain(self, imposed: Labels) -> Program:
        known = self._fill(imposed)
        known[imposed.nodes] = imposed.values
        return Program((_energy_term(self.graph, self.p),), frozen(known), self.graph.n)

    def violation(self, values: Floats) -> float:
        """Return the largest distance of a constrained value from its label. Unreached nodes have none."""
        return super().violation(np.where(self.unreached, self.program.known[: self.graph.n], values))

    def _energy_formula(self) -> str:
        if self.p == math.inf:
            return r"\min_f\ \max_{\text{edges}} |f_i - f_j|" + (
                r" / \varepsilon" if self.graph.epsilon else ""
            )
        if self.graph.epsilon is None:
            return r"\min_f\ \sum_{\text{edges}} w_{ij}\,|f_i - f_j|^p"
        return r"\min_f\ \frac{1}{n^2 \varepsilon^p} \sum_{i,j} W_{ij}\,|f_i - f_j|^p"

    def __repr__(self) -> str:
        shown = [
            f"{name}={getattr(self, name):g}" for name in ("p", "q", "lam", "radius") if hasattr(self, name)
        ]
        return f"{type(self).__name__}({self.graph!r}, {len(self.labels):,} labels, {', '.join(shown)})"


class Constrained(GraphModel):
    """Minimize E(f) with f_i = y_i on the labeled nodes. See `GraphModel` for the parameters."""

    @tolerates_underflow
    def __init__(self, graph: Graph, labels: Any, p: float = 2, *, unreached: str = "raise") -> None:
        super().__init__(graph, labels, p, unreached)
        self.formula = self._energy_formula() + r"\quad\text{with } f_i = y_i \text{ on the labeled nodes}"
        self.program = self._constrain(self.labels)


class Penalized(GraphModel):
    """Minimize E(f) + λ Σ_labeled |f_i − y_i|^q, for q ≥ 1 and λ = `lam` > 0.

    As p grows, E(f) tends to 0 where every |f_i − f_j| is below ε (or 1, on a graph without one), and to
    infinity where one is above. So at p = inf the objective is the penalty alone, within that limit.
    """

    @tolerates_underflow
    def __init__(
        self,
        graph: Graph,
        labels: Any,
        p: float = 2,
        q: float = 2,
        lam: float = 1.0,
        *,
        unreached: str = "raise",
    ) -> None:
        super().__init__(graph, labels, p, unreached)
        self.q, self.lam = as_exponent(q, "q"), as_number(lam, "lam", above=0)
        penalty = r"\lambda \sum_{\text{labeled}} |f_i - y_i|^q"
        self.formula = f"{self._energy_formula()} + {penalty}"
        if self.p == math.inf:
            limit = r"\varepsilon" if graph.epsilon else "1"
            self.formula = (
                rf"\min_f\ {penalty} \quad\text{{with }} |f_i - f_j| \le {limit} \text{{ on each edge}}"
            )
        terms = _energy_term(graph, self.p), penalty_term(self.labels.nodes, graph.n, self.q, self.lam)
        self.program = Program(terms, frozen(np.r_[self._fill(self.labels), self.labels.values]), graph.n)

    def log_objective(self, values: Floats) -> float:
        """Return the logarithm of the objective, which at p = inf is the penalty alone."""
        if self.p < math.inf:
            return super().log_objective(values)
        return self.program.terms[1].log_value(self.program.anchored(values))

    def violation(self, values: Floats) -> float:
        """Return by how much the largest step passes its limit, which it has only at p = inf."""
        if self.p < math.inf:
            return 0.0
        steepest = float(np.abs(self.program.terms[0].differences(values)).max(initial=0))
        return max(steepest - (self.graph.epsilon or 1), 0.0)


class Improved(GraphModel):
    """Minimize E(f) with y_i imposed on every node closer than `radius` to the labeled point x_i.

    The default radius is min(2ε, L), where L is half the least distance between labeled points. On a graph
    without an ε, the median edge length stands in for it. Where a larger radius makes balls overlap, the
    nearest label wins. `model.imposed` holds all the nodes that are fixed so.
    """

    @tolerates_underflow
    def __init__(
        self,
        graph: Graph,
        labels: Any,
        p: float = 2,
        radius: float | None = None,
        *,
        unreached: str = "raise",
    ) -> None:
        super().__init__(graph, labels, p, unreached)
        if graph.points is None:
            raise ValueError(
                "Improved needs the nodes' positions: build the graph from points, or pass points=."
            )
        centres = graph.points[self.labels.nodes]
        self.radius = (
            _default_radius(graph, centres) if radius is None else as_number(radius, "radius", least=0)
        )
        distances, nearest = nearest_neighbors(centres, 1, graph.points)
        owners = np.where(distances[:, 0] < self.radius, nearest[:, 0], -1)
        owners[self.labels.nodes] = np.arange(len(self.labels))
        self.imposed = read_labels(graph, np.where(owners >= 0, self.labels.values[owners], np.nan))
        self._owners = frozen(owners[self.imposed.nodes])
        self.formula = (
            self._energy_formula() + r"\quad\text{with } f_j = y_i \text{ where } \|x_j - x_i\| < R"
        )
        self.program = self._constrain(self.imposed)

    def sum_by_label(self, on_nodes: Floats) -> Floats:
        """Add up an array over the nodes on which each label is imposed."""
        return np.bincount(self._owners, on_nodes[self.imposed.nodes]).astype(float)


def _default_radius(graph: Graph, centres: Floats) -> float:
    epsilon = graph.epsilon
    if epsilon is None:
        lengths = pair_distances(graph.points, graph.heads, graph.points, graph.tails)
        epsilon = float(np.median(lengths)) if lengths.size else 0.0
    half_separation = nearest_neighbors(centres, 1)[0].min() / 2 if len(centres) > 1 else math.inf
    return float(min(2 * epsilon, half_separation))
