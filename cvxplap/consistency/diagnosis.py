"""Whether a graph model is forgetting its labels, and what to change."""

import math
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvxplap.answers import Solution, solve
from cvxplap.arrays import Floats, frozen, tolerates_underflow
from cvxplap.graphs import Graph, connectivity_radius
from cvxplap.graphs.dimension import estimate_dimension
from cvxplap.logs import exp
from cvxplap.models.graph_models import GraphModel, Improved, Penalized

# Shares of the labels' variation that reach their neighbours. In the paper's set-ups the error is least at
# 0.75 to 0.95, and has doubled by 0.6. For p <= d the share only falls as n grows, so the bar is higher.
_FORGOTTEN, _FADING, _FADING_IF_ILL_POSED = 0.5, 0.7, 0.85
_FEWEST_UNLABELED = 10


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """What `diagnose` found. It prints in plain words.

    Attributes
    ----------
    solution : Solution
    n_eps_p : float or None
        n ε^p, which must tend to 0 for the labels to survive. None on a graph without an ε.
    epsilon, connectivity_radius : float or None
    spikes : (m,) array
        For each of `model.labels.nodes`, how far its value stands from the weighted mean of its unlabeled
        neighbours, as a share of the label range. For `Improved` the whole ball counts as the label.
    retained : float
        The share of the labels' variation that reaches those neighbours: the slope of their means against
        the labels. It is 1 with no spikes, 0 for spikes on a constant, and NaN if it cannot be measured.
    verdict : "kept", "fading", "forgotten" or "unknown"
    advice : tuple of str
    dimension : int or None
        The graph's d or, if the points are seen to lie on a thinner surface, the dimension of that.
    """

    solution: Solution
    n_eps_p: float | None
    epsilon: float | None
    connectivity_radius: float | None
    spikes: Floats
    retained: float
    verdict: str
    advice: tuple[str, ...]
    dimension: int | None

    @property
    def forgetting(self) -> bool:
        """Whether the labels are being forgotten, in part or in the main."""
        return self.verdict in ("fading", "forgotten")

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the solution under its verdict. See `plot_solution`."""
        return self.solution.plot(ax, **{"title": f"Labels: {self.verdict}"} | options)

    def _headline(self) -> str:
        if extras := getattr(self.solution.model, "extras", None):
            return (
                "There is no telling whether the labels are kept: their neighbours are also moved by "
                f"{' and '.join(f'{name}=' for name in extras)}. Diagnose the model with the labels alone."
            )
        if self.verdict == "unknown":
            return (
                "There is no telling whether the labels are kept: that takes two different labels with "
                f"unlabeled neighbours, and at least {_FEWEST_UNLABELED} unlabeled nodes."
            )
        opening = {
            "kept": "The labels are kept",
            "fading": "The labels are being forgotten in part",
            "forgotten": "The labels are being forgotten, as spikes on a flattened function",
        }[self.verdict]
        return f"{opening}: {min(max(self.retained, 0), 1):.0%} of their variation reaches their neighbours."

    def _facts(self) -> list[str]:
        facts = []
        if self.epsilon is not None:
            facts.append(
                f"n ε^p = {self.n_eps_p:.3g}; the theory needs it small, for data of extent about 1."
            )
            if radius := self.connectivity_radius:
                times = self.epsilon / radius
                facts.append(
                    f"ε = {self.epsilon:.3g} is {times:.3g} times the connectivity radius, {radius:.3g}."
                )
        model: Any = self.solution.model
        if self.dimension != model.graph.dimension:
            facts.append(
                f"The points have dimension {self.dimension}, but the graph has d = {model.graph.dimension}."
            )
        tallest = np.argsort(-self.spikes, kind="stable")[:5]
        names = model.graph.names or range(model.graph.n)
        listed = [f"{self.spikes[k]:.0%} at node {names[model.labels.nodes[k]]!r}" for k in tallest]
        rest = f", and {len(self.spikes) - 5:,} lower ones" if len(self.spikes) > 5 else ""
        return [*facts, f"Spikes, as shares of the label range: {', '.join(listed)}{rest}."]

    def __repr__(self) -> str:
        lines = [textwrap.fill(self._headline(), 100)]
        for indent, group in (("  ", self._facts()), ("  - ", self.advice)):
            if group is self.advice and group:
                lines.append("What to change:")
            lines += [
                textwrap.fill(line, 100, initial_indent=indent, subsequent_indent="    ") for line in group
            ]
        return "\n".join(lines)


@tolerates_underflow
def diagnose(model: GraphModel | Solution, **options: Any) -> Diagnosis:
    """Measure whether a graph model forgets its labels, and say what to change.

    Pass a solution if you have one. A model is solved first, and `options` go to `solve`.
    """
    if not isinstance(solved := getattr(model, "model", model), GraphModel):
        raise TypeError(f"model must be a graph model or its Solution, not {model!r:.80}.")
    if not len(solved.labels):
        raise ValueError("The model has no labels, so there are none that it could forget.")
    solution = solve(model, **options) if isinstance(model, GraphModel) else model
    graph, labels = solved.graph, solved.labels
    lowest, span = labels.values.min(), np.ptp(labels.values) or 1
    values, targets = (solution.values - lowest) / span, (labels.values - lowest) / span
    around = _neighbour_means(solved, values)
    is_measurable = graph.n - len(labels) >= _FEWEST_UNLABELED and not solved.extras
    retained = _slope(targets, around) if is_measurable else math.nan
    dimension = _dimension(graph)
    verdict = _verdict(retained, is_ill_posed=solved.p <= (dimension or 0))
    n_eps_p = radius = None
    if graph.epsilon is not None and graph.points is not None:
        n_eps_p = graph.n * exp(solved.p * math.log(graph.epsilon))
        radius = connectivity_radius(graph.points, graph.period)
    advice = _connection_advice(solved, radius) + _dimension_advice(graph, dimension)
    if verdict in ("fading", "forgotten"):
        advice += _remedies(solved, radius, dimension, _slope(targets, values[labels.nodes]), retained)
    spikes = frozen(np.nan_to_num(np.abs(values[labels.nodes] - around)))
    return Diagnosis(
        solution, n_eps_p, graph.epsilon, radius, spikes, retained, verdict, tuple(advice), dimension
    )


def _neighbour_means(model: GraphModel, values: Floats) -> Floats:
    """Return the weighted mean value across the edges that leave each label, or NaN if none does."""
    graph, count = model.graph, len(model.labels)
    owners = np.full(graph.n, -1)
    if isinstance(model, Improved) and graph.points is not None:
        balls = model.imposed.nodes
        owners[balls] = graph.nearest(balls, model.labels.nodes)[1]
    owners[model.labels.nodes] = np.arange(count)
    held = owners >= 0
    leaving = np.flatnonzero(held[graph.heads] != held[graph.tails])
    heads, tails, weights = graph.heads[leaving], graph.tails[leaving], graph.affinities[leaving]
    sources, neighbours = np.maximum(owners[heads], owners[tails]), np.where(held[heads], tails, heads)
    with np.errstate(invalid="ignore"):
        return np.bincount(sources, weights * values[neighbours], count) / np.bincount(
            sources, weights, count
        )


def _slope(targets: Floats, responses: Floats) -> float:
    known = ~np.isnan(responses)
    if len(np.unique(targets[known])) < 2:
        return math.nan
    centred = targets[known] - targets[known].mean()
    return float(centred @ responses[known] / (centred @ centred))


def _dimension(graph: Graph) -> int | None:
    if graph.points is None or graph.dimension is None:
        return graph.dimension
    return min(graph.dimension, estimate_dimension(graph.points, graph.period) or graph.dimension)


def _dimension_advice(graph: Graph, dimension: int | None) -> list[str]:
    if graph.epsilon is None or dimension == graph.dimension:
        return []
    return [
        f"Build the graph with dimension={dimension}. With d = {graph.dimension} the factor ε^-d is wrong: the "
        "energy has no limit as n grows, and is out of balance with any penalty or source."
    ]


def _verdict(retained: float, is_ill_posed: bool) -> str:
    if math.isnan(retained):
        return "unknown"
    if retained < _FORGOTTEN:
        return "forgotten"
    return "fading" if retained < (_FADING_IF_ILL_POSED if is_ill_posed else _FADING) else "kept"


def _connecting_epsilon(graph: Graph, radius: float) -> float:
    """Return an ε that still connects the points when rounded to three digits."""
    return 1.02 * radius / min(graph.kernel.support if graph.kernel else 1, 1)


def _connection_advice(model: GraphModel, radius: float | None) -> list[str]:
    graph = model.graph
    if (parts := len(np.unique(graph.components))) == 1:
        return []
    remedy = f"Raise epsilon to {_connecting_epsilon(graph, radius):.3g}" if radius else "Add edges"
    return [
        f"{remedy} to connect the graph. It has {parts:,} components, between which no label spreads, and no "
        f"label reaches {np.count_nonzero(model.unreached):,} of its nodes."
    ]


def _remedies(
    model: GraphModel, radius: float | None, d: int | None, fitted: float, retained: float
) -> list[str]:
    """Return what to change, the likeliest cure first. `fitted` is the slope at the labeled nodes."""
    graph, remedies = model.graph, []
    if isinstance(model, Penalized) and 1 - fitted > (1 - retained) / 4:
        present = f", whose least is {np.min(model.lam):g}" if np.ndim(model.lam) else f" above {model.lam:g}"
        remedies.append(
            f"Raise lam{present}: the labeled nodes themselves keep only {max(fitted, 0):.0%} "
            "of the labels' variation."
        )
    if model.p <= (d or 0):
        remedies.append(
            f"Raise p above the dimension of the data, which is {d}. "
            f"For p = {model.p:g} <= d the spikes grow with n, whatever the graph."
        )
    if radius and graph.epsilon and graph.epsilon > 1.3 * (least := _connecting_epsilon(graph, radius)):
        remedies.append(f"Lower epsilon from {graph.epsilon:.3g} towards {least:.3g}, which still connects.")
    if isinstance(model, Improved):
        remedies.append(f"Raise radius above {model.radius:.3g}, so that each label holds more nodes.")
    elif graph.points is not None:
        remedies.append("Use the Improved model, which spreads each label over a ball.")
    if (d or 0) < model.p < math.inf:
        remedies.append(f"Raise p above {model.p:g}, which makes a spike dearer.")
    if graph.epsilon is None:
        remedies.append("Use a sparser graph, with fewer neighbours for each node.")
    return [*remedies, "Label more nodes."]
