"""Edge lists: two nodes and perhaps a weight on each line, with or without a header."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import count, permutations
from pathlib import Path

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.files.formats import NETWORKS, kind_of
from cvxplap.files.spelling import read_number, tidy
from cvxplap.files.tables import TOP_ROWS, Table, heading, listing, read_grid, trimmed

_ENDS = [
    pair.split() for pair in ("source target", "from to", "src dst", "node1 node2", "head tail", "start end")
]
_TITLE_ROWS = 5  # further down, "start end" is an edge
_WEIGHTS = ("weight", "weights", "w", "affinity", "similarity", "strength", "count", "value")
_WHOLE = re.compile(r"-?\d+(\.0+|(\.\d+)?[eE]\+\d\d?)")
_COMMENT = re.compile(r"[#%]+(\s|$)|%%")
_SPLIT_NAMES = "A name that holds the separator, such as New York or (0, 1), needs tabs between the cells."
_FOREIGN = {
    r"%+ *bip\b": "is bipartite, and numbers both its sides from 1. Give the two sides different names",
    r"%%MatrixMarket": "is a Matrix Market file. End its name in .mtx",
    r"(?i)\*(vertices|network)\b": "is a Pajek file. Save the network as GraphML, or as a plain list of edges",
    r"<\?xml|<graphml": "is XML. If it is GraphML, end its name in .graphml",
    r"[(\[][^)\]]*$": f"has a name that was cut in two. {_SPLIT_NAMES[:-1]}",
}


@dataclass(frozen=True, eq=False)
class EdgeFile:
    """The node names in order of appearance, each undirected edge once, and where the weights came from."""

    names: list[str]
    pairs: Indices
    weights: Floats
    weight_column: str | None


def node_name(cell: str) -> str:
    """Return the name in a cell. 12.0 is node 12 and 1e+05 node 100000, as NumPy, pandas and R write them."""
    if cell.isascii() and cell.isalnum():
        return cell
    name = tidy(cell)
    return str(int(Decimal(name))) if _WHOLE.fullmatch(name) and float(name).is_integer() else name


def read_edges(
    path: Path,
    known: Collection[str] = (),
    columns: Sequence[str] | None = None,
    repeats: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8-sig",
    decimal: str | None = None,
) -> EdgeFile:
    """Read an edge list, in which the `known` names are surely nodes.

    `columns` are those of the two ends and perhaps the weight: without a `header`, "1", "2" and so on.
    `repeats` ("sum", "mean" or "max") merges an edge that stands more than once. By default its weights must agree.
    """
    ends = [list(map(heading, columns[:2]))] if columns and not columns[0].isdigit() else _ENDS
    grid = read_grid(path, {name for pair in ends for name in pair}, encoding)
    if kind_of(path) in (".parquet", *NETWORKS):
        grid, first = replace(grid, lines=0 * grid.lines), 1
    else:
        grid = _plain_lines(grid)
        first = _first_edge(grid, known, ends, header)
    table = grid.rows(slice(first, None)).under(_column_names(grid, first), decimal)
    chosen = [table.find(name) for name in columns] if columns else _choose_columns(table)
    spellings, codes = _enumerated(table.cells[:, chosen[:2]].ravel().tolist())
    names, numbers = _enumerated(map(node_name, spellings))
    pairs = numbers[codes].reshape(-1, 2)
    if "" in names:
        row, end = np.argwhere(pairs == names.index(""))[0]
        raise ValueError(f"{table.place(row, chosen[end])}, but an edge needs two nodes.")
    proper = pairs[:, 0] != pairs[:, 1]
    table, pairs = table.rows(proper), np.sort(pairs[proper])
    weights = table.numbers(chosen[2])[0] if len(chosen) > 2 else np.ones(len(table))
    if (bad := np.flatnonzero(~(weights >= 0))).size:
        hint = f" {_SPLIT_NAMES}" if table.separator == " " and np.isnan(weights[bad[0]]) else ""
        raise ValueError(
            f"{table.place(bad[0], chosen[2])}, but a weight is a number, and not negative.{hint}"
        )
    weight_column = table.name(chosen[2]) if len(chosen) > 2 else None
    return _merge_repeats(path, EdgeFile(names, pairs, weights, weight_column), repeats)


def _enumerated(cells: Iterable[str]) -> tuple[list[str], Indices]:
    """Return the distinct cells in order of appearance, and the position of each cell among them."""
    positions: dict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(positions.__getitem__, cells), np.int64)
    return list(positions), codes


def _plain_lines(grid: Table) -> Table:
    """Drop the comments, and put the weight in place of the dict that networkx writes after an edge."""
    opening = " ".join(grid.cells[0]) if grid.cells[0, 0].startswith("%") else grid.cells[0, 0]
    for pattern, cause in _FOREIGN.items():
        if re.match(pattern, opening):
            raise ValueError(f"{grid.path} {cause}.")
    grid = grid.rows(np.array([not _COMMENT.match(cell) for cell in grid.column(0)]))
    if not len(grid) or grid.cells.shape[1] < 2:
        raise ValueError(f"{grid.path} is no edge list: it has no lines with two nodes.")
    if not any(cell.startswith(("{}", "{'")) for cell in grid.cells[0, 2:]):
        return grid
    if late := [row for row, cell in enumerate(grid.column(2)) if not cell.startswith("{")]:
        raise ValueError(
            f"{grid.path}, line {grid.lines[late[0]]}: there are more than two names. {_SPLIT_NAMES}"
        )
    weights = [re.search(r"'weight': *(?:np\.\w+\()?([^\s,)}]+)", " ".join(row)) for row in grid.cells[:, 2:]]
    return replace(grid, cells=np.c_[grid.cells[:, :2], [found[1] if found else "1" for found in weights]])


def _first_edge(grid: Table, known: Collection[str], ends: list[list[str]], header: bool | None) -> int:
    """Return the row of the first edge. Where a line may be an edge or not, `header` must say which."""
    top = [trimmed(row) for row in grid.cells[:TOP_ROWS]]
    named = [
        row for row, cells in enumerate(top[:_TITLE_ROWS]) if _find_ends(list(map(heading, cells)), ends)
    ]
    if named and header is not False:
        return named[0] + 1
    degrees = Counter(filter(None, map(str.strip, grid.column(0) + grid.column(1))))
    is_number = np.vectorize(_is_number, otypes=[bool])(grid.cells[:TOP_ROWS])
    for row, cells in enumerate(top):
        lone = [cell for cell in cells[:2] if degrees[cell.strip()] <= 1]
        may_end_in_node = grid.separator == " " and not _is_number(cells[-1])  # if a name was cut in two
        words = cells[:2] + cells[-1:] if may_end_in_node else cells[:2]
        names_a_node = any(
            node_name(cell) in known or (cell not in lone and cell.strip() in degrees) for cell in words
        )
        is_counts = _holds_counts(cells, len(degrees) - len(lone), len(grid) - row - 1)
        is_title = not names_a_node and len(cells) != statistics.median_low(map(len, top[row:]))
        if len(cells) < 2 or (is_title and not is_counts):
            continue
        if header is not None:
            return row + header
        if not names_a_node and _differs_in_kind(is_number[row], is_number[row + 1 :]):
            continue
        if not is_counts and (names_a_node or is_number[row].any()):
            return row
        are_all_others_known = sum(node_name(name) not in known for name in degrees) <= 2
        if is_counts or not are_all_others_known:
            raise ValueError(
                f"{grid.path}, line {grid.lines[row]}: {' '.join(cells)!r:.60} may be an edge, or a header of "
                f"{'counts' if is_counts else 'names'}. Pass --edge-header to skip it, or --no-edge-header."
            )
    return 0


def _differs_in_kind(is_number: Mask, below: Mask) -> bool:
    """Tell whether a line has a word above numbers, or a number above words."""
    return len(below) > 0 and bool((is_number != below).all(axis=0).any())


def _holds_counts(cells: list[str], nodes: int, lines: int) -> bool:
    """Tell whether a line may give the numbers of nodes and edges that follow, as "5 4" and "5 5 4" do."""
    numbers = [int(cell) for cell in cells if cell.strip().isdecimal()]
    return lines > 2 and any(n >= nodes and lines in (m, 2 * m) for n, m in permutations(numbers[:3], 2))


def _is_number(cell: str) -> bool:
    return not np.isnan([read_number(cell, "."), read_number(cell, ",")]).all()


def _column_names(grid: Table, first: int) -> list[str]:
    """Return the line above the first edge if it names each column, and else 1, 2 and so on."""
    widths = [len(trimmed(row)) for row in grid.cells[first : first + TOP_ROWS]] or [0]
    above = trimmed(grid.cells[first - 1]) if first else []
    if len(above) >= max(2, min(widths)) and not all(map(_is_number, above)):
        return above
    return [str(column + 1) for column in range(max(2, *widths))]


def _find_ends(headings: list[str], ends: list[list[str]]) -> list[int]:
    """Return the two columns whose names mark the ends of an edge, if there are such."""
    return next(([headings.index(name) for name in pair] for pair in ends if set(pair) <= set(headings)), [])


def _choose_columns(table: Table) -> list[int]:
    headings = [heading(name) for name in table.header]
    if headings in (["1", "2"], ["1", "2", "3"]):
        return list(range(len(headings)))
    weight = [headings.index(name) for name in _WEIGHTS if name in headings][:1]
    others = [column for column, name in enumerate(headings) if name not in ("", "id") and [column] != weight]
    ends = _find_ends(headings, _ENDS) or others[:2]
    numeric = [c for c in others if c not in ends and not np.isnan(table.numbers(c)[0]).all()]
    if len(ends) < 2 or (numeric and not weight) or headings[:2] == ["1", "2"]:
        raise ValueError(
            f"Cannot tell which columns of {table.path} to use, among {listing(table.header)}. Name them with "
            f"--edge-columns SOURCE TARGET [WEIGHT]. A weight is an affinity, not a distance. {_SPLIT_NAMES}"
        )
    return ends + weight


def _merge_repeats(path: Path, edges: EdgeFile, rule: str | None) -> EdgeFile:
    pairs, weights = edges.pairs, edges.weights
    _, first, edge = np.unique(pairs @ [len(edges.names), 1], return_index=True, return_inverse=True)
    merged = weights[first]
    if rule == "max":
        np.maximum.at(merged, edge, weights)
    elif rule is not None:
        merged = np.bincount(edge, weights) / (np.bincount(edge) if rule == "mean" else 1)
    elif (rows := np.flatnonzero(~np.isclose(weights, merged[edge], rtol=1e-12, atol=0))).size:
        u, v = (edges.names[end] for end in pairs[rows[0]])
        raise ValueError(
            f"{path}: the edge between {u!r} and {v!r} weighs {merged[edge[rows[0]]]:g} and {weights[rows[0]]:g}. "
            "Pass --repeated-edges sum, mean or max."
        )
    return replace(edges, pairs=pairs[first], weights=merged)
