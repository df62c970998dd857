"""Random connected graphs, which the seeded benchmarks share."""

import math

import networkx as nx
import numpy as np
from scipy.sparse.csgraph import dijkstra

import cvxplap as cl

FAMILIES = ("geometric", "chain", "grid", "Barabasi-Albert", "sparse random", "tree with chords")
SHARES = (0.35, 0.13, 0.13, 0.13, 0.13, 0.13)  # the first stands for ball and kNN graphs in five dimensions


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(math.log(low), math.log(high), size))


def geometric_graph(rng, points):
    """Return a connected ball or kNN graph, and its description."""
    kernel = str(rng.choice(["indicator", "gaussian"]))
    if rng.random() < 0.5:
        # Widening the radius multiplies the degree by up to 4, in every dimension.
        epsilon = cl.connectivity_radius(points) * rng.uniform(1.05, 4) ** (1 / max(points.shape[1], 2))
        return cl.Graph.from_points(points, epsilon, kernel), f"{kernel} ball"
    k = int(rng.integers(5, 16))
    while (graph := cl.Graph.from_neighbors(points, k, kernel)).components.max() > 0:
        k = min(k + 3, len(points) - 1)
    return graph, f"{kernel} {k}-NN"


def with_spread_weights(rng, graph):
    """Multiply each weight by its own factor between 1e-4 and 1e4."""
    weights = graph.affinities * log_uniform(rng, 1e-4, 1e4, len(graph.edges))
    return cl.Graph.from_edges(graph.edges, weights, graph.n, graph.points)


def with_dangling_parts(rng, graph, extra):
    """Add `extra` nodes as paths, cycles and cliques, each of which hangs from one earlier node."""
    edges, points = graph.edges.tolist(), graph.points.tolist()
    while (room := graph.n + extra - len(points)) > 0:
        root, size = int(rng.integers(len(points))), min(room, int(rng.integers(1, 9)))
        nodes = [root, *range(len(points), len(points) + size)]
        shape = rng.choice(["path", "cycle", "clique"])
        reach = size if shape == "clique" else 1
        edges += [(a, b) for i, a in enumerate(nodes) for b in nodes[i + 1 : i + 1 + reach]]
        if shape == "cycle" and size > 1:
            edges.append((root, nodes[-1]))
        points += (points[root] + rng.normal(0, 0.02, (size, len(points[root])))).tolist()
    weights = np.r_[graph.affinities, rng.choice(graph.affinities, len(edges) - len(graph.edges))]
    return cl.Graph.from_edges(edges, weights, len(points), points)


def random_graph(rng, n):
    """Return a graph of about n nodes from one of FAMILIES, and its description."""
    family, points = str(rng.choice(FAMILIES, p=SHARES)), None
    if family == "geometric":
        d = int(rng.choice([1, 2, 3, 5, 10]))
        graph, kind = geometric_graph(rng, rng.random((n, d)))
        return graph, f"{d}-D {kind}"
    if family == "chain":
        network, points = nx.path_graph(n), np.arange(n, dtype=float)
    elif family == "grid":
        rows = int(rng.integers(2, math.isqrt(n) + 1))
        network = nx.grid_2d_graph(rows, n // rows)
        points = np.array(network.nodes, float)
    elif family == "Barabasi-Albert":
        network = nx.barabasi_albert_graph(n, int(rng.integers(1, 5)), seed=int(rng.integers(2**31)))
    elif family == "sparse random":
        network = nx.gnm_random_graph(n, int(n * rng.uniform(1.5, 3)), seed=int(rng.integers(2**31)))
        network.remove_nodes_from(set(network) - max(nx.connected_components(network), key=len))
    else:
        network = nx.from_edgelist(enumerate(rng.integers(np.arange(1, n)).tolist(), start=1))
        chords = rng.integers(n, size=(rng.integers(n // 5), 2)).tolist()
        network.add_edges_from((i, j) for i, j in chords if i != j)
    edges = np.array(nx.convert_node_labels_to_integers(network).edges)
    least = rng.choice([1, 0.1, 0.001])  # equal weights make exact ties
    graph = cl.Graph.from_edges(edges, log_uniform(rng, least, 1, len(edges)), points=points)
    return graph, f"{family}, weights from {least:g} to 1"


def hops_from(graph, nodes):
    """Return each node's least number of edges from `nodes`. It changes by at most 1 along an edge."""
    return dijkstra(graph.matrix, indices=nodes, unweighted=True, min_only=True)


def dyadic(numbers, bits):
    """Round to multiples of 2^-bits, of which short sums and products are exact."""
    return np.round(np.asarray(numbers) * 2.0**bits) / 2.0**bits
