"""Tables as people save them. Cells stay text, so that they can be written back as they came."""

import csv
import io
import re
import statistics
from array import array
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.files.formats import MAX_BYTES, Cells, check_size, kind_of, opener, read_file
from cvxplap.files.spelling import MISSING, as_text, find_decimal_mark, fold, read_numbers, tidy

_SEPARATORS = "\t;|, "  # the rarer a character is inside a cell, the more it says about the file
TOP_ROWS = 30  # among which a header stands
_SAMPLE_ROWS = 200
_SAMPLE_CELLS = 5000


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A header and a grid of text cells, with the line of the file on which each row ends, or 0."""

    path: Path
    header: tuple[str, ...]
    cells: Cells
    lines: Indices
    separator: str = ","
    decimal: str = "."

    def __len__(self) -> int:
        return len(self.cells)

    def name(self, column: int) -> str:
        """Return what to call a column in a message."""
        return tidy(self.header[column]) or f"(column {column + 1})"

    def find(self, name: str) -> int:
        """Return the column with that name. Letter case matters only if it tells two columns apart."""
        columns = range(len(self.header))
        for key in (tidy, heading):
            found = [column for column in columns if key(self.name(column)) == key(name)]
            if len(found) > 1:
                raise ValueError(f"{self.path} has {len(found)} columns named {name!r}. Rename all but one.")
            if found:
                return found[0]
        known = listing(map(self.name, columns))
        raise ValueError(f"{self.path} has no column {name!r}. Its columns are: {known}.")

    def column(self, column: int) -> list[str]:
        """Return the cells of a column."""
        return self.cells[:, column].tolist()

    def numbers(self, column: int) -> tuple[Floats, Mask]:
        """Return a column's numbers, with NaN in the other cells, and which of those cells hold text."""
        numbers = read_numbers(self.column(column), self.decimal)
        is_text = np.isnan(numbers)
        others = self.cells[is_text, column].tolist()
        words = {cell for cell in set(others) if fold(cell) not in MISSING}
        is_text[is_text] = [cell in words for cell in others] if words else False
        return numbers, is_text

    def place(self, row: int, column: int) -> str:
        """Say where a cell is, and what it holds."""
        cell, line = self.cells[row, column], f", line {self.lines[row]}" if self.lines[row] else ""
        content = f"holds {cell!r:.60}" if cell.strip() else "is empty"
        return f"{self.path}{line}: the column {self.name(column)!r} {content}"

    def rows(self, chosen: Any) -> Self:
        """Return the table with only these rows."""
        return replace(self, cells=self.cells[chosen], lines=self.lines[chosen])

    def under(self, header: Sequence[str], decimal: str | None) -> Self:
        """Return the table with this header, which every row must fit, and its decimal mark."""
        if not len(self):
            raise ValueError(f"{self.path} has no rows of data.")
        cells, beyond = np.hsplit(self.cells, [len(header)])
        for row in np.flatnonzero((beyond != "").any(axis=1)):
            if trimmed(beyond[row]):
                raise ValueError(
                    f"{self.path}, line {self.lines[row]}: the row has more cells than the table's {len(header)} "
                    "columns. Name every column, and put quotation marks around a cell that holds the separator."
                )
        sample = cells[:: cells.size // _SAMPLE_CELLS + 1].ravel().tolist()
        decimal = decimal or find_decimal_mark(sample, self.separator)
        return replace(self, header=tuple(header), cells=cells, decimal=decimal)


def heading(cell: str) -> str:
    """Return the key by which column names are compared. NumPy starts a header with #."""
    return fold(cell).lstrip("# ")


def listing(names: Iterable[str], most: int = 20) -> str:
    """Join names with commas, leaving out the middle of a long list."""
    shown = list(names)
    if len(shown) > most:
        shown[most - 2 : -1] = [f"... {len(shown) - most + 1:,} more ..."]
    return ", ".join(shown)


def trimmed(row: Iterable[str]) -> list[str]:
    """Return a row less the empty cells at its end."""
    cells = list(row)
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def read_table(
    path: Path,
    column: str | None,
    encoding: str = "utf-8-sig",
    decimal: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a table whose header names `column`, if given. Lines above the header and empty rows are left out."""
    keys = {heading(column)} if column else set()
    grid = read_grid(path, keys, encoding, sheet, nodes=True)
    top = [trimmed(row) for row in grid.cells[:_SAMPLE_ROWS]]
    usual = statistics.median_low(map(len, top))
    spellings = {cell for cell in set(chain(*top)) if heading(cell) in keys}
    merits = [(not spellings.isdisjoint(row), len(row) >= usual) for row in top]  # a title is shorter
    first = merits.index(max(merits))
    header = (
        top[first][1:] if grid.separator == " " and top[first][0] == "#" else top[first]
    )  # as NumPy writes it
    return grid.rows(slice(first + 1, None)).under(header, decimal)


def read_grid(
    path: Path, names: Collection[str], encoding: str, sheet: str | None = None, nodes: bool = False
) -> Table:
    """Read the rows that are not empty, header and all. `names` are headings that the file may have."""
    if isinstance(content := read_file(path, nodes), dict):
        return _choose_sheet(path, content, names, sheet)
    try:
        file = io.TextIOWrapper(content, encoding, newline="")
        top = list(islice(file, _SAMPLE_ROWS))
        csv.field_size_limit(MAX_BYTES)
        separator = _find_separator(top, names)
        return Table(path, (), *_read_rows(path, top, file, separator), separator)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig').upper()} text. Give it the extension of its format, "
            "or name its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from error


def _choose_sheet(path: Path, sheets: dict[str, Cells], names: Collection[str], sheet: str | None) -> Table:
    """Take the sheet that was asked for, or else the only one that has one of `names`."""
    filled = [name for name, cells in sheets.items() if cells.any()]
    named = [name for name in filled if set(map(heading, chain(*sheets[name][:TOP_ROWS]))) & set(names)]
    found = [name for name in filled if fold(name) == fold(sheet)] if sheet else named or filled
    if len(found) != 1:
        choice = f"has the sheets {listing(filled)}. Name one with --sheet, or save it alone."
        raise ValueError(f"{path} {choice if any(filled) else 'is empty or has no sheets.'}")
    cells = sheets[found[0]]
    lines = np.arange(len(cells)) + bool(found[0])  # a spreadsheet counts its header as a row
    return Table(path, (), cells, lines).rows([bool(trimmed(row)) for row in cells])


def _find_separator(top: list[str], names: Collection[str]) -> str:
    """Return the separator that sets one of `names` apart and splits most lines."""
    text = re.sub(r"\{[^{}]*\}", "{}", "".join(top)[:100_000])  # networkx writes a dict after each edge

    def merit(separator: str) -> tuple[bool, ...]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        rows = [row for row in reader if trimmed(row)]
        split = [row for row in rows if len(row) > 1]
        named = any(heading(cell) in names for row in split[:TOP_ROWS] for cell in row)
        most = 2 * len(split) > len(rows)
        return named and most, named, most

    return max(_SEPARATORS, key=merit)


def _read_rows(path: Path, top: list[str], rest: Iterable[str], separator: str) -> tuple[Cells, Indices]:
    """Return the cells, padded to the width of the widest row, and each row's line."""
    spaced = separator == " " or any(map(re.compile(f'^[^"]*[{separator}] +"').match, top))
    text = (line.replace("\t", " ") for line in chain(top, rest)) if separator == " " else chain(top, rest)
    reader = csv.reader(text, strict=True, delimiter=separator, skipinitialspace=spaced)
    cells, widths, lines = list[str](), array("q"), array("q")
    try:
        for row in reader:
            if row and (row[0].strip() or "".join(row).strip()):
                cells += row
                widths.append(len(row))
                lines.append(reader.line_num)
    except csv.Error as error:
        line = lines[-1] + 1 if lines else 1
        raise ValueError(f"{path} has a stray quotation mark on or after line {line}: {error}.") from error
    if not lines:
        raise ValueError(f"{path} is empty.")
    grid = np.full(check_size(len(lines), max(widths)), "", object)
    grid[np.arange(grid.shape[1]) < np.array(widths)[:, None]] = np.fromiter(cells, object, len(cells))
    return grid, np.array(lines)


def write_table(
    path: Path, table: Table, added: Mapping[str, Sequence[str]], encoding: str = "utf-8"
) -> None:
    """Write `table` with more columns. It keeps its separator, unless the extension rules that out."""
    allowed = {".csv": ",;", ".tsv": "\t"}.get(kind_of(path), _SEPARATORS)
    with opener(path)(path, "wt", encoding=encoding, newline="") as file:
        print_table(file, table, added, table.separator if table.separator in allowed else allowed[0], "\r\n")


def print_table(
    file: IO[str], table: Table, added: Mapping[str, Sequence[str]], separator: str, end: str
) -> None:
    """Write `table` with more columns to an open file, so that a spreadsheet computes no cell."""
    writer = csv.writer(file, delimiter=separator, lineterminator=end)
    writer.writerow(as_text([*table.header, *added]))
    writer.writerows(zip(*map(as_text, [*table.cells.T.tolist(), *added.values()]), strict=True))
