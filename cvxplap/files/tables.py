"""Tables in delimited text. Cells stay text, so that they can be written back as they came."""

import csv
import io
import os
import re
import statistics
from array import array
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cvxplap.arrays import Floats, Indices, Mask
from cvxplap.atomic import replacing
from cvxplap.files.spelling import MISSING, find_decimal_mark, fold, read_number, read_numbers, tidy

MAX_BYTES = 1_000_000_000
_SEPARATORS = "\t;|, "  # the rarer a character is inside a cell, the more it says about the file
_SAMPLE_ROWS = 200
_SAMPLE_CELLS = 5000


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A header and a grid of text cells, with the line of the file on which each row ends."""

    path: Path
    header: tuple[str, ...]
    cells: NDArray[np.object_]
    lines: Indices
    separator: str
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
        raise ValueError(
            f"{self.path} has no column {name!r}. Its columns are: {listing(map(self.name, columns))}."
        )

    def column(self, column: int) -> list[str]:
        """Return the cells of a column."""
        return self.cells[:, column].tolist()

    def number(self, text: str) -> float:
        """Return the number that `text` would be as a cell, or NaN."""
        return read_number(text, self.decimal)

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
        cell = self.cells[row, column]
        content = f"holds {cell!r:.60}" if cell.strip() else "is empty"
        return f"{self.path}, line {self.lines[row]}: the column {self.name(column)!r} {content}"

    def rows(self, chosen: Any) -> Self:
        """Return the table with only these rows."""
        return replace(self, cells=self.cells[chosen], lines=self.lines[chosen])

    def under(self, header: Sequence[str], decimal: str | None) -> Self:
        """Return the table with this header, which every row must fit, and its decimal mark."""
        if not len(self):
            raise ValueError(f"{self.path} has no rows of data.")
        for column in range(len(header), self.cells.shape[1]):
            for row in np.flatnonzero(self.cells[:, column] != ""):
                if self.cells[row, column].strip():
                    raise ValueError(_too_long(self.path, self.lines[row], len(header)))
        cells = self.cells[:, : len(header)]
        if decimal is None:
            decimal = find_decimal_mark(
                cells[:: cells.size // _SAMPLE_CELLS + 1].ravel().tolist(), self.separator
            )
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


def read_table(path: Path, column: str, encoding: str = "utf-8-sig", decimal: str | None = None) -> Table:
    """Read a table whose header names `column`. Lines above the header and empty rows are left out."""
    key = heading(column)
    grid = read_grid(path, {key}, encoding)
    top = [trimmed(row) for row in grid.cells[:_SAMPLE_ROWS]]
    usual = statistics.median_low(map(len, top))
    spellings = {cell for cell in set(chain(*top)) if heading(cell) == key}
    first = max(range(len(top)), key=lambda row: (not spellings.isdisjoint(top[row]), len(top[row]) >= usual))
    header = top[first][grid.separator == " " and top[first][0] == "#" :]
    return grid.rows(slice(first + 1, None)).under(header, decimal)


def read_grid(path: Path, names: Collection[str], encoding: str) -> Table:
    """Read the rows that are not empty, header and all. `names` are headings that the file may have."""
    if (size := os.stat(path).st_size) > MAX_BYTES:
        raise ValueError(f"{path} has {size:,} bytes, and the limit is {MAX_BYTES:,}.")
    try:
        with open(path, encoding=encoding, newline="") as file:
            top = list(islice(file, _SAMPLE_ROWS))
            separator = _find_separator(top, names)
            cells, lines = _read_rows(path, top, file, separator)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig').upper()} text. Save it as CSV in UTF-8, "
            "or name its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from error
    return Table(path, (), cells, lines, separator)


def _find_separator(top: list[str], names: Collection[str]) -> str:
    """Return the separator that sets one of `names` apart and splits most lines."""
    text = re.sub(r"\{.*\}", "{}", "".join(top)[:100_000])  # networkx writes a dict after each edge

    def merit(separator: str) -> tuple[bool, ...]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        rows = [row for row in reader if trimmed(row)]
        split = [row for row in rows if len(row) > 1]
        named = any(heading(cell) in names for row in split[:30] for cell in row)
        most = 2 * len(split) > len(rows)
        return named and most, named, most

    return max(_SEPARATORS, key=merit)


def _read_rows(
    path: Path, top: list[str], rest: Iterable[str], separator: str
) -> tuple[NDArray[np.object_], Indices]:
    """Return the cells, padded to the width of the widest among the first rows, and each row's line."""
    spaced = separator == " " or any(map(re.compile(f'^[^"]*[{separator}] +"').match, top))
    if separator == " ":
        top, rest = [line.replace("\t", " ") for line in top], (line.replace("\t", " ") for line in rest)
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": spaced}
    reader = csv.reader(chain(top, rest), strict=True, **dialect)
    cells: list[str] = []
    lines = array("q")
    try:
        width = max(map(len, csv.reader(top, **dialect)), default=0)
        for row in reader:
            if row and (row[0].strip() or "".join(row).strip()):
                if len(row) != width:
                    if len(trimmed(row)) > width:
                        raise ValueError(_too_long(path, reader.line_num, width))
                    row = (row + [""] * width)[:width]
                cells += row
                lines.append(reader.line_num)
    except csv.Error as error:
        line = lines[-1] + 1 if lines else 1
        raise ValueError(f"{path} has a stray quotation mark on or after line {line}: {error}.") from error
    if not lines:
        raise ValueError(f"{path} is empty.")
    return np.fromiter(cells, object, len(cells)).reshape(-1, width), np.array(lines)


def _too_long(path: Path, line: int, width: int) -> str:
    return (
        f"{path}, line {line}: the row has more cells than the table's {width} columns. Name every column, "
        "and put quotation marks around a cell that holds the separator."
    )


def write_table(path: Path, table: Table, name: str, cells: Sequence[str], encoding: str = "utf-8") -> None:
    """Write `table` with one more column. It keeps its separator, unless the suffix rules that out."""
    allowed = {".csv": ",;", ".tsv": "\t"}.get(path.suffix.lower(), _SEPARATORS)
    separator = table.separator if table.separator in allowed else allowed[0]
    with replacing(path) as draft, open(draft, "w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow([*table.header, name])
        writer.writerows(zip(*table.cells.T, cells, strict=True))
