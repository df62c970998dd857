"""The three models on a graph."""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from cvxplap.arrays import Floats, as_number, frozen, tolerates_underflow
from cvxplap.graphs import Graph, nearest_neighbors
from cvxplap.models.graph_energy import as_graph, as_p, energy_term
from cvxplap.models.labels import Labels, fill_unreached, find_unreached, read_labels
from cvxplap.models.model import Model, as_exponent
from cvxplap.models.node_data import read_lam, read_lengths, read_node_data
from cvxplap.models.unlabeled import place_components
from cvxplap.program import Power, Term, Wall
from cvxplap.program.assembly import Assembly


class GraphModel(Model):
    """A model on a graph.

    Parameters
    ----------
    graph : Graph
    labels : {node: value}, or n values with NaN for "unlabeled"
        With a source there may be none. It must then sum to 0, and f has a degree-weighted mean of 0.
    p : float
        At least 1. `math.inf` gives the limit of the minimizers as p grows.
    source : number, n values or {node: value}, optional
        b, which adds −Σ b_i f_i to the objective.
    lower, upper : number, n values or {node: value}, optional
        Bounds on f. NaN, or an infinity, is no bound.
    lengths : (m,) array-like, optional
        For p = inf, the length of each of `graph.edges`, such as `graph.lengths` or `1 / graph.weights`. Slopes are
        differences over lengths. By default every edge has the length ε, or 1 on a graph without an ε.
    unreached : "raise", "mean" or "nearest"
        What to do with a component that holds no label: refuse it, give it the mean label, or give it the
        label of the labeled point nearest to it. `model.unreached` marks those nodes.
    """

    def __init__(
        self,
        graph: Graph,
        labels: Any,
        p: float,
        unreached: str,
        source: Any,
        lower: Any,
        upper: Any,
        lengths: Any,
    ) -> None:
        self.graph = as_graph(graph)
        self.labels = read_labels(graph, labels, required=source is None)
        self.p, self.unreached_rule = as_p(p), unreached
        self.source = read_node_data(graph, source, "source", 0.0)
        self.lower = read_node_data(graph, lower, "lower", -math.inf)
        self.upper = read_node_data(graph, upper, "upper", math.inf)
        self.lengths = read_lengths(graph, lengths, self.p)
        if self.p == math.inf and self.extras:
            raise ValueError(
                f"Give a finite p with {' and '.join(self.extras)}: p = inf extends the labels alone."
            )

    @property
    def extras(self) -> dict[str, Floats]:
        """Those of `source`, `lower` and `upper` that were given, each as n values."""
        given = {name: getattr(self, name) for name in ("source", "lower", "upper")}
        return {name: values for name, values in given.items() if values is not None}

    def _lower(self, held: Labels, formula: str, penalty: tuple[float, Any] | None = None) -> None:
        """Set the program, in which the labels `held` are imposed or, given q and λ, are a penalty."""
        graph, energy = self.graph, energy_term(self.graph, self.p)
        if self.lengths is not None:
            energy = replace(energy, log_factor=0.0, spacing=self.lengths[None])
        source, lower, upper = (
            self.extras.get(name, np.full(graph.n, absent))
            for name, absent in (("source", 0.0), ("lower", -math.inf), ("upper", math.inf))
        )
        self.unreached = find_unreached(graph, held)
        levels = fill_unreached(
            graph,
            self.labels,
            self.unreached,
            self.unreached_rule,
            is_driven=bool(source[self.unreached].any()),
        )
        known, centring = place_components(graph, self.unreached, levels, source, lower, upper)
        self._filled = frozen(~np.isnan(known) & (source == 0))
        if penalty is None:
            known[held.nodes] = held.values
        assembly = Assembly(
            known, _slope_limits(graph, self.lengths) if penalty and self.p == math.inf else energy
        )
        if penalty is not None:
            assembly.add_penalty(Power(penalty[0]), held.nodes, held.values, penalty[1])
        if self.extras:
            self._check_bounds(known, lower, upper)
            assembly.add_source(source)
            assembly.add_bounds(*(np.where(np.isnan(known), bound, np.nan) for bound in (lower, upper)))
        self.formula = self._extended(formula)
        self.program = assembly.program(centring=centring, extension=energy if self.p == math.inf else None)
        self.refuse_if_ill_posed()

    def _check_bounds(self, known: Floats, lower: Floats, upper: Floats) -> None:
        for broken, cause in (
            (lower > upper, "lower is above upper"),
            (known < lower, "the label is below lower. Penalized lets labels give way"),
            (known > upper, "the label is above upper. Penalized lets labels give way"),
        ):
            if broken.any():
                raise ValueError(
                    f"The model is infeasible: at {self.listed(np.flatnonzero(broken))}, {cause}."
                )

    def violation(self, values: Floats) -> float:
        """Return the largest distance by which the values miss a constraint. A filled node's value is none."""
        bounds = [
            (self.extras[name] - values) * side
            for name, side in (("lower", 1), ("upper", -1))
            if name in self.extras
        ]
        missed = super().violation(np.where(self._filled, self.program.known[: self.graph.n], values))
        return float(np.max(bounds, initial=missed))

    def name(self, node: int) -> Hashable:
        return self.graph.names[node] if self.graph.names else int(node)

    def along_edges(self, flow: Floats) -> Floats:
        """Return a program's flow along the graph's edges. A limit on slopes has a wall for each direction."""
        m, is_limit = len(self.graph.heads), self.program.terms[0].function.is_constraint
        return flow[:m] - flow[m : 2 * m] if is_limit else flow[:m]

    @property
    def _length_symbol(self) -> str:
        return "d_{ij}" if self.lengths is not None else r"\varepsilon" if self.graph.epsilon else "1"

    def _energy_formula(self) -> str:
        if self.p == math.inf:
            return rf"\min_f\ \max_{{\text{{edges}}}} |f_i - f_j| / {self._length_symbol}".removesuffix(
                " / 1"
            )
        source = r" - \sum_i b_i f_i" if self.source is not None else ""
        if self.graph.epsilon is None:
            return r"\min_f\ \sum_{\text{edges}} w_{ij}\,|f_i - f_j|^p" + source
        return r"\min_f\ \frac{1}{n^2 \varepsilon^p} \sum_{i,j} W_{ij}\,|f_i - f_j|^p" + source

    def _extended(self, formula: str) -> str:
        if self.lower is None and self.upper is None:
            return formula
        return (
            formula
            + r",\quad "
            + r"\ell_i \le " * (self.lower is not None)
            + "f_i"
            + r" \le u_i" * (self.upper is not None)
        )

    def __repr__(self) -> str:
        shown = [
            f"{name}={value:g}" if np.ndim(value) == 0 else f"{name} by label"
            for name in ("p", "q", "lam", "radius")
            if (value := getattr(self, name, None)) is not None
        ]
        settings = ", ".join([*shown, *self.extras, *["lengths"] * (self.lengths is not None)])
        return f"{type(self).__name__}({self.graph!r}, {len(self.labels):,} labels, {settings})"


