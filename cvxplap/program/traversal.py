"""The walks over a program's graph that its reduction needs."""

import numpy as np

from cvxplap.arrays import Indices
from cvxplap.compiled import compiled


@compiled
def adjacency(size: int, heads: Indices, tails: Indices, names: Indices) -> tuple[Indices, Indices]:
    """List each node's links, from starts[i] to starts[i + 1], with node i renamed names[i].

    A link is a row: the neighbour, then twice the edge, plus 1 if the edge points towards the node.
    """
    starts = np.zeros(size + 1, np.uint32)
    for edge in range(len(heads)):
        starts[names[heads[edge]]] += 1
        starts[names[tails[edge]]] += 1
    for node in range(size):
        starts[node + 1] += starts[node]
    links = np.empty((2 * len(heads), 2), np.uint32)
    for edge in range(len(heads)):
        head, tail = names[heads[edge]], names[tails[edge]]
        starts[head] -= 1
        links[starts[head], 0], links[starts[head], 1] = tail, 2 * edge
        starts[tail] -= 1
        links[starts[tail], 0], links[starts[tail], 1] = head, 2 * edge + 1
    return starts, links


@compiled
def find_leaders(starts: Indices, links: Indices, free: int) -> Indices:
    """Return the node whose value each node must take, where the first `free` nodes are not fixed.

    A part with no fixed node that hangs from one cut vertex follows it. Every other node leads itself.
    This is Hopcroft and Tarjan's search, with every fixed node tied to a root of rank 0.
    """
    size = len(starts) - 1
    unseen = size + 1
    rank, low, cursor = np.empty(size, np.uint32), np.empty(size, np.uint32), starts.copy()
    parent, visits, leaders = np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size, np.uint32)
    for node in range(size):
        rank[node], leaders[node] = unseen, node
    count = 0
    for root in range(free, size):
        node = parent_of_new = root
        while rank[root] == unseen or node != root or cursor[root] < starts[root + 1]:
            if rank[node] == unseen:
                visits[count], parent[node] = node, parent_of_new
                count += 1
                rank[node], low[node] = count, count * (node < free)
            link, least = np.int64(cursor[node]), low[node]
            while link < starts[node + 1] and rank[links[np.uint32(link), 0]] != unseen:
                least = min(least, rank[links[np.uint32(link), 0]])
                link += 1
            cursor[node], low[node] = link, least
            if link < starts[node + 1]:
                node, parent_of_new = np.int64(links[link, 0]), node
            else:
                node = np.int64(parent[node])
                low[node] = min(low[node], least)
    for node in visits[:count]:
        above = parent[node]
        if leaders[above] != above or low[node] >= rank[above]:
            leaders[node] = leaders[above]
    return leaders


@compiled
def breadth_first(starts: Indices, links: Indices, seeds: Indices) -> Indices:
    """Order the seeds by breadth-first searches among them, each from the last seed not yet reached."""
    waiting, order = np.zeros(len(starts), np.uint8), np.empty(len(seeds) + 1, np.uint32)
    for seed in seeds:
        waiting[seed] = 1
    found = done = 0
    for place in range(len(seeds) - 1, -1, -1):
        order[found] = seeds[place]
        found += waiting[seeds[place]]
        waiting[seeds[place]] = 0
        while done < found < len(seeds):
            node = order[done]
            done += 1
            for link in range(starts[node], starts[node + 1]):
                neighbor = links[link, 0]
                if waiting[neighbor]:
                    order[found], waiting[neighbor] = neighbor, 0
                    found += 1
    return order[:-1]


@compiled
def upward_edges(
    starts: Indices, links: Indices, order: Indices, numbers: Indices
) -> tuple[Indices, Indices, Indices]:
    """Return the heads, tails and links' codes of the edges from each node in `order` to a higher number."""
    heads, tails = np.empty(len(links) // 2 + 1, np.uint32), np.empty(len(links) // 2 + 1, np.uint32)
    codes, count = np.empty(len(links) // 2 + 1, np.uint32), 0
    for head in range(len(order)):
        for link in range(starts[order[head]], starts[order[head] + 1]):
            place, tail = np.uint32(count), numbers[links[link, 0]]
            heads[place], tails[place], codes[place] = head, tail, links[link, 1]
            count += tail > head
    return heads[:count], tails[:count], codes[:count]
