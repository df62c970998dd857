"""Edge lists in delimited text: two nodes and perhaps a weight on each line, with or without a header."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from cvxplap.arrays import Floats, Indices
from cvxplap.files.spelling import read_number, tidy
from cvxplap.files.tables import Table, heading, listing, read_grid, trimmed

_ENDS = (
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("node1", "node2"),
    ("head", "tail"),
    ("start", "end"),
)
_WEIGHTS = ("weight", "weights", "w", "affinity", "similarity", "strength", "count", "value")
_WHOLE = re.compile(r"-?\d+(\.0+|\.\d+[eE]\+\d+)")
_COMMENT = re.compile(r"[#%]+(\s|$)|%%")
_TOP_ROWS = 30


@dataclass(frozen=True, eq=False)
class EdgeFile:
    """The node names in order of appearance, each undirected edge once, and where they were found."""

    names: list[str]
    pairs: Indices
    weights: Floats
    weight_column: str | None
    first_line: int


def node_name(cell: str) -> str:
    """Return the name in a cell. 12.0 is node 12, as NumPy and pandas write it."""
    if cell.isascii() and cell.isalnum():
        return cell
    name = tidy(cell)
    return str(int(float(name))) if _WHOLE.fullmatch(name) and float(name).is_integer() else name


def read_edges(
    path: Path,
    known: Collection[str] = (),
    columns: Sequence[str] | None = None,
    repeats: str | None = None,
    encoding: str = "utf-8-sig",
    decimal: str | None = None,
) -> EdgeFile:
    """Read an edge list.

    Parameters
    ----------
    known
        Names that are surely nodes, and so no header.
    columns
        The columns of the two ends, and perhaps of the weight. Without a header they are "1", "2" and so on.
    repeats : "sum", "mean", "max" or None
        How to merge an edge that stands more than once. By default its weights must agree.
    """
    headings = {heading(name) for name in columns or [name for pair in _ENDS for name in pair]}
    table = _below_header(read_grid(path, headings, encoding), known, headings if columns else set(), decimal)
    chosen = [table.find(name) for name in columns] if columns else _choose_columns(table)
    spellings, codes = _enumerated(table.cells[:, chosen[:2]].ravel().tolist())
    names, numbers = _enumerated(map(node_name, spellings))
    pairs = numbers[codes].reshape(-1, 2)
    if "" in names:
        row, end = np.argwhere(pairs == names.index(""))[0]
        raise ValueError(f"{table.place(row, chosen[end])}, but an edge needs two nodes.")
    weights = _read_weights(table, chosen[2]) if len(chosen) > 2 else np.ones(len(table))
    pairs, weights = _merge_repeats(table, np.sort(pairs), weights, repeats)
    weight_column = table.name(chosen[2]) if len(chosen) > 2 else None
    return EdgeFile(names, pairs, weights, weight_column, int(table.lines[0]))


def _enumerated(cells: Iterable[str]) -> tuple[list[str], Indices]:
    """Return the distinct cells in order of appearance, and the position of each cell among them."""
    positions: dict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(positions.__getitem__, cells), np.int64)
    return list(positions), codes


def _below_header(grid: Table, known: Collection[str], wanted: set[str], decimal: str | None) -> Table:
    """Drop the comments and the lines above the first edge, the last of which may name the columns."""
    grid = grid.rows(np.array([not _COMMENT.match(cell) for cell in grid.column(0)]))
    top = [trimmed(row) for row in grid.cells[:_TOP_ROWS]]
    named = [row for row, cells in enumerate(top[:5]) if _is_header(cells, wanted)]
    first = named[0] + 1 if named else _first_edge(grid, top, known)
    if first < len(top) and len(top[first]) > 2 and top[first][2].startswith("{"):
        grid = _without_attributes(grid)
        top = [trimmed(row) for row in grid.cells[:_TOP_ROWS]]
    if first and len(top[first - 1]) > 1 and len(top[first - 1]) >= min(map(len, top[first:]), default=0):
        header = top[first - 1]
    else:
        header = [str(column + 1) for column in range(max(map(len, top[first:]), default=0))]
    if len(header) == 1:
        raise ValueError(f"{grid.path} is no edge list: each line must hold two nodes.")
    return grid.rows(slice(first, None)).under(header, decimal)


def _is_header(cells: list[str], wanted: set[str]) -> bool:
    headings = [heading(cell) for cell in cells]
    if wanted and wanted <= set(headings) and not any(map(_is_number, wanted)):
        return True
    indexed = len(cells) > 2 and not headings[0] and not _is_number(cells[-1])  # as pandas writes it
    return indexed or bool(_ends(headings))


def _first_edge(grid: Table, top: list[list[str]], known: Collection[str]) -> int:
    """Return the first row that joins two numbers, or has an end that is a node elsewhere too."""
    counts: Counter[str] = Counter()
    for row, cells in enumerate(top):
        if len(cells) < 2:
            continue
        if _is_number(cells[0]) and _is_number(cells[1]):
            return row
        counts = counts or Counter(map(str.strip, grid.column(0) + grid.column(1)))
        if any(counts[cell.strip()] > 1 or node_name(cell) in known for cell in cells[:2]):
            return row
        if len(cells) > 2 and _is_number(cells[2]):
            return row
    return 0


def _is_number(cell: str) -> bool:
    return not (math.isnan(read_number(cell, ".")) and math.isnan(read_number(cell, ",")))


def _without_attributes(grid: Table) -> Table:
    """Replace the dict that networkx writes after an edge with the weight in it."""
    weights = [re.search(r"'weight': *(?:np\.\w+\()?([^\s,)}]+)", " ".join(row)) for row in grid.cells[:, 2:]]
    cells = grid.cells[:, :3].copy()
    cells[:, 2] = [found[1] if found else "1" for found in weights]
    return replace(grid, cells=cells)


def _ends(headings: list[str]) -> list[int]:
    """Return the two columns whose names mark the ends of an edge, if there are such."""
    return next(([headings.index(name) for name in pair] for pair in _ENDS if set(pair) <= set(headings)), [])


def _choose_columns(table: Table) -> list[int]:
    headings = [heading(name) for name in table.header]
    if headings in (["1", "2"], ["1", "2", "3"]):
        return list(range(len(headings)))
    weight = [headings.index(name) for name in _WEIGHTS if name in headings][:1]
    others = [column for column, name in enumerate(headings) if name not in ("", "id") and [column] != weight]
    ends = _ends(headings) or others[:2]
    numeric = [c for c in others if c not in ends and not np.isnan(table.numbers(c)[0]).all()]
    if len(ends) < 2 or (numeric and not weight):
        raise ValueError(
            f"Cannot tell which columns of {table.path} to use, among {listing(table.header)}. "
            "Name them with --edge-columns SOURCE TARGET [WEIGHT]. A weight is an affinity, not a distance."
        )
    return ends + weight


def _read_weights(table: Table, column: int) -> Floats:
    weights = table.numbers(column)[0]
    if (bad := np.flatnonzero(~(weights >= 0))).size:
        raise ValueError(f"{table.place(bad[0], column)}, but a weight must be a number, and not negative.")
    return weights


def _merge_repeats(table: Table, pairs: Indices, weights: Floats, rule: str | None) -> tuple[Indices, Floats]:
    keys = pairs[:, 0] * (pairs.max() + 1) + pairs[:, 1]
    _, first, edge = np.unique(keys, return_index=True, return_inverse=True)
    merged = weights[first]
    if rule == "max":
        np.maximum.at(merged, edge, weights)
    elif rule is not None:
        merged = np.bincount(edge, weights) / (np.bincount(edge) if rule == "mean" else 1)
    elif (rows := np.flatnonzero(~np.isclose(weights, merged[edge], rtol=1e-12, atol=0))).size:
        earlier, later = first[edge[rows[0]]], rows[0]
        raise ValueError(
            f"{table.path}, lines {table.lines[earlier]} and {table.lines[later]}: the same edge weighs "
            f"{weights[earlier]:g} and {weights[later]:g}. Pass --repeated-edges sum, mean or max."
        )
    return pairs[first], merged