class Constrained(GraphModel):
    """Minimize E(f) with f_i = y_i on the labeled nodes. See `GraphModel` for the parameters."""

    @tolerates_underflow
    def __init__(
        self,
        graph: Graph,
        labels: Any,
        p: float = 2,
        *,
        source: Any = None,
        lower: Any = None,
        upper: Any = None,
        lengths: Any = None,
        unreached: str = "raise",
    ) -> None:
        super().__init__(graph, labels, p, unreached, source, lower, upper, lengths)
        held = r"\quad\text{with } f_i = y_i \text{ on the labeled nodes}" if len(self.labels) else ""
        self._lower(self.labels, self._energy_formula() + held)


class Penalized(GraphModel):
    """Minimize E(f) + Σ_labeled λ_i |f_i − y_i|^q, for q ≥ 1. See `GraphModel` for the other parameters.

    `lam` is one λ > 0, or {node: λ}, or one for each label in the order given, or one for each node.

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
        lam: Any = 1.0,
        *,
        source: Any = None,
        lower: Any = None,
        upper: Any = None,
        lengths: Any = None,
        unreached: str = "raise",
    ) -> None:
        super().__init__(graph, labels, p, unreached, source, lower, upper, lengths)
        self.q, self.lam = as_exponent(q, "q"), read_lam(graph, lam, self.labels, labels)
        penalty = r"\sum_{\text{labeled}} \lambda" + "_i" * np.ndim(self.lam) + r"\,|f_i - y_i|^q"
        formula = f"{self._energy_formula()} + {penalty}"
        if self.p == math.inf:
            limit = self._length_symbol
            formula = rf"\min_f\ {penalty} \quad\text{{with }} |f_i - f_j| \le {limit} \text{{ on each edge}}"
        self._lower(self.labels, formula, (self.q, self.lam))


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
        source: Any = None,
        lower: Any = None,
        upper: Any = None,
        lengths: Any = None,
        unreached: str = "raise",
    ) -> None:
        super().__init__(graph, labels, p, unreached, source, lower, upper, lengths)
        if graph.points is None:
            raise ValueError(
                "Improved needs the nodes' positions: build the graph from points, or pass points=."
            )
        centres, owners = graph.points[self.labels.nodes], np.full(graph.n, -1)
        self.radius = (
            _default_radius(graph, centres) if radius is None else as_number(radius, "radius", least=0)
        )
        if len(centres):
            distances, nearest = graph.nearest(slice(None), self.labels.nodes)
            owners = np.where(distances < self.radius, nearest, -1)
        owners[self.labels.nodes] = np.arange(len(self.labels))
        nodes = np.flatnonzero(owners >= 0)
        self._owners = frozen(owners[nodes])
        self.imposed = Labels(frozen(nodes), frozen(self.labels.values[self._owners]))
        self._lower(
            self.imposed,
            self._energy_formula() + r"\quad\text{with } f_j = y_i \text{ where } \|x_j - x_i\| < R",
        )

    def sum_by_label(self, on_nodes: Floats) -> Floats:
        """Add up an array over the nodes on which each label is imposed."""
        return np.bincount(self._owners, on_nodes[self.imposed.nodes]).astype(float)


def _slope_limits(graph: Graph, lengths: Floats | None) -> Term:
    """Return the walls that keep |f_i − f_j| within the length of each edge."""
    ends, count = (graph.heads, graph.tails), 2 * len(graph.heads)
    limits = np.full(count, graph.epsilon or 1.0) if lengths is None else np.tile(lengths, 2)
    return Term(Wall(), np.concatenate(ends), np.concatenate(ends[::-1]), np.ones(count), offsets=limits)


def _default_radius(graph: Graph, centres: Floats) -> float:
    epsilon = graph.epsilon
    if epsilon is None:
        epsilon = float(np.median(graph.lengths)) if graph.lengths.size else 0.0
    gaps = nearest_neighbors(centres, 1, period=graph.period)[0] if len(centres) > 1 else math.inf
    return float(min(2 * epsilon, np.min(gaps) / 2))
